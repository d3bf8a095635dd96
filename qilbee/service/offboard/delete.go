package offboard

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// deletions are in no tenant, under the names of theirs.
	deletions storage.Table[deletion] = "tenant_deletion"

	// subject is who a deletion acts as. No key can have it.
	subject = "_offboarding"

	jobTerm       = 30 * time.Second
	jobsPerServer = 2
	pollInterval  = 100 * time.Millisecond
	waitInterval  = 500 * time.Millisecond
	// repeatAfter is when a deletion that has ended runs again, for what a request in progress stored behind it.
	repeatAfter = time.Hour
)

var everywhere contracts.Namespace

type deletion struct {
	contracts.TenantDeletion
	// Step names the step that is under way. A new job, or one with a step that this version lacks, takes them all.
	Step string `json:"step,omitzero"`
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{integrity.Of(deletions, func(e integrity.Exam, d deletion) {
		e.Named(d.Tenant)
		e.Scheduled(!d.Ended())
	})}
}

// Delete stops a tenant for good, and starts to erase what it has. A repeat follows a deletion
// that is under way, and runs one that has ended again.
func (s Service) Delete(
	ctx context.Context, caller contracts.Principal, name string,
) (none contracts.TenantDeletion, _ error) {
	permit, err := s.Gate.Offboard(ctx, caller, name, "tenant.delete")
	if err != nil {
		return none, err
	}
	if _, walks := storage.AsWalker(s.Gate.Store); !walks {
		return none, contracts.InvalidRequest.Errorf(
			"this server's store cannot list its records (it is no storage.Walker), so it cannot delete a tenant",
		)
	}
	var job storage.Salvaged[deletion]
	_, err = s.change(ctx, permit, contracts.TenantDeleting, func(tx *storage.Tx) (err error) {
		job, err = deletions.SalvageOne(ctx, s.Gate.Store, everywhere, name)
		if job.Value.Tenant == "" || job.Value.Ended() {
			started := contracts.TenantDeletion{Tenant: name, RequestedBy: permit.Actor(), StartedAt: tx.Now}
			job.Value, job.Due = deletion{TenantDeletion: started}, tx.Now.Add(access.StopTime)
			job.Put(tx)
		}
		return err
	})
	if err == nil && !wait.Sleep(ctx, access.StopTime) {
		err = ctx.Err()
	}
	return job.Value.TenantDeletion, err
}

// Deletion reads a tenant's deletion, after waiting a while for it to end.
func (s Service) Deletion(
	ctx context.Context, caller contracts.Principal, name string, timeout time.Duration,
) (contracts.TenantDeletion, error) {
	if _, err := s.Gate.Offboard(ctx, caller, name, "tenant.read_deletion"); err != nil {
		return contracts.TenantDeletion{}, err
	}
	return wait.Poll(ctx, timeout, pollInterval, func() (contracts.TenantDeletion, bool, error) {
		job, err := deletions.Find(ctx, s.Gate.Store, everywhere, name)
		return job.Value.TenantDeletion, job.Value.Ended(), err
	})
}

// Run carries out deletions until ctx ends.
func (s Service) Run(ctx context.Context) {
	lease.Runner[deletion]{
		Store: s.Gate.Store, Table: deletions, Work: s.work, Term: jobTerm, Parallel: jobsPerServer, Log: s.Gate.Log,
	}.Run(ctx)
}

// waitFor, from a step, says what it needs before it can end. It is no failure.
type waitFor string

func (w waitFor) Error() string { return "waiting for " + string(w) }

// work takes the steps that are left. Each can be repeated, so after a crash the one under way starts again.
func (s Service) work(ctx context.Context, job *lease.Lease[deletion]) error {
	d, p := &job.Row.Value, &pass{Service: s, store: s.Gate.Store, tenant: job.Row.Key.ID}
	if s.Executors.CheckRestorePending(ctx) != nil {
		d.WaitingFor = "the end of a restore"
		return job.Postpone(ctx, waitInterval)
	}
	p.unreached = d.Unreached
	for _, step := range p.stepsFrom(d.Step) {
		d.Step = step.name
		err := job.Hold(ctx, step.take, nil)
		d.WaitingFor, d.Unreached = "", p.unreached
		if cause, waits := errors.AsType[waitFor](err); waits {
			d.WaitingFor = string(cause)
			return job.Postpone(ctx, waitInterval)
		}
		if err != nil {
			d.WaitingFor = "another try at its " + step.name + ": the server's log says why the last one failed"
			return err
		}
	}
	return s.finish(ctx, job)
}

func (s Service) finish(ctx context.Context, job *lease.Lease[deletion]) error {
	d := job.Row.Value
	d.Step = ""
	if d.Ended() && len(d.Unreached) == 0 {
		return job.Finish(ctx, func(*storage.Tx) (deletion, error) { return d, nil })
	}
	err := job.Advance(ctx, func(tx *storage.Tx) (_ deletion, err error) {
		if !d.Ended() {
			permit := access.Permit{
				In: contracts.Namespace{
					Tenant: d.Tenant,
				},
				Caller: access.Operator(subject),
				Action: "tenant.delete_end",
			}
			d.EndedAt = tx.Now
			_, err = s.Gate.StageStanding(ctx, tx, permit, contracts.TenantDeleted)
		}
		return d, err
	})
	if err != nil {
		return err
	}
	if len(d.Unreached) > 0 {
		s.Gate.Log.WarnContext(ctx, "executors that could not be reached may hold a deleted tenant's results or files",
			"tenant", d.Tenant, "executors", strings.Join(d.Unreached, ","))
	}
	return job.Postpone(ctx, repeatAfter)
}
