package publication

import (
	"cmp"
	"context"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

const budgets storage.Table[int] = "error_budget"

// budget holds the number of the last attempt since a renewal, in two ways. One
// goes with the baseline's artifact, so that a return to it gains nothing. The
// other lasts until the next publish, so that a rollback or a revocation does not.
type budget struct {
	ofBaseline, sincePublish storage.Row[int]
	// elsewhere is the most that the baseline's counterparts have had, so that a move gains nothing either.
	elsewhere int
}

func (s *Service) budget(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, baseline digest.Digest,
) (budget, error) {
	prefix := fmt.Sprintf("%s/%d/", tool.Name, tool.Renewals)
	ofBaseline, errBaseline := budgets.Get(ctx, s.store, in, prefix+"baseline/"+baseline.Hex())
	sincePublish, errPublish := budgets.Get(ctx, s.store, in, fmt.Sprintf("%srelease/%d", prefix, tool.Published))
	counterparts, err := s.catalog.Counterparts(ctx, in, tool.Name, baseline)
	b := budget{ofBaseline: ofBaseline, sincePublish: sincePublish}
	for _, counterpart := range counterparts {
		spent, errSpent := budgets.Get(ctx, s.store, in, prefix+"baseline/"+counterpart.Hex())
		b.elsewhere, err = max(b.elsewhere, spent.Value), cmp.Or(err, errSpent)
	}
	return b, cmp.Or(errBaseline, errPublish, err)
}

func (b budget) attempts() int { return max(b.ofBaseline.Value, b.sincePublish.Value, b.elsewhere) }

// spend returns the number of the new attempt.
func (b budget) spend(tx *storage.Tx) int {
	attempt := b.attempts() + 1
	b.ofBaseline.Value, b.sincePublish.Value = attempt, attempt
	b.ofBaseline.Put(tx)
	b.sincePublish.Put(tx)
	return attempt
}
