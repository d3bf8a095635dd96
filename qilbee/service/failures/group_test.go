package failures_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

const flawed = `def run(n):
    if n == 2: return 4
    if n == 1: raise ValueError("one")
    return {}[n]
`

var in = contracts.Namespace{Tenant: "operator", Scope: "default"}

func ship(r *rig.Rig, tool, source string) { qilbeetest.Ship(r.T, r.Client, tool, source, rig.Two) }

func call(r *rig.Rig, id, tool, n string) {
	rig.Must(r.Client.Call(r.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(`{"n": ` + n + `}`)}))
}

// await returns the groups of a tool's current release, once they count so many calls.
func await(r *rig.Rig, tool string, calls int64) []contracts.FailureGroup {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		groups, total := rig.Must(r.Client.Failures(r.Context(), tool, 0)).Groups, int64(0)
		for _, g := range groups {
			total += g.Count
		}
		if total == calls {
			return groups
		}
		if total > calls || time.Now().After(deadline) {
			r.Fatalf("got %+v, want %d calls", groups, calls)
		}
	}
}

func failed(id string, release int, canary string) feed.Item {
	return feed.Item{Entry: feed.Entry{Call: &contracts.CallSummary{
		ID: id, Tool: "f", Release: &release, Canary: canary,
		State: contracts.StateFailed, Code: contracts.FailException, SettledAt: time.Now(),
	}}}
}

// consume hands items to the consumer as the feed does, and returns what AfterBugs was given.
func consume(r *rig.Rig, items ...feed.Item) (bugs []contracts.FailureGroup) {
	service := failures.Service{
		Gate: access.Gate{Store: r.Config.Store},
		AfterBugs: func(_ context.Context, _ *storage.Tx, _ contracts.Namespace, added []contracts.FailureGroup) error {
			bugs = append(bugs, added...)
			return nil
		},
	}
	for batch := range slices.Chunk(items, 200) {
		rig.Must(0, storage.Transact(r.Context(), r.Config.Store, func(tx *storage.Tx) error {
			return service.Group(r.Context(), tx, in, batch)
		}))
	}
	return bugs
}

// expectNotified wants one notification of a group, and none of any other.
func expectNotified(r *rig.Rig, id string) {
	r.Helper()
	told := slices.DeleteFunc(stored(r, "notification"), func(record storage.Record) bool {
		return !strings.Contains(string(record.Value), string(contracts.NotifyFailureGroup))
	})
	if len(told) != 1 || !strings.Contains(string(told[0].Value), id) {
		r.Errorf("there are %d notifications, want one of %s", len(told), id)
	}
}

func stored(r *rig.Rig, kind string) []storage.Record {
	query := storage.Query{Kind: kind, Tenant: in.Tenant, Scope: in.Scope, Limit: 1000}
	return rig.Must(r.Config.Store.Scan(r.Context(), query))
}

func TestLiveFailuresAreGrouped(t *testing.T) {
	r := rig.Start(t)
	ship(r, "f", flawed)
	ship(r, "parent", rig.Calling("f"))
	r.Decide(
		rig.Proposal(flawed+"# a candidate's failures are not a release's\n", rig.Three),
		contracts.VerdictRejected,
	)
	for i := range 12 {
		call(r, fmt.Sprint("raised-", i), "f", "1")
	}
	for i := range 9 {
		call(r, fmt.Sprint("bug-", i), "f", fmt.Sprintf(`"planted-%d"`, i))
	}
	call(r, "repeat", "f", `"planted-5"`)
	call(r, "fine", "f", "2")
	call(r, "above", "parent", "7")

	groups := await(r, "f", 23)
	if len(groups) != 2 {
		t.Fatalf("got %+v", groups)
	}
	bug, raised := groups[0], groups[1]
	if bug.Kind != contracts.FailureBug || bug.Count != 11 || bug.Place != "f.py:4 in run" ||
		bug.Message != "KeyError: 7" || !bug.FirstAt.Before(bug.LastAt) ||
		strings.Join(bug.Samples[1:], " ") != "repeat bug-8 bug-7 bug-6 bug-4 bug-3 bug-2" {
		t.Errorf("the bug is %+v", bug)
	}
	if raised.Kind != contracts.FailureRaised || !slices.Equal(raised.Samples, []string{"raised-11"}) {
		t.Errorf("the raise is %+v", raised)
	}
	above := await(r, "parent", 1)[0]
	newest := rig.Must(client.Collect(r.Client.FailureGroups(t.Context())))
	if len(newest) != 3 || newest[0].ID != above.ID || newest[2].ID != raised.ID ||
		above.Kind != contracts.FailureChild {
		t.Errorf("the newest are %+v", newest)
	}
	expectNotified(r, bug.ID)
	for _, record := range stored(r, "failure_group") {
		if strings.Contains(string(record.Value), "planted") {
			t.Errorf("a group holds an input: %s", record.Value)
		}
	}
	rig.Must(
		integrity.Check(t.Context(), r.Config.Store.(storage.Walker), failures.RecordKinds(), func(d integrity.Damage) {
			if d.Kind == "failure_group" {
				t.Errorf("%+v", d)
			}
		}),
	)

	// Only bugs start an automatic repair.
	rig.Must(r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: string(bug.Artifact), Reason: "bad"}))
	call(r, "orphan", "parent", "2")
	for _, g := range await(r, "parent", 2) {
		if g.Kind != contracts.FailureChild {
			t.Errorf("with its child revoked, the parent has %+v", g)
		}
	}

	ship(r, "f", "#\n"+flawed)
	await(r, "f", 0)
	if earlier := rig.Must(r.Client.Failures(t.Context(), "f", 1)); len(earlier.Groups) != 2 {
		t.Errorf("release 1 has %+v", earlier)
	}
	r.ExpectRefusal(contracts.NotFound)(r.Client.Failures(t.Context(), "f", 3))
	r.ExpectRefusal(contracts.NotFound)(r.Client.FailureGroup(t.Context(), "parent", bug.ID))
	r.ExpectRefusal(contracts.Forbidden)(r.KeyWith(contracts.CanInvoke).FailureGroup(t.Context(), "f", bug.ID))
}

func TestErasedCallsStillCount(t *testing.T) {
	r := rig.Start(t)
	ship(r, "f", flawed)
	call(r, "older", "f", `"kept"`)
	call(r, "newer", "f", `"planted"`)
	id := await(r, "f", 2)[0].ID
	rig.Must(
		r.Client.Erase(t.Context(), in.Tenant, "e", contracts.ErasureRequest{Scope: in.Scope, Invocation: "newer"}),
	)
	for !rig.Must(r.Client.Status(t.Context(), "newer", 0)).PayloadErased {
		time.Sleep(20 * time.Millisecond)
	}
	g := rig.Must(r.Client.FailureGroup(t.Context(), "f", id))
	if g.Count != 2 || g.Message != "KeyError: 'kept'" || !slices.Equal(g.Samples, []string{"older"}) {
		t.Errorf("got %+v", g)
	}

	// One that is erased or damaged before the feed reaches it is no known bug, and holds nothing up.
	r.Damage("result", "older", "{")
	if bugs := consume(r, failed("newer", 1, ""), failed("older", 1, ""), feed.Item{}); len(bugs) > 0 {
		t.Errorf("got the bugs %+v", bugs)
	}
	if g := await(r, "f", 4)[1]; g.Kind != contracts.FailureUnknown || g.Count != 2 || len(g.Samples) > 0 {
		t.Errorf("got %+v", g)
	}
}

func TestTenThousandIdenticalFailuresMakeOneGroup(t *testing.T) {
	r := rig.Start(t)
	ship(r, "f", flawed)
	call(r, "first", "f", "7")
	await(r, "f", 1)
	bugs := consume(r, slices.Repeat([]feed.Item{failed("first", 1, "")}, 9_999)...)
	if groups := await(r, "f", 10_000); len(groups) != 1 || len(bugs) != 50 || bugs[49].Count != 10_000 {
		t.Errorf("got %+v, and %d bugs", groups, len(bugs))
	}
	expectNotified(r, bugs[0].ID)

	if bugs := consume(r, failed("first", 1, "c1")); len(bugs) > 0 {
		t.Errorf("a canary's bugs would start a repair: %+v", bugs)
	}
	if groups := await(r, "f", 10_001); len(groups) != 2 || groups[1].Canary != "c1" {
		t.Errorf("got %+v", groups)
	}

	r.Damage("failure_group", "f/"+bugs[0].ID, "{")
	if again := consume(r, failed("first", 1, "")); len(again) != 1 || again[0].Count != 1 {
		t.Errorf("a damaged group starts again as %+v", again)
	}
}

func TestAReleaseHasOnlySoManyGroups(t *testing.T) {
	r := rig.Start(t)
	source := "def run(n):\n    if n == 2: return 4\n    if n == 0: return 1 / n\n"
	for n := 100; n < 153; n++ {
		source += fmt.Sprintf("    if n == %d: raise ValueError\n", n)
	}
	ship(r, "f", source)
	for n := 100; n < 153; n++ {
		call(r, fmt.Sprint("call-", n), "f", fmt.Sprint(n))
	}
	call(r, "known", "f", "100")
	call(r, "bug", "f", "0")
	groups := await(r, "f", 55)
	if len(groups) != 52 || groups[0].Place == "" || !groups[1].Overflow || groups[1].Count != 3 ||
		groups[2].Count != 2 {
		t.Errorf("got %d groups: %+v", len(groups), groups)
	}
}
