package access

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// standingLease is how long a server trusts that a tenant is active, from before it read so.
	standingLease = time.Second
	// StopTime is how long after its commit a suspension holds on every server, for requests and for running jobs.
	StopTime = standingLease + lease.PauseInterval
)

// errStopped is no refusal, which a job would count against its candidate.
var errStopped = fmt.Errorf("%w to a tenant that is suspended or deleted", storage.ErrUnavailable)

// activeLease records that a tenant was active at some time after readAt.
type activeLease struct {
	readAt   time.Time
	renewing atomic.Bool
	tenant   contracts.Tenant
}

// holds reports whether a request may do without a read. Late in the lease it sends one
// request to renew it, so that a busy tenant's requests do not all read at once.
func (l *activeLease) holds() bool {
	age := time.Since(l.readAt)
	return age < standingLease*3/4 || (age < standingLease && l.renewing.Swap(true))
}

// Standing returns a tenant's standing. Only an active one is remembered, so a resumption holds at once.
func (g Gate) Standing(ctx context.Context, tenant string) (contracts.TenantStanding, error) {
	record, err := g.leasedTenant(ctx, tenant)
	return record.Standing, err
}

// RequiredIsolation returns the isolation that a tenant's code must run under, or "" if any will do.
// A change holds on every server StopTime after its commit.
func (g Gate) RequiredIsolation(ctx context.Context, tenant string) (string, error) {
	record, err := g.leasedTenant(ctx, tenant)
	return record.Isolation, err
}

// CheckIsolation refuses a runtime that a tenant may not use, as contracts.NoExecutor. There is no fallback.
func (g Gate) CheckIsolation(ctx context.Context, tenant string, runtime contracts.Runtime) error {
	required, err := g.RequiredIsolation(ctx, tenant)
	if err != nil || required == "" || required == runtime.Isolation {
		return err
	}
	return &contracts.Error{
		Code: contracts.NoExecutor, RetryAfter: time.Minute,
		Message: "this tenant's code must run under " + required + ", and this revision's profile does not: " +
			"the tool runs again once a move has taken it there. If the move left it behind, revoke it and ship it again",
	}
}

func (g Gate) leasedTenant(ctx context.Context, tenant string) (none contracts.Tenant, err error) {
	if tenant == OperatorTenant || tenant == "" {
		return none, nil
	}
	if known, ok := g.active.Get(tenant); ok && known.holds() {
		return known.tenant, nil
	}
	renewed := &activeLease{readAt: time.Now()}
	row, err := tenants.Get(ctx, g.Store, noTenant, tenant)
	if err != nil {
		return none, err
	}
	renewed.tenant = row.Value
	if row.Value.Standing != contracts.TenantActive {
		renewed.readAt = time.Time{} // which ends the lease that this server has
	}
	g.active.Put(tenant, renewed, 256)
	return row.Value, nil
}

// CheckStanding refuses a caller whose tenant is suspended or deleted, as contracts.Forbidden.
// Ask it on every request, however the caller was authenticated.
func (g Gate) CheckStanding(ctx context.Context, caller contracts.Principal) error {
	standing, err := g.Standing(ctx, caller.Tenant)
	if err != nil || standing == contracts.TenantActive {
		return err
	}
	permit := Permit{contracts.Namespace{Tenant: caller.Tenant}, caller, "authenticate"}
	if standing.Gone() {
		return g.Refuse(ctx, permit, "the operator has deleted the tenant %s", caller.Tenant)
	}
	return g.Refuse(ctx, permit, contracts.SuspendedMessage+"%s", caller.Tenant)
}

// CheckActive is CheckStanding for work that is past its request's check, or has no request.
func (g Gate) CheckActive(ctx context.Context, tenant string) error {
	standing, err := g.Standing(ctx, tenant)
	if err == nil && standing != contracts.TenantActive {
		return errStopped
	}
	return err
}

// Paused is the lease.Pause of the jobs that work for tenants.
func (g Gate) Paused(ctx context.Context, tenant string) bool {
	return errors.Is(g.CheckActive(ctx, tenant), errStopped)
}

// SuspendedSince is when a tenant was suspended, or zero if it is not.
func (g Gate) SuspendedSince(ctx context.Context, tenant string) (time.Time, error) {
	row, err := tenants.Get(ctx, g.Store, noTenant, tenant)
	if row.Value.Standing != contracts.TenantSuspended {
		return time.Time{}, err
	}
	return row.Value.Since, err
}
