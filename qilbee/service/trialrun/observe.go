package trialrun

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

const blockedObservation = "learning_observation_pending_or_rejected"

// observe fetches the journal of one open attempt. The jobs that have one take turns, even those that ended.
func (s *scheduler) observe(ctx context.Context) error {
	hot, err := s.hotJobs(ctx, s.state().ObserveCursor)
	at := slices.IndexFunc(hot, func(job trialstore.JobRow) bool { return job.Value.Open != nil })
	if err != nil || at < 0 {
		return err
	}
	job := hot[at]
	s.state().ObserveCursor = job.Value.Slot
	enrollment, err := s.store.Enrollment(ctx, job.Value)
	if err != nil {
		return err
	}
	if job, err = s.reconcile(ctx, job, enrollment.Plan); err != nil {
		return err
	}
	receipt, err := s.findReceipt(ctx, job.Value, enrollment.Plan)
	if refusal, ok := errors.AsType[refusedError](err); ok {
		s.block(ctx, blockedObservation, refusal)
		return nil
	}
	if err != nil {
		return err
	}
	s.done.Observed++
	return s.commit(ctx, func(tx *storage.Tx) error {
		var attempt contracts.LearningAttempt
		job.Value, attempt = learning.Observe(job.Value, receipt)
		job.Put(tx)
		s.store.AddAttempt(tx, job.Value.Slot, attempt)
		return nil
	})
}

// findReceipt stores the open attempt's journal, in a commit of its own, so that no outcome is ever
// without one. Once no score can change, a journal that the observer sent will do instead.
func (s *scheduler) findReceipt(
	ctx context.Context, job learning.Job, plan learning.Plan,
) (none contracts.LearningReceipt, err error) {
	if job.Stage.Terminal() {
		sent, err := s.store.Receipts(ctx, job.Slot, job.Open.Number)
		if err != nil || len(sent) > 0 {
			return append(sent, none)[0], err
		}
	}
	journal, err := s.readJournal(ctx, plan.Header(*job.Open))
	if err != nil || journal == nil || !journal.Finished {
		return none, refuse(cmp.Or(err, errors.New("there is no finished journal yet")))
	}
	delivery := trialstore.Delivery{Job: job, Plan: plan, Attempt: *job.Open, Executor: s.Identity, Journal: *journal}
	receipt, err := s.store.Receive(context.WithoutCancel(ctx), delivery)
	if errors.Is(err, contracts.ReferenceMismatch) {
		return none, refuse(err)
	}
	return receipt, err
}

// reconcile asks the executor about an attempt that failed to send. It never resends, even on "not started".
func (s *scheduler) reconcile(
	ctx context.Context, job trialstore.JobRow, plan learning.Plan,
) (trialstore.JobRow, error) {
	was, header := job.Value.Open.State, plan.Header(*job.Value.Open)
	if was == contracts.DispatchAwaiting {
		return job, nil
	}
	if was == contracts.DispatchSent { // the pass that sent it crashed before it stored the result
		s.cancel(ctx, header)
	}
	state := contracts.DispatchReconcile
	status, err := ask(ctx, s.reconcileTimeout(), s.Executor.Status, header)
	if err == nil && learning.Digests(header, status.RequestDigest) &&
		(status.State == learning.Running || status.State == learning.Finished) {
		state = contracts.DispatchAwaiting
	}
	if state == was {
		return job, s.lease.Renew(ctx)
	}
	if err := s.setDispatchState(ctx, job, state); err != nil {
		return job, err
	}
	return s.store.JobAt(ctx, job.Value.Slot)
}

func (s *scheduler) readJournal(ctx context.Context, header learning.Header) (*learning.Journal, error) {
	if err := s.checkObserver(ctx); err != nil {
		return nil, err
	}
	return ask(ctx, s.CallbackTimeout, s.Observer.Journal, header)
}
