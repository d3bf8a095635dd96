package notify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// deliveries are in no tenant. An unfinished one has a rank: its webhook's name, and the time of its
	// next attempt. A due time would not do, since all webhooks would then wait in one line.
	deliveries storage.Table[delivery] = "webhook_delivery"

	pollInterval = time.Second
	// A worker has this many requests open to one webhook, and of those this many about one tenant.
	maxInFlight, maxPerTenant = 8, 2
	// lookAhead is how far past a busy tenant's deliveries a worker looks for those of others.
	lookAhead = 512
	// claimTerm is when another worker repeats an attempt whose result was never stored.
	claimTerm = 2 * sendTimeout
)

// delivery is one event on its way to one webhook. Its record's ID is the webhook-id.
type delivery struct {
	Webhook  string                 `json:"webhook"`
	Event    contracts.WebhookEvent `json:"event"`
	Attempts int                    `json:"attempts,omitzero"`
}

// queue sends one webhook's deliveries.
type queue struct {
	Service
	webhook Webhook
	waker   lease.Waker
}

func (q queue) prefix() string { return q.webhook.Name + "/" }

func (q queue) rank(at time.Time) string { return q.prefix() + storage.Rank(at) }

func (q queue) stage(tx *storage.Tx, event contracts.WebhookEvent) {
	row := deliveries.New(
		contracts.Namespace{},
		"msg_"+storage.NewID(),
		delivery{Webhook: q.webhook.Name, Event: event},
	)
	row.Rank = q.rank(tx.Now)
	row.Put(tx)
}

func (q queue) run(ctx context.Context) {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ended, byTenant, inFlight := make(chan string, maxInFlight), map[string]int{}, 0
	for ctx.Err() == nil {
		due, err := q.due(ctx)
		q.report(ctx, "read a webhook's queue", err)
		for _, row := range due {
			tenant := row.Value.Event.Data.Tenant
			if inFlight == maxInFlight || byTenant[tenant] == maxPerTenant || !q.claim(ctx, &row) {
				continue
			}
			inFlight++
			byTenant[tenant]++
			attempts.Go(func() {
				q.report(ctx, "deliver a notification", q.attempt(ctx, row))
				ended <- tenant
			})
		}
		select {
		case tenant := <-ended:
			inFlight--
			byTenant[tenant]--
		case <-q.waker:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// due reads the deliveries whose time has come, oldest first.
func (q queue) due(ctx context.Context) ([]storage.Row[delivery], error) {
	now, err := storage.Now(ctx, q.Gate.Store)
	if err != nil {
		return nil, err
	}
	present := q.rank(now)
	// It starts small, since most of a dead webhook's queue is not due.
	for reach := maxInFlight; ; reach *= 4 {
		query := storage.Query{Index: storage.ByRank, Prefix: q.prefix(), Limit: reach}
		rows, err := deliveries.Salvage(ctx, q.Gate.Store, query)
		rows = slices.DeleteFunc(rows, func(row storage.Salvaged[delivery]) bool { return row.Rank > present })
		if len(rows) < reach || reach >= lookAhead {
			return storage.Undamaged(rows), err
		}
	}
}

// claim moves a delivery's time past the end of an attempt. Of two workers, only one can.
func (q queue) claim(ctx context.Context, row *storage.Row[delivery]) bool {
	err := q.reschedule(ctx, *row, claimTerm)
	q.report(ctx, "claim a notification", err)
	row.Version++
	return err == nil
}

// reschedule stores a delivery, to be tried after a pause, or with none, never again.
func (q queue) reschedule(ctx context.Context, row storage.Row[delivery], pause time.Duration) error {
	tx, err := storage.Begin(ctx, q.Gate.Store)
	if err != nil {
		return err
	}
	row.Rank = ""
	if pause > 0 {
		row.Rank = q.rank(tx.Now.Add(pause))
	} else { // it is stored for good, and the outbox has the rest
		row.Value.Event.Data = contracts.Notification{}
	}
	row.Put(tx)
	return tx.Commit(ctx, q.Gate.Store)
}

func (q queue) attempt(ctx context.Context, row storage.Row[delivery]) error {
	now, err := storage.Now(ctx, q.Gate.Store)
	if err != nil {
		return err
	}
	event := row.Value.Event
	switch current, err := q.isCurrent(ctx, event); {
	case err != nil:
		return err
	case !current:
		return q.reschedule(ctx, row, 0)
	case now.Sub(event.Timestamp) > maxAge:
		q.note(ctx, row, GivenUp, errors.New("it is too old to send"))
		return q.reschedule(ctx, row, 0)
	}
	result := q.webhook.send(ctx, row.Key.ID, event)
	if ctx.Err() != nil { // a shutdown says nothing of the webhook, and the claim will lapse
		return ctx.Err()
	}
	row.Value.Attempts++
	outcome, pause := afterAttempt(row.Value.Attempts, result)
	err = q.reschedule(ctx, row, pause)
	q.note(ctx, row, outcome, result)
	return err
}

// note tells the operator how an attempt ended.
func (q queue) note(ctx context.Context, row storage.Row[delivery], outcome Outcome, cause error) {
	event := row.Value.Event
	log := q.Gate.Log.With(
		"webhook", q.webhook.Name, "webhook_id", row.Key.ID, "attempts", row.Value.Attempts, "type", event.Type,
		"tenant", event.Data.Tenant, "scope", event.Data.Scope, "tool", event.Data.Tool, "id", event.Data.ID,
	)
	switch outcome {
	case Delivered:
		log.DebugContext(ctx, "a notification was delivered")
	case Retrying:
		log.WarnContext(ctx, "a notification was not delivered, and will be sent again", "error", cause)
	case GivenUp:
		log.ErrorContext(ctx, "a notification was not delivered, and will not be sent again", "error", cause)
	}
	if q.Attempted != nil {
		q.Attempted(q.webhook.Name, outcome)
	}
}
