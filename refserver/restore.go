package refserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/storage"
)

// RestoreRequest says how far to take a restore.
type RestoreRequest struct {
	// Declared halts new calls even if nothing shows that the database was restored.
	Declared bool
	// Acknowledge says that this database is the real one, accepts the lost window, and lets calls run again.
	Acknowledge bool
	// Without names executors whose journals cannot be had. Their lost calls can run again.
	Without []string
}

// RestoreReport is what became of a RestoreRequest. Its Restore is zero if none was pending.
type RestoreReport struct {
	fleet.Restore
	Executors []ExecutorRecovery
	// LostTenants have recovered calls, and no longer exist. It is empty under a host's own Authenticator.
	LostTenants []string
}

// ExecutorRecovery is what one journal gave back, or why it did not.
type ExecutorRecovery struct {
	gateway.Recovery
	Name string
	Err  error
}

// Restore recovers from the executors' journals the calls that a restored database lacks.
// It asks for no authority, since whoever can call it holds the database. It can be run again.
// On a database with no sign of a restore, it changes nothing unless one is Declared.
func (p *Platform) Restore(ctx context.Context, request RestoreRequest) (report RestoreReport, err error) {
	names, err := p.fleet.InService(ctx)
	if err != nil {
		return report, err
	}
	for _, name := range request.Without {
		if !slices.Contains(names, name) {
			return report, contracts.NotFound.Errorf("there is no executor %q in service", name)
		}
	}
	if err := p.haltIfRestored(ctx, request.Declared); err != nil {
		return report, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(request.Without, name) })
	for _, name := range names {
		report.Executors = append(report.Executors, ExecutorRecovery{Name: name, Err: p.fleet.Survey(ctx, name)})
	}
	if request.Acknowledge {
		if err := p.fleet.Confirm(ctx); err != nil {
			return report, err
		}
	}
	restore, err := p.fleet.ReadRestore(ctx)
	if err != nil || !restore.Pending() {
		return report, errors.Join(err, report.gaps())
	}

	report.Restore = restore
	journals := make([]fleet.Journal, len(names))
	for i := range report.Executors {
		e := &report.Executors[i]
		if journals[i], e.Err = p.fleet.Journal(ctx, e.Name); e.Err == nil {
			e.Recovery, e.Err = p.gateway.Recover(ctx, journals[i])
		}
		// If the restore was noticed late, the other journals have been collected since.
		if lacked := journals[i].Ahead() ||
			e.Calls+len(e.Twice) > 0; lacked &&
			journals[i].Collected().Before(report.WholeUntil) {
			report.WholeUntil = journals[i].Collected()
		}
	}
	if report.LostTenants, err = p.lostTenants(ctx, report.Executors); err != nil {
		return report, err
	}
	if err := report.gaps(); err != nil || !request.Acknowledge {
		return report, err
	}
	entry := contracts.AuditEntry{Actor: "host", Action: "restore.acknowledge", Detail: map[string]string{
		"lost_after": report.WholeUntil.Format(time.RFC3339), "lost_before": restore.NoticedAt.Format(time.RFC3339),
	}}
	if err := p.tellTenants(ctx, entry, report.LostTenants); err != nil {
		return report, err
	}
	entry.Detail["without"] = strings.Join(request.Without, ",")
	report.Restore, err = p.fleet.Resume(ctx, report.WholeUntil, journals, entry)
	return report, err
}

// haltIfRestored is for the restores that no journal need show.
func (p *Platform) haltIfRestored(ctx context.Context, declared bool) error {
	if declared {
		return p.fleet.Halt(ctx, "an operator said so", true)
	}
	restore, err := p.fleet.ReadRestore(ctx)
	if err != nil || restore.Pending() || !p.fleet.IsCopy() {
		return err
	}
	return p.fleet.Halt(ctx, "the database was restored, or is a copy of the one that its executors served", false)
}

func (r RestoreReport) gaps() (err error) {
	for _, e := range r.Executors {
		if e.Err != nil {
			err = errors.Join(err, fmt.Errorf("the journal of executor %s could not be read: %w", e.Name, e.Err))
		}
	}
	return err
}

func (p *Platform) lostTenants(ctx context.Context, recoveries []ExecutorRecovery) (lost []string, err error) {
	if p.config.Authenticator != nil {
		return nil, nil
	}
	for _, recovery := range recoveries {
		for _, name := range recovery.Tenants {
			switch err := p.directory.CheckTenant(ctx, name); {
			case errors.Is(err, contracts.NotFound):
				lost = append(lost, name)
			case errors.Is(err, storage.ErrUnavailable):
				return nil, err
			}
		}
	}
	return contracts.Union(lost), nil
}

// tellTenants puts the lost window in each tenant's own audit log, since only they can redo what they did in it.
func (p *Platform) tellTenants(ctx context.Context, entry contracts.AuditEntry, names []string) error {
	tenants, err := allPages(func(page contracts.PageRequest) (contracts.Page[contracts.Tenant], error) {
		return p.directory.Tenants(ctx, access.Operator("host"), page)
	})
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		if tenant.Name != access.OperatorTenant {
			names = append(names, tenant.Name)
		}
	}
	const perCommit = 100
	for some := range slices.Chunk(names, perCommit) {
		err := storage.Transact(ctx, p.config.Store, func(tx *storage.Tx) error {
			for _, name := range some {
				audit.Append(tx, name, entry)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
