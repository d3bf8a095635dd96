package callstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// TreeConditions returns the conditions that a composite's tree runs under, and
// the positions of the exchanges that have answered those of its calls that have ended.
func (c Calls) TreeConditions(
	ctx context.Context, v invocation.Invocation,
) (conditions contracts.Conditions, answered []int, err error) {
	if v.Conditions == "" {
		return conditions, nil, nil
	}
	id := cmp.Or(v.Request.Root, v.ID)
	conditions, unread := Conditions.Load(ctx, c.Store, v.Namespace, id, v.Conditions)
	// Read last, so that an erasure in between is not taken for damage.
	root, err := c.Find(ctx, v.Namespace, id)
	switch {
	case err != nil:
	case root.Value.Erased:
		err = invocation.ErrNotWanted
	case unread != nil:
		err = storage.ReportDamage(c.Store, unread)
	case len(conditions.HTTP) > 0:
		answered, err = c.answeredBelow(ctx, root.Value)
	}
	return conditions, answered, err
}

// answeredBelow has the form of a Playback's Answered: it is sorted, and holds a position at most twice.
func (c Calls) answeredBelow(ctx context.Context, root invocation.Invocation) (answered []int, _ error) {
	counts := map[int]int{}
	for queue := []invocation.Invocation{root}; len(queue) > 0; queue = queue[1:] {
		children, err := c.Children(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		queue = append(queue, children...)
		for _, position := range queue[0].Answered {
			counts[position]++
			if counts[position] <= 2 {
				answered = append(answered, position)
			}
		}
	}
	slices.Sort(answered)
	return answered, nil
}
