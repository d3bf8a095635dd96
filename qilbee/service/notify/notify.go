// Package notify tells the operator's webhooks of what needs a person.
//
// An event enters an outbox in the commit that causes it. A worker copies it to the queue of
// each webhook that wants it, and sends from each queue separately, by the Standard Webhooks specification.
package notify

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// outbox has each event, which is due until it has been queued for the webhooks.
const outbox storage.Table[contracts.WebhookEvent] = "notification"

// Stage adds a notification to a change, so that it is sent if and only if the change commits.
func Stage(tx *storage.Tx, kind contracts.NotificationType, n contracts.Notification) {
	stageAfter(tx, 0, kind, n)
}

func stageAfter(tx *storage.Tx, delay time.Duration, kind contracts.NotificationType, n contracts.Notification) {
	row := outbox.New(
		n.Namespace,
		storage.NewID(),
		contracts.WebhookEvent{Type: kind, Timestamp: tx.Now.UTC(), Data: n},
	)
	row.Due = tx.Now.Add(delay)
	row.Put(tx)
}

// Service delivers notifications.
type Service struct {
	Gate access.Gate
	// Webhooks must pass Check.
	Webhooks []Webhook
	// Attempted, if set, is told how each attempt to deliver ended.
	Attempted func(webhook string, outcome Outcome)
}

// Run works until ctx ends. Any number may run at once. With no webhooks it
// still empties the outbox, so that a webhook which is added later gets no backlog.
func (s Service) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	queues := make([]queue, len(s.Webhooks))
	for i, webhook := range s.Webhooks {
		queues[i] = queue{Service: s, webhook: webhook, waker: make(lease.Waker, 1)}
		jobs.Go(func() { queues[i].run(ctx) })
	}
	jobs.Go(func() { newSweeper(s).run(ctx) })
	lease.Runner[contracts.WebhookEvent]{
		Store: s.Gate.Store, Table: outbox, Term: 10 * time.Second, Parallel: 4, Log: s.Gate.Log,
		Work: func(ctx context.Context, job *lease.Lease[contracts.WebhookEvent]) error {
			return s.fanOut(ctx, job, queues)
		},
	}.Run(ctx)
}

// fanOut moves an event from the outbox to the queues that want it.
func (s Service) fanOut(ctx context.Context, job *lease.Lease[contracts.WebhookEvent], queues []queue) error {
	event := job.Row.Value
	current, err := s.isCurrent(ctx, event)
	if err != nil {
		return err
	}
	err = job.Finish(ctx, func(tx *storage.Tx) (contracts.WebhookEvent, error) {
		for _, q := range queues {
			if current && q.webhook.wants(event) {
				q.stage(tx, event)
			}
		}
		return event, nil
	})
	for _, q := range queues {
		q.waker.Wake()
	}
	return err
}

// report logs an error that a later pass will get past. A conflict only means that another worker was first.
func (s Service) report(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict) {
		s.Gate.Log.WarnContext(ctx, doing, "error", err)
	}
}
