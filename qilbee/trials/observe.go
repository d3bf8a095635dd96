package trials

import (
	"cmp"
	"context"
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
	receipt, err := p.findReceipt(ctx, job.Value, enrollment.Plan)
	if refusal, ok := errors.AsType[refusedError](err); ok {
		p.block(ctx, blockedObservation, refusal)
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

// findReceipt stores the open attempt's journal, in a commit of its own, so that no outcome is ever
// without one. Once no score can change, a journal that the observer sent will do instead.
func (p *pass) findReceipt(
	ctx context.Context, job learning.Job, plan learning.Plan,
) (none contracts.LearningReceipt, err error) {
	if job.Stage.Terminal() {
		sent, err := p.receiptsOf(ctx, job.Slot, job.Open.Number)
		if err != nil || len(sent) > 0 {
			return append(sent, none)[0], err
		}
	}
	journal, err := p.readJournal(ctx, plan.Header(*job.Open))
	if err != nil || journal == nil || !journal.Finished {
		return none, refuse(cmp.Or(err, errors.New("there is no finished journal yet")))
	}
	receipt, err := p.receive(context.WithoutCancel(ctx), job, plan, *job.Open, *journal, nil)
	if errors.Is(err, contracts.ReferenceMismatch) {
		return none, refuse(err)
	}
	return receipt, err
}

// reconcile asks the executor about an attempt whose sending went wrong. Even "not started" sends nothing again.
func (p *pass) reconcile(
	ctx context.Context, job storage.Row[learning.Job], plan learning.Plan,
) (storage.Row[learning.Job], error) {
	was, header := job.Value.Open.State, plan.Header(*job.Value.Open)
	if was == contracts.DispatchAwaiting {
		return job, nil
	}
	if was == contracts.DispatchSent { // by a pass that did not live to say how that went
		p.cancel(ctx, header)
	}
	state := contracts.DispatchReconcile
	status, err := callback(
		ctx, p.reconcileTimeout(),
		func(ctx context.Context) (learning.Status, error) { return p.Executor.Status(ctx, header) },
	)
	if err == nil && learning.Digests(header, status.RequestDigest) &&
		(status.State == learning.Running || status.State == learning.Finished) {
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
	return callback(
		ctx, p.CallbackTimeout,
		func(ctx context.Context) (*learning.Journal, error) { return p.Observer.Journal(ctx, header) },
	)
}
