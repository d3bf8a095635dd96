package notify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// announced has, under a call's ID, when a notification named or counted that call.
	announced storage.Table[time.Time] = "notified_call"

	sweepInterval = 30 * time.Second
	sweepLimit    = 10_000
	// unknownAfter outlasts an executor's restart, and the moments for which a healthy call is unknown.
	unknownAfter = time.Minute
	// forgetAfter is longer than a sweep, since with more than sweepLimit open calls, a sweep misses some.
	forgetAfter = 10 * time.Minute
	// namedPerSweep is how many calls of a scope get a notification each. The rest are only counted.
	namedPerSweep  = 5
	marksPerCommit = 200
)

// sweeper finds the calls that stay unknown. A call's record does not say
// since when it has been, so the sweeper watches. After a restart, it starts again.
type sweeper struct {
	Service
	watched map[storage.Key]sighting
}

type sighting struct {
	first, last time.Time
	announced   bool
}

func newSweeper(s Service) *sweeper { return &sweeper{s, map[storage.Key]sighting{}} }

func (s *sweeper) run(ctx context.Context) {
	for wait.Sleep(ctx, sweepInterval) {
		s.report(ctx, "look for calls that stay unknown", s.sweep(ctx))
	}
}

func (s *sweeper) sweep(ctx context.Context) error {
	now, err := storage.Now(ctx, s.Gate.Store)
	if err != nil {
		return err
	}
	open, err := callstore.Invocations.Due(ctx, s.Gate.Store, now.Add(time.Hour), sweepLimit)
	if err != nil {
		return err
	}
	maps.DeleteFunc(s.watched, func(_ storage.Key, seen sighting) bool { return now.Sub(seen.last) > forgetAfter })
	found := map[contracts.Namespace][]invocation.Invocation{}
	for _, call := range open {
		isNews, err := s.watch(ctx, call, now)
		if err != nil {
			return err
		}
		if isNews {
			found[call.Value.Namespace] = append(found[call.Value.Namespace], call.Value)
		}
	}
	for _, calls := range found {
		s.report(ctx, "announce the calls that stay unknown", s.announce(ctx, calls))
	}
	return nil
}

// watch notes an open call, and reports whether it is now to be announced.
func (s *sweeper) watch(ctx context.Context, call callstore.Row, now time.Time) (bool, error) {
	v := call.Value
	// A composite that has ended is unknown only for a child, which is the call to resolve.
	if v.State != contracts.StateUnknown || v.Ended || v.Request.Rules().Hidden {
		delete(s.watched, call.Key)
		return false, nil
	}
	seen := s.watched[call.Key]
	seen.first, seen.last = cmp.Or(seen.first, now), now
	ripe := now.Sub(seen.first) >= unknownAfter
	if ripe && !seen.announced {
		mark, err := announced.SalvageOne(ctx, s.Gate.Store, v.Namespace, v.ID)
		if err != nil {
			return false, err
		}
		seen.announced = mark.Exists()
	}
	s.watched[call.Key] = seen
	return ripe && !seen.announced, nil
}

// announce names the oldest of a scope's calls, and marks them all. Of two workers, only one can write a mark.
func (s *sweeper) announce(ctx context.Context, calls []invocation.Invocation) error {
	slices.SortFunc(calls, func(a, b invocation.Invocation) int {
		return cmp.Or(a.ReservedAt.Compare(b.ReservedAt), cmp.Compare(a.ID, b.ID))
	})
	named := calls[:min(len(calls), namedPerSweep)]
	for batch := range slices.Chunk(calls, marksPerCommit) {
		tx, err := storage.Begin(ctx, s.Gate.Store)
		if err != nil {
			return err
		}
		for i, v := range named {
			n := contracts.Notification{Namespace: v.Namespace, Tool: v.Request.Tool, ID: v.ID}
			if i == len(named)-1 {
				n.More = len(calls) - len(named)
			}
			Stage(tx, contracts.NotifyCallUnknown, n)
		}
		for _, v := range batch {
			announced.New(v.Namespace, v.ID, tx.Now).Put(tx)
		}
		if err := tx.Commit(ctx, s.Gate.Store); err != nil {
			return err
		}
		named = nil
	}
	return nil
}
