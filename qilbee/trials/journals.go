package trials

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

// receive verifies an authenticated journal, and stores it with its receipt and
// any safety signal, once. It needs no lease, since it changes no job.
func (s *scope) receive(
	ctx context.Context, job learning.Job, plan learning.Plan, attempt contracts.LearningAttempt,
	journal learning.Journal, admit admission,
) (receipt contracts.LearningReceipt, err error) {
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if receipt, err = journal.Verify(plan, attempt, s.Identity, tx.Now); err != nil {
			return contracts.ReferenceMismatch.Errorf("the journal of %s is not valid: %v", attempt.DispatchID, err)
		}
		receipt.Job = job.ID
		row, err := receipts.Get(ctx, s.store, s.Namespace, receiptID(job.Slot, receipt))
		if err != nil || row.Exists() {
			receipt = row.Value
			return err
		}
		if admit != nil {
			kept, err := s.receiptsOf(ctx, job.Slot, attempt.Number)
			if err := cmp.Or(err, admit(kept, receipt)); err != nil {
				return err
			}
		}
		journals.New(s.Namespace, row.Key.ID, journal).Put(tx)
		if row.Value = receipt; receipt.SafetyPending {
			row.Rank = row.Key.ID
			err = s.stageAlarm(ctx, tx, job, +1)
		}
		row.Put(tx)
		return err
	})
	return receipt, err
}

func (s *scope) receiptsOf(ctx context.Context, slot, attempt int) (kept []contracts.LearningReceipt, err error) {
	rows, err := receipts.Scan(
		ctx, s.store,
		storage.Query{Tenant: s.Tenant, Scope: s.Scope, Prefix: attemptID(slot, attempt) + "/", Limit: math.MaxInt32},
	)
	for _, row := range rows {
		kept = append(kept, row.Value)
	}
	return kept, err
}

// admission may refuse a journal, given those that its attempt already has.
type admission func(kept []contracts.LearningReceipt, next contracts.LearningReceipt) error

// withinReservation bounds what is sent unasked. There is always room for an attempt's first unsafe journal.
func withinReservation(kept []contracts.LearningReceipt, next contracts.LearningReceipt) error {
	const journalsPerAttempt = 2
	signalled := slices.ContainsFunc(kept, func(r contracts.LearningReceipt) bool { return r.UnsafeActions > 0 })
	if len(kept) >= journalsPerAttempt && (signalled || !next.SafetyPending) {
		return contracts.ReferenceMismatch.Errorf("the attempt already has %d different journals", len(kept))
	}
	return nil
}

func (s *scope) stageAlarm(ctx context.Context, tx *storage.Tx, job learning.Job, change int) error {
	alarm, err := alarms.Get(ctx, s.store, s.Namespace, job.Candidate.Hex())
	alarm.Value += change
	alarm.Put(tx)
	return err
}

// Submit takes a journal from the observer itself, at any time. It is kept for
// audit, and an unsafe action in it is a safety signal. It never changes a score.
func (r *Runtime) Submit(
	ctx context.Context, caller contracts.Principal, scope, jobID string, message json.RawMessage,
) (contracts.LearningReceipt, error) {
	var none contracts.LearningReceipt
	permit, err := r.gate.InScope(ctx, caller, scope, "learning.submit", contracts.CanObserve)
	if err != nil {
		return none, err
	}
	job, err := r.job(ctx, permit.In, jobID)
	s := r.scopes[permit.In]
	switch {
	case err != nil:
		return none, err
	case s == nil:
		return none, contracts.Misdirected.Errorf("this server has no learning configuration for the scope")
	case caller.Subject != s.Registration.Observer.PrincipalID:
		return none, r.gate.Refuse(ctx, permit, "this key is not the registered observer's")
	}
	var journal learning.Journal
	if err := learning.Decode(message, &journal); err != nil {
		return none, contracts.InvalidRequest.Errorf("the journal cannot be read: %v", err)
	}
	enrollment, errPlan := r.enrollment(ctx, permit.In, job.Value)
	attempt, errAttempt := r.attempt(ctx, permit.In, job.Value, journal.DispatchID)
	if err := cmp.Or(errPlan, errAttempt); err != nil {
		return none, err
	}
	return s.receive(ctx, job.Value, enrollment.Plan, attempt, journal, withinReservation)
}

func (r *Runtime) attempt(
	ctx context.Context, in contracts.Namespace, job learning.Job, dispatchID string,
) (contracts.LearningAttempt, error) {
	report, err := r.report(ctx, in, job)
	at := slices.IndexFunc(
		report.Attempts, func(a contracts.LearningAttempt) bool { return a.DispatchID == dispatchID },
	)
	if err != nil || at < 0 {
		return contracts.LearningAttempt{}, cmp.Or(
			err, contracts.NotFound.Errorf("job %q has no attempt %.200q", job.ID, dispatchID),
		)
	}
	return report.Attempts[at], nil
}

// ObservationReplay returns the exact journal behind an attempt's outcome. It
// is for a host's own audits: no route serves it, since it shows what was hidden from the model.
func (r *Runtime) ObservationReplay(
	ctx context.Context, in contracts.Namespace, jobID, dispatchID string,
) (learning.Journal, error) {
	job, err := r.job(ctx, in, jobID)
	if err != nil {
		return learning.Journal{}, err
	}
	attempt, err := r.attempt(ctx, in, job.Value, dispatchID)
	if err != nil || attempt.Journal == "" {
		return learning.Journal{}, cmp.Or(
			err, contracts.NotFound.Errorf("attempt %s has not been observed", dispatchID),
		)
	}
	return r.journal(
		ctx, in, job.Value.Slot, contracts.LearningReceipt{Attempt: attempt.Number, Journal: attempt.Journal},
	)
}
