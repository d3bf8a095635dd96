package chaos_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
)

// settlement is what the list of calls and the usage totals must say of a call.
type settlement struct {
	tool  unique.Handle[string]
	state unique.Handle[contracts.State]
	usage
	// own is false for a call of an evaluation or a replay, which the run knows of only if it was dispatched.
	own bool
}

type usage struct{ calls, wallMS, cpuMS int64 }

func (u usage) plus(v usage) usage {
	return usage{u.calls + v.calls, u.wallMS + v.wallMS, u.cpuMS + v.cpuMS}
}

func own(caller string) bool { return caller != "_evaluator" }

// account keeps a receipt for the totals and the figures.
func (l *workload) account(r contracts.Receipt, as string) {
	name := strings.TrimSpace(r.Tool+" "+as) + ": " + string(r.State)
	if r.State == contracts.StateFailed && r.Error != nil {
		name += ", " + string(r.Error.Code)
	}
	l.ended.add(name, 1)
	if r.Canary != "" {
		l.done.add("calls that a canary of "+r.Tool+" served", 1)
	}
	if r.Tool != scriptedTool && l.tallies.of(r.ID).starts > 0 {
		l.done.add("runs in a sandbox, with those of children, evaluations and replays", 1)
	}
	s := settlement{unique.Make(r.Tool), unique.Make(r.State), usage{calls: 1}, own(r.Caller)}
	used := r.Usage
	if r.Late != nil {
		used = r.Late.Evidence.Usage
	}
	if used.WallMS != nil && used.CPUMS != nil {
		s.wallMS, s.cpuMS = *used.WallMS, *used.CPUMS
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled[r.ID] = s
}

func (l *workload) verifyTotalsAndRecords() {
	var group sync.WaitGroup
	l.spawn(&group, l.verifyRecords)
	l.spawn(&group, func() {
		l.verifyUsage()
		l.verifyList()
	})
	group.Wait()
	l.tallies.catchUp() // for any second effect since the receipts were read
}

// verifyUsage waits for as long as the totals, which a background job keeps, still change.
func (l *workload) verifyUsage() {
	want := map[string]usage{}
	for _, s := range l.settled {
		if s.own {
			want[s.tool.Value()] = want[s.tool.Value()].plus(s.usage)
		}
	}
	var last map[string]usage
	for changed := time.Now(); time.Since(changed) < stalled; time.Sleep(200 * time.Millisecond) {
		got := map[string]usage{}
		for _, t := range must(persist(l.world, func(ctx context.Context, via *client.Client) ([]contracts.UsageTotal, error) {
			return client.Collect(via.Usage(ctx))
		})) {
			if own(t.Caller) {
				got[t.Tool] = got[t.Tool].plus(usage{t.Calls, t.WallMS, t.CPUMS})
			}
		}
		if maps.Equal(got, want) {
			return
		}
		if !maps.Equal(got, last) {
			last, changed = got, time.Now()
			l.steps.Add(1)
		}
	}
	l.violation(lostWrite, "usage", "the totals are %+v, and the receipts add up to %+v", last, want)
}

// verifyList checks that the list of calls has each receipt once. The job that keeps it may be behind the totals.
func (l *workload) verifyList() {
	missing := l.unlisted()
	for changed := time.Now(); len(missing) > 0 && time.Since(changed) < stalled; time.Sleep(time.Second) {
		before := len(missing)
		if missing = l.unlisted(); len(missing) < before {
			changed = time.Now()
		}
	}
	for id := range missing {
		l.violation(lostWrite, id, "the list of calls lacks it")
	}
}

func (l *workload) unlisted() map[string]settlement {
	missing := maps.Clone(l.settled)
	for request := (contracts.PageRequest{Limit: 1000}); ; {
		page := must(
			persist(
				l.world,
				func(ctx context.Context, via *client.Client) (contracts.Page[contracts.CallSummary], error) {
					return via.Calls(ctx, contracts.CallFilter{}, request)
				},
			),
		)
		l.steps.Add(1)
		for _, listed := range page.Items {
			s, due := missing[listed.ID]
			if (due && (s.state.Value() != listed.State || s.tool.Value() != listed.Tool)) ||
				(!due && own(listed.Caller)) {
				l.violation(falseReceipt, listed.ID, "it is listed twice, or not as its receipt says: %+v", listed)
			}
			delete(missing, listed.ID)
		}
		request.Cursor = page.Next
		if page.Next == "" {
			maps.DeleteFunc(missing, func(_ string, s settlement) bool { return !s.own })
			return missing
		}
	}
}

// verifyRecords does as qilbeed check does.
func (l *workload) verifyRecords() {
	store := must(postgres.OpenCurrent(l.ctx, l.database.url))
	defer store.Close()
	summary := must(integrity.Check(l.ctx, countedWalker{store, l}, refserver.RecordKinds(), func(d integrity.Damage) {
		l.violation(lostWrite, fmt.Sprint(d.Kind, " ", d.ID), "the integrity check says: %s", d.Fault)
	}))
	l.done.add("records that the integrity check read", summary.Records)
}

// countedWalker shows that the check is making progress.
type countedWalker struct {
	*postgres.Store
	workload *workload
}

func (w countedWalker) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	records, err := w.Store.Walk(ctx, after)
	w.workload.steps.Add(int64(len(records)))
	return records, err
}
