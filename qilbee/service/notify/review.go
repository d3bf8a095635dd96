package notify

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/storage"
)

// reviewAfter gives a ship the time to replay its candidate and publish it.
const reviewAfter = 2 * time.Minute

// StageReview is for the commit that decides an evaluation. An accepted revision
// is announced a little later, if it is still waiting then.
func StageReview(tx *storage.Tx, e contracts.Evaluation) {
	if release.NeedsApproval(e) {
		waiting := contracts.Notification{Namespace: e.Namespace, Tool: e.Tool, ID: e.ID}
		stageAfter(tx, reviewAfter, contracts.NotifyAwaitsReview, waiting)
	}
}

// isCurrent reports whether an event is still worth sending. Only a wait for review can stop being so.
func (s Service) isCurrent(ctx context.Context, event contracts.WebhookEvent) (bool, error) {
	if event.Type != contracts.NotifyAwaitsReview {
		return true, nil
	}
	return approval.Records{Store: s.Gate.Store}.Waits(ctx, event.Data.Namespace, event.Data.ID)
}
