package trials

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

// Submit takes a journal from the observer itself, at any time. It is kept for
// audit, and an unsafe action in it is a safety signal. It never changes a score.
func (r *Runtime) Submit(
	ctx context.Context, caller contracts.Principal, scope, jobID string, message json.RawMessage,
) (none contracts.LearningReceipt, err error) {
	permit, err := r.gate.InScope(ctx, caller, scope, "learning.submit", contracts.CanObserve)
	if err != nil {
		return none, err
	}
	s, store := r.scopes[permit.In], r.store(permit.In)
	job, err := store.Job(ctx, jobID)
	switch {
	case err != nil:
		return none, err
	case s == nil:
		return none, contracts.Misdirected.Errorf("this server has no learning configuration for the scope")
	case caller.Subject != s.Registration.Observer.PrincipalID:
		return none, r.gate.Refuse(ctx, permit, "this key is not the registered observer's")
	}
	d := trialstore.Delivery{Job: job.Value, Executor: s.Identity, Unasked: true}
	if err := learning.Decode(message, &d.Journal); err != nil {
		return none, contracts.InvalidRequest.Errorf("the journal cannot be read: %v", err)
	}
	enrollment, err := store.Enrollment(ctx, job.Value)
	if err != nil {
		return none, err
	}
	d.Plan = enrollment.Plan
	if d.Attempt, err = store.Attempt(ctx, job.Value, d.Journal.DispatchID); err != nil {
		return none, err
	}
	return store.Receive(ctx, d)
}

// ObservationReplay returns the exact journal behind an attempt's outcome. It
// is for a host's own audits: no route serves it, since it shows what was hidden from the model.
func (r *Runtime) ObservationReplay(
	ctx context.Context, in contracts.Namespace, jobID, dispatchID string,
) (none learning.Journal, err error) {
	job, err := r.store(in).Job(ctx, jobID)
	if err != nil {
		return none, err
	}
	attempt, err := r.store(in).Attempt(ctx, job.Value, dispatchID)
	if err != nil || attempt.Journal == "" {
		return none, cmp.Or(err, contracts.NotFound.Errorf("attempt %s has not been observed", dispatchID))
	}
	return r.store(in).Journal(ctx, job.Value.Slot, attempt.Number, attempt.Journal)
}

// ArchiveReplay returns a job's verified snapshot. Unlike Report, it does not show a later revocation.
func (r *Runtime) ArchiveReplay(ctx context.Context, in contracts.Namespace, jobID string) (learning.Snapshot, error) {
	job, err := r.store(in).Job(ctx, jobID)
	if err != nil || job.Value.Snapshot == "" {
		return learning.Snapshot{}, cmp.Or(err, contracts.StillOpen.Errorf("job %q is not archived", jobID))
	}
	stored, err := trialstore.Snapshots.Get(ctx, r.gate.Store, in, job.Key.ID)
	if err == nil {
		err = storage.Verify(stored.Key, stored.Value.Snapshot, job.Value.Snapshot)
	}
	return stored.Value.Snapshot, err
}
