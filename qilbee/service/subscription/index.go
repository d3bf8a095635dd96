package subscription

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// entries are the index. One is due until it has a rank, so that the commits which write them share no counter.
	entries storage.Table[entry] = "subscription_entry"
	// counters has one row, whose version starts the next ranks. Writing it keeps them in the order of their commits.
	counters storage.Table[struct{}] = "subscription_counter"

	batch    = 200
	interval = 500 * time.Millisecond
)

// entry has one of Calls and Event.
type entry struct {
	Calls *span            `json:"calls,omitzero"`
	Event *contracts.Event `json:"event,omitzero"`
}

// span is a run of a scope's feed, with both its ends. Where calls are few, each has its own, so that is kept short.
type span struct {
	contracts.Namespace
	First string `json:"first"`
	// Last and Items are left out of a run of one.
	Last  string `json:"last,omitzero"`
	Items int    `json:"items,omitzero"`
}

func spanOf(in contracts.Namespace, items []feed.Item) *span {
	if len(items) == 1 {
		return &span{Namespace: in, First: items[0].Position}
	}
	return &span{in, items[0].Position, items[len(items)-1].Position, len(items)}
}

// StageRelease is for the commit that appends a release.
func StageRelease(tx *storage.Tx, in contracts.Namespace, release contracts.Release) {
	// Both may hold callers' data, and deleting a tenant does not reach the index.
	release.Replay, release.Fallback.Reason = nil, ""
	stageEvent(tx, contracts.Event{Kind: contracts.ToolReleased, Namespace: in, Release: &release})
}

// StageDecision is for the commit that decides an evaluation. It does nothing for one with no decision.
func StageDecision(tx *storage.Tx, e contracts.Evaluation) {
	if e.Decision == nil {
		return
	}
	summary := contracts.DecisionSummary{
		ID: e.ID, Tool: e.Tool, Candidate: e.Candidate, RequestedBy: e.RequestedBy,
		Verdict: e.Decision.Verdict, DecidedAt: e.Decision.DecidedAt,
	}
	stageEvent(tx, contracts.Event{Kind: contracts.EvaluationDecided, Namespace: e.Namespace, Decision: &summary})
}

// stageEvent does not name an event after its release's number, which a restore can free for another release.
func stageEvent(tx *storage.Tx, event contracts.Event) {
	event.ID = string(event.Kind) + "/" + storage.NewID()
	stage(tx, entry{Event: &event})
}

func stage(tx *storage.Tx, e entry) {
	row := entries.New(everywhere, storage.Rank(tx.Now), e)
	row.Due = tx.Now
	row.Put(tx)
}

// Index is the feed.Consumer that indexes settled calls, once there has been a subscriber. It runs none of a host's
// code. Every worker has it, so that one which lacks a subscriber, as during a deployment, loses none of its events.
func (s Service) Index(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	registered, err := cursors.Salvage(ctx, s.Store, storage.Query{Limit: 1})
	if len(registered) > 0 && len(items) > 0 {
		stage(tx, entry{Calls: spanOf(in, items)})
	}
	return err
}

// Run puts new entries in order until ctx ends. Subscribers get nothing unless some server does this.
func (s Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		more := false
		err := storage.Transact(ctx, s.Store, func(tx *storage.Tx) (err error) {
			more, err = s.rank(ctx, tx)
			return err
		})
		if err != nil && ctx.Err() == nil {
			s.Log.WarnContext(ctx, "order the subscribers' events", "error", err)
		}
		if err != nil || !more {
			wait.Sleep(ctx, interval)
		}
	}
}

// rank stages the ranks of a batch of entries, and reports whether there may be more.
func (s Service) rank(ctx context.Context, tx *storage.Tx) (more bool, err error) {
	due, err := entries.Due(ctx, s.Store, tx.Now, batch)
	if err != nil || len(due) == 0 {
		return false, err
	}
	counter, err := counters.SalvageOne(ctx, s.Store, everywhere, "")
	if err != nil {
		return false, err
	}
	counter.Put(tx)
	for i, row := range due {
		row.Rank, row.Due = rankOf(counter.Version, i), time.Time{}
		row.Put(tx)
	}
	return len(due) == batch, nil
}

func rankOf(commit int64, place int) string { return fmt.Sprintf("%016d.%03d", commit, place) }
