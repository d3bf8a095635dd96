// Package offboard suspends, resumes and deletes tenants.
//
// A suspension is only the tenant's standing, which requests and jobs ask of their access.Gate.
// A deletion is a job. It keeps the kinds of record that are listed here, and blanks every other.
package offboard

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
)

// Gateway is what a deletion needs of the service that runs calls.
type Gateway interface {
	erasure.Gateway
	// Stop asks that a call be cancelled.
	Stop(ctx context.Context, in contracts.Namespace, id string) error
	// Resolve closes a call, or refuses with contracts.StillOpen if it or a child is known to be running.
	Resolve(
		ctx context.Context, caller contracts.Principal, scope, id string, request contracts.ResolveRequest,
	) (contracts.Receipt, error)
}

// Executors is what a deletion needs of the service that knows the executors.
type Executors interface {
	// CheckRestorePending refuses while the database may be a copy, which shares its secrets with the original.
	CheckRestorePending(ctx context.Context) error
	// InService names those that are not retired.
	InService(ctx context.Context) ([]string, error)
	// Client returns one of them.
	Client(ctx context.Context, name string) (executor.Executor, error)
}

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	Gate      access.Gate
	Secrets   toolsecret.Service
	Gateway   Gateway
	Executors Executors
}

// Suspend stops a tenant's requests and jobs, and returns once that holds on every server.
func (s Service) Suspend(ctx context.Context, caller contracts.Principal, name string) (contracts.Tenant, error) {
	permit, err := s.Gate.Offboard(ctx, caller, name, "tenant.suspend")
	if err != nil {
		return contracts.Tenant{}, err
	}
	tenant, err := s.change(ctx, permit, contracts.TenantSuspended, nil)
	// A repeat waits too, since the request that it repeats may not have.
	if err == nil && !wait.Sleep(ctx, access.StopTime) {
		err = ctx.Err()
	}
	return tenant, err
}

// Resume ends a suspension. It does nothing to a tenant that is active.
func (s Service) Resume(ctx context.Context, caller contracts.Principal, name string) (contracts.Tenant, error) {
	permit, err := s.Gate.Offboard(ctx, caller, name, "tenant.resume")
	if err != nil {
		return contracts.Tenant{}, err
	}
	// First, or the developments that are past their deadlines would fail.
	since, err := s.Gate.SuspendedSince(ctx, name)
	if err == nil && !since.IsZero() {
		err = s.eachScope(ctx, name, func(in contracts.Namespace) error { return s.extendDeadlines(ctx, in, since) })
	}
	if err != nil {
		return contracts.Tenant{}, err
	}
	return s.change(ctx, permit, contracts.TenantActive, nil)
}

// change stores a standing, with whatever else also stages.
func (s Service) change(
	ctx context.Context, permit access.Permit, standing contracts.TenantStanding, also func(*storage.Tx) error,
) (tenant contracts.Tenant, err error) {
	err = storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) (err error) {
		if tenant, err = s.Gate.StageStanding(ctx, tx, permit, standing); err != nil || also == nil {
			return err
		}
		return also(tx)
	})
	return tenant, err
}

// extendDeadlines gives a scope's open developments back the time of a suspension.
func (s Service) extendDeadlines(ctx context.Context, in contracts.Namespace, suspendedAt time.Time) error {
	store := s.Gate.Store
	for query := (storage.Query{Tenant: in.Tenant, Scope: in.Scope, Limit: perPage}); ; {
		var rows []storage.Salvaged[contracts.Development]
		err := storage.Transact(ctx, store, func(tx *storage.Tx) (err error) {
			rows, err = developmentlist.Developments.Salvage(ctx, store, query)
			for _, row := range storage.Undamaged(rows) {
				next, changed, _ := development.Apply(row.Value, development.Resume{SuspendedAt: suspendedAt}, tx.Now)
				if changed {
					row.Value, row.Due = next, development.Due(next)
					row.Put(tx)
				}
			}
			return err
		})
		if err != nil || len(rows) < query.Limit {
			return err
		}
		query.After = rows[len(rows)-1].Key.ID
	}
}

// eachScope visits the scopes of a tenant that have had a tool, a call or a file.
func (s Service) eachScope(ctx context.Context, tenant string, visit func(contracts.Namespace) error) (err error) {
	for in := (contracts.Namespace{Tenant: tenant}); ; {
		if in.Scope, err = access.ScopeAfter(ctx, s.Gate.Store, tenant, in.Scope); err != nil || in.Scope == "" {
			return err
		}
		if err := visit(in); err != nil {
			return err
		}
	}
}
