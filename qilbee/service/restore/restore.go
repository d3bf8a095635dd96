// Package restore finds that the database has lost calls, as it does when a backup is
// restored, and brings them back from the executors' journals. Until an operator has
// acknowledged the loss, package placement gives out no work.
package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/storage"
)

// Request says how far to take a restore.
type Request struct {
	// Declared halts new calls even if nothing shows that the database was restored.
	Declared bool
	// Acknowledge says that this database is the real one, accepts the lost window, and lets calls run again.
	Acknowledge bool
	// Without names executors whose journals cannot be had. Their lost calls can run again.
	Without []string
}

// Report is what became of a Request. Its Restore is zero if none was pending.
type Report struct {
	Restore
	Executors []ExecutorRecovery
	// LostTenants have recovered calls, and no longer exist. It is empty under a host's own Authenticator.
	LostTenants []string
	// LostBlobs counts those in the bucket whose records were lost. They are removed a week after the acknowledgement.
	LostBlobs int
}

// ExecutorRecovery is what one journal gave back, or why it did not.
type ExecutorRecovery struct {
	Recovery
	Name string
	Err  error
}

// Executors is a server's view of the executors.
type Executors interface {
	// InService names those that are not known to be retired.
	InService(ctx context.Context) ([]string, error)
	Journal(ctx context.Context, name string) (Journal, error)
	// CompareJournal stops new calls if an executor's journal has one that the database lacks.
	CompareJournal(ctx context.Context, name string) error
	// Halt is Notice, which this server then obeys at once.
	Halt(ctx context.Context, cause string) error
	// Refresh reads the database, and returns the latest restore and whether the database is a copy.
	Refresh(ctx context.Context) (latest Restore, isCopy bool, err error)
	// Claim makes this database the one that the executors serve, and then calls confirm.
	Claim(ctx context.Context, confirm func() error) error
}

// Service takes an operator through a restore.
type Service struct {
	Directory access.Directory
	Executors Executors
	Files     files.Service
	// HostTenants is whether tenants come from a host's own Authenticator, and so need no record.
	HostTenants bool
}

// Restore recovers from the executors' journals the calls that a restored database lacks.
func (s Service) Restore(ctx context.Context, request Request) (report Report, err error) {
	if report.Executors, err = s.detect(ctx, request); err != nil {
		return report, err
	}
	latest, _, err := s.Executors.Refresh(ctx)
	if err != nil || !latest.Pending() {
		return report, errors.Join(err, report.gaps())
	}

	report.Restore = latest
	journals := make([]Journal, len(report.Executors))
	for i := range report.Executors {
		e, j := &report.Executors[i], &journals[i]
		if *j, e.Err = s.Executors.Journal(ctx, e.Name); e.Err == nil {
			e.Recovery, e.Err = j.recoverCalls(ctx)
		}
		// If the restore was noticed late, the other journals have been collected since.
		if lacked := j.ahead() || e.Calls+len(e.Twice) > 0; lacked && j.collected().Before(report.WholeUntil) {
			report.WholeUntil = j.collected()
		}
	}
	if report.LostTenants, err = s.lostTenants(ctx, report.Executors); err != nil {
		return report, err
	}
	if err := report.gaps(); err != nil || !request.Acknowledge {
		return report, err
	}
	if report.LostBlobs, err = s.Files.RemoveOrphans(ctx); err != nil {
		return report, fmt.Errorf("look for lost files in the bucket: %w", err)
	}
	entry := contracts.AuditEntry{Actor: "host", Action: "restore.acknowledge", Detail: map[string]string{
		"lost_after": report.WholeUntil.Format(time.RFC3339), "lost_before": latest.NoticedAt.Format(time.RFC3339),
	}}
	if err := s.tellTenants(ctx, entry, report.LostTenants); err != nil {
		return report, err
	}
	entry.Detail["without"] = strings.Join(request.Without, ",")
	if err := s.resume(ctx, report.WholeUntil, journals, entry); err != nil {
		return report, err
	}
	report.Restore, _, err = s.Executors.Refresh(ctx)
	return report, err
}

// detect stops new calls on any sign of a restore, and returns the executors whose journals are to be read.
func (s Service) detect(ctx context.Context, request Request) (executors []ExecutorRecovery, err error) {
	names, err := s.Executors.InService(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range request.Without {
		if !slices.Contains(names, name) {
			return nil, contracts.NotFound.Errorf("there is no executor %q in service", name)
		}
	}
	// No journal need show these two.
	latest, isCopy, err := s.Executors.Refresh(ctx)
	switch {
	case err != nil:
	case request.Declared:
		err = s.Executors.Halt(ctx, declared)
	case isCopy && !latest.Pending():
		err = s.Executors.Halt(ctx, "the database was restored, or is a copy of the one that its executors served")
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.Contains(request.Without, name) {
			executors = append(executors, ExecutorRecovery{Name: name, Err: s.Executors.CompareJournal(ctx, name)})
		}
	}
	if !request.Acknowledge {
		return executors, nil
	}
	return executors, s.Executors.Claim(ctx, func() error {
		return s.update(ctx, func(_ *storage.Tx, pending *Restore) error {
			pending.Confirmed = true
			return nil
		})
	})
}

// resume lets calls run again, once the journals given have been recovered, and audits that with entry.
func (s Service) resume(
	ctx context.Context, wholeUntil time.Time, recovered []Journal, entry contracts.AuditEntry,
) error {
	highest := map[string]int64{}
	for _, journal := range recovered {
		highest[journal.PublicKey] = journal.Info.Mark
	}
	return s.update(ctx, func(tx *storage.Tx, pending *Restore) error {
		for key, mark := range highest {
			stored, err := marks.SalvageOne(ctx, s.Directory.Gate.Store, everywhere, key)
			if err != nil {
				return err
			}
			stored.Value = max(stored.Value, mark)
			stored.Put(tx)
		}
		pending.WholeUntil, pending.AcknowledgedAt = wholeUntil, tx.Now
		audit.Append(tx, access.OperatorTenant, entry)
		return nil
	})
}

// update changes the restore that is pending, if there is one.
func (s Service) update(ctx context.Context, change func(tx *storage.Tx, pending *Restore) error) error {
	return storage.Transact(ctx, s.Directory.Gate.Store, func(tx *storage.Tx) error {
		row, err := Latest(ctx, s.Directory.Gate.Store)
		if err != nil || !row.Value.Pending() {
			return err
		}
		before := row.Value
		if err := change(tx, &row.Value); err != nil || row.Value == before {
			return err
		}
		row.Put(tx)
		return nil
	})
}

func (r Report) gaps() (err error) {
	for _, e := range r.Executors {
		if e.Err != nil {
			err = errors.Join(err, fmt.Errorf("the journal of executor %s could not be read: %w", e.Name, e.Err))
		}
	}
	return err
}

func (s Service) lostTenants(ctx context.Context, recoveries []ExecutorRecovery) (lost []string, err error) {
	if s.HostTenants {
		return nil, nil
	}
	for _, recovery := range recoveries {
		for _, name := range recovery.Tenants {
			switch err := s.Directory.CheckTenant(ctx, name); {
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
func (s Service) tellTenants(ctx context.Context, entry contracts.AuditEntry, names []string) error {
	tenants, err := contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.Tenant], error) {
		return s.Directory.Tenants(ctx, access.Operator("host"), page)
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
		err := storage.Transact(ctx, s.Directory.Gate.Store, func(tx *storage.Tx) error {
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
