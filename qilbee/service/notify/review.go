package notify

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// reviewAfter gives a ship the time to replay its candidate and publish it.
const reviewAfter = 2 * time.Minute

// StageReview is for the commit that decides an evaluation. An accepted revision
// is announced a little later, if it is still waiting then. Only the verdict is looked at (R6).
func StageReview(tx *storage.Tx, e contracts.Evaluation) {
	if e.Decision != nil && e.Decision.Verdict == contracts.VerdictAccepted && e.Move.Decision == "" {
		waiting := contracts.Notification{Namespace: e.Namespace, Tool: e.Tool, ID: e.ID}
		stageAfter(tx, reviewAfter, contracts.NotifyAwaitsReview, waiting)
	}
}

// isCurrent reports whether an event is still worth sending. Only a wait for review can stop being so.
func (s Service) isCurrent(ctx context.Context, event contracts.WebhookEvent) (bool, error) {
	if event.Type != contracts.NotifyAwaitsReview {
		return true, nil
	}
	waits, err := s.awaitsReview(ctx, event.Data)
	if storage.IsDamage(err) { // which keeps it from being published, too
		return false, nil
	}
	return waits, err
}

func (s Service) awaitsReview(ctx context.Context, n contracts.Notification) (bool, error) {
	catalog := toolstore.Catalog{Store: s.Gate.Store}
	e, err := evalstore.Evaluations.Find(ctx, s.Gate.Store, n.Namespace, n.ID)
	if err != nil {
		return false, err
	}
	row, err := catalog.Tool(ctx, n.Namespace, n.Tool)
	if err != nil {
		return false, err
	}
	tool := row.Value
	if release.Number(tool) != e.Value.BaselineRelease || (tool.Canary != nil && tool.Canary.Decision == n.ID) {
		return false, nil
	}
	if tool.Policy, err = catalog.Policy(ctx, nil, n.Namespace, tool); err != nil {
		return false, err
	}
	// No release has followed the baseline, so this reads no history, and any error is a refusal.
	_, refusal := release.Publish(tool, e.Value, catalog.History(ctx, n.Namespace, n.Tool), "", time.Time{})
	return refusal == nil, nil
}
