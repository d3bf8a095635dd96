package trials

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

const blockedObservation = "learning_observation_pending_or_rejected"

// observe asks after one open attempt. The jobs that have one take turns, ended ones too.
func (p *pass) observe(ctx context.Context) error {
	hot, err := p.hot(ctx, p.desk().ObserveCursor)
	at := slices.IndexFunc(hot, func(job storage.Row[learning.Job]) bool { return job.Value.Open != nil })
	if err != nil || at < 0 {
		return err
	}
	job := hot[at]
	p.desk().ObserveCursor = job.Value.Slot
	enrollment, err := p.enrollment(ctx, p.Namespace, job.Value)
	if err != nil {
		return err
	}
	if job, err = p.reconcile(ctx, job, enrollment.Plan); err != nil {
		return err
	}
	journal, err := p.readJournal(ctx, enrollment.Plan.Header(*job.Value.Open))
	if err != nil || journal == nil || !journal.Finished {
		p.block(ctx, blockedObservation, cmp.Or(err, errors.New("there is no finished journal yet")))
		return nil
	}
	// The journal is stored first, in a commit of its own, so that no outcome is ever without it.
	receipt, err := p.receive(context.WithoutCancel(ctx), job.Value, enrollment.Plan, *job.Value.Open, *journal)
	if errors.Is(err, contracts.ReferenceMismatch) {
		p.block(ctx, blockedObservation, err)
		return nil
	}
	if err != nil {
		return err
	}
	p.done.Observed++
	return p.commit(ctx, func(tx *storage.Tx) error {
		var attempt contracts.LearningAttempt
		job.Value, attempt = learning.Observe(job.Value, receipt)
		job.Put(tx)
		attempts.New(p.Namespace, attemptID(job.Value.Slot, attempt.Number), attempt).Put(tx)
		return nil
	})
}

// reconcile asks the executor about an attempt whose sending went wrong. Even "not started" sends nothing again.
func (p *pass) reconcile(ctx context.Context, job storage.Row[learning.Job], plan learning.Plan) (storage.Row[learning.Job], error) {
	was, header := job.Value.Open.State, plan.Header(*job.Value.Open)
	if was == contracts.DispatchAwaiting {
		return job, nil
	}
	if was == contracts.DispatchSent { // by a pass that did not live to say how that went
		p.cancel(ctx, header)
	}
	state := contracts.DispatchReconcile
	status, err := callback(ctx, p.reconcileTimeout(), func(ctx context.Context) (learning.Status, error) { return p.Executor.Status(ctx, header) })
	if err == nil && learning.Digests(header, status.RequestDigest) && (status.State == learning.Running || status.State == learning.Finished) {
		state = contracts.DispatchAwaiting
	}
	if state == was {
		return job, p.lease.Renew(ctx)
	}
	if err := p.await(ctx, job, state); err != nil {
		return job, err
	}
	return jobs.Find(ctx, p.store, p.Namespace, job.Key.ID)
}

func (p *pass) readJournal(ctx context.Context, header learning.Header) (*learning.Journal, error) {
	if err := p.checkObserver(ctx); err != nil {
		return nil, err
	}
	return callback(ctx, p.CallbackTimeout, func(ctx context.Context) (*learning.Journal, error) { return p.Observer.Journal(ctx, header) })
}

// receive verifies an authenticated journal, and stores it with its receipt and
// any safety signal, once. It needs no lease, since it changes no job.
func (s *scope) receive(ctx context.Context, job learning.Job, plan learning.Plan, attempt contracts.LearningAttempt, journal learning.Journal) (receipt contracts.LearningReceipt, err error) {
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
		if err := s.checkRoomForJournal(ctx, job.Slot, receipt); err != nil {
			return err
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

// checkRoomForJournal keeps a job within its reservation. There is always room for an attempt's first safety signal.
func (s *scope) checkRoomForJournal(ctx context.Context, slot int, receipt contracts.LearningReceipt) error {
	const journalsPerAttempt = 3
	kept, err := receipts.Scan(ctx, s.store, storage.Query{Tenant: s.Tenant, Scope: s.Scope, Prefix: attemptID(slot, receipt.Attempt) + "/", Limit: journalsPerAttempt + 1})
	signalled := slices.ContainsFunc(kept, func(r storage.Row[contracts.LearningReceipt]) bool { return r.Value.UnsafeActions > 0 })
	if len(kept) >= journalsPerAttempt && (signalled || !receipt.SafetyPending) {
		return contracts.ReferenceMismatch.Errorf("the attempt already has %d different journals", len(kept))
	}
	return err
}

func (s *scope) stageAlarm(ctx context.Context, tx *storage.Tx, job learning.Job, change int) error {
	alarm, err := alarms.Get(ctx, s.store, s.Namespace, job.Candidate.Hex())
	alarm.Value += change
	alarm.Put(tx)
	return err
}

// Submit takes a journal from the observer itself, at any time. It is kept for
// audit, and an unsafe action in it is a safety signal. It never changes a score.
func (r *Runtime) Submit(ctx context.Context, caller contracts.Principal, scope, jobID string, message json.RawMessage) (contracts.LearningReceipt, error) {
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
	return s.receive(ctx, job.Value, enrollment.Plan, attempt, journal)
}

func (r *Runtime) attempt(ctx context.Context, in contracts.Namespace, job learning.Job, dispatchID string) (contracts.LearningAttempt, error) {
	report, err := r.report(ctx, in, job)
	at := slices.IndexFunc(report.Attempts, func(a contracts.LearningAttempt) bool { return a.DispatchID == dispatchID })
	if err != nil || at < 0 {
		return contracts.LearningAttempt{}, cmp.Or(err, contracts.NotFound.Errorf("job %q has no attempt %.200q", job.ID, dispatchID))
	}
	return report.Attempts[at], nil
}

// ObservationReplay returns the exact journal behind an attempt's outcome. It
// is for a host's own audits: no route serves it, since it shows what was hidden from the model.
func (r *Runtime) ObservationReplay(ctx context.Context, in contracts.Namespace, jobID, dispatchID string) (learning.Journal, error) {
	job, err := r.job(ctx, in, jobID)
	if err != nil {
		return learning.Journal{}, err
	}
	attempt, err := r.attempt(ctx, in, job.Value, dispatchID)
	if err != nil || attempt.Journal == "" {
		return learning.Journal{}, cmp.Or(err, contracts.NotFound.Errorf("attempt %s has not been observed", dispatchID))
	}
	return r.journal(ctx, in, job.Value.Slot, contracts.LearningReceipt{Attempt: attempt.Number, Journal: attempt.Journal})
}
