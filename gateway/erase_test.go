package gateway_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

var everything = contracts.ErasureRequest{Everything: true}

func oneCall(id string) contracts.ErasureRequest {
	return contracts.ErasureRequest{Scope: "default", Invocation: id}
}

func (r *rig) erase(request contracts.ErasureRequest) contracts.Erasure {
	r.Helper()
	return r.awaitErasure(
		must(r.Client.Erase(r.Context(), "operator", client.NewID(), request)), contracts.Erasure.Ended,
	)
}

func (r *rig) awaitErasure(e contracts.Erasure, reached func(contracts.Erasure) bool) contracts.Erasure {
	r.Helper()
	sandboxtest.Eventually(r, "the erasure gets there", func() bool {
		e = must(r.Client.Erasure(r.Context(), e.Tenant, e.ID, 0))
		return reached(e)
	})
	return e
}

// holding returns the IDs of the records of some kinds that hold a value.
func (r *rig) holding(value string, kinds ...string) (ids []string) {
	for _, kind := range kinds {
		for _, record := range must(r.store.Scan(r.Context(), storage.Query{Kind: kind, Tenant: "operator", Scope: "default", Limit: 1000})) {
			if bytes.Contains(record.Value, []byte(value)) {
				ids = append(ids, record.ID)
			}
		}
	}
	return contracts.Union(ids)
}

func (r *rig) expectGone(value string) {
	r.Helper()
	if ids := r.holding(
		value, "invocation", "input", "result", "suite", "attached_cases", "development", "development_brief",
		"development_attempt",
	); len(ids) > 0 {
		r.Errorf("%q still hold %s", ids, value)
	}
}

// watchedStore lets a test act just before a commit, or fail it.
type watchedStore struct {
	storage.Store
	before atomic.Pointer[func(storage.Change) error]
}

func (s *watchedStore) Commit(ctx context.Context, change storage.Change) error {
	if before := s.before.Load(); before != nil {
		if err := (*before)(change); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, change)
}

func watchedRig(t *testing.T) (*rig, *watchedStore) {
	t.Parallel()
	db := must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	store := &watchedStore{Store: db}
	return rigOn(t, store), store
}

func writes(change storage.Change, kind string) (n int) {
	for _, record := range change.Writes {
		if record.Kind == kind {
			n++
		}
	}
	return n
}

func TestAnErasedCallKeepsItsReceiptAndItsID(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		request := running(`print("planted"); value = "planted"`, long)
		before := r.call("a", request)
		first := r.erase(oneCall("a"))
		r.expectGone("planted")
		before.Result, before.PayloadErased = contracts.Result{Output: []byte("null")}, true
		if diff := cmp.Diff(before, r.call("a", request)); diff != "" || first.Calls != 1 || !first.Complete() {
			r.Errorf("after %+v, the replay differs:\n%s", first, diff)
		}
		_, err := r.Client.Call(r.Context(), "a", echoing(`1`))
		r.expectRefusal(err, contracts.IdempotencyConflict, "")
		r.expectDispatches("a", 1)

		if diff := cmp.Diff(first, must(r.Client.Erase(r.Context(), "operator", first.ID, oneCall("a")))); diff != "" {
			r.Errorf("a repeat of the erasure differs:\n%s", diff)
		}
		_, err = r.Client.Erase(r.Context(), "operator", first.ID, everything)
		r.expectRefusal(err, contracts.IdempotencyConflict, "")
		for _, vague := range []contracts.ErasureRequest{{}, {Scope: "default"}, {Invocation: "a"}, {Scope: "default", Everything: true}} {
			_, err = r.Client.Erase(r.Context(), "operator", "vague", vague)
			r.expectRefusal(err, contracts.InvalidRequest, "give either")
		}
	})
}

func TestErasureLeavesOpenCallsAndNamesAnAbsentExecutor(t *testing.T) {
	r := newRig(t)
	r.intercept(hangUp, "unacknowledged", "acknowledge")
	r.call("done", echoing(`"planted"`))
	marker := r.hold("open")
	_, err := r.Client.Erase(r.Context(), "operator", "e", oneCall("open"))
	r.expectRefusal(err, contracts.StillOpen, "cancel or resolve")
	_, err = r.Client.Resolve(r.Context(), "open", "impatient")
	r.expectRefusal(err, contracts.StillOpen, "cancel it")

	e := r.erase(everything)
	if e.Complete() || !slices.Equal(e.Open, []string{"default/open"}) ||
		!slices.Equal(e.Unreached, []string{r.status("done", 0).Executor}) {
		t.Errorf("the erasure is %+v", e)
	}
	r.expectGone("planted")
	marker.Lower()
	if r.status("open", long).PayloadErased {
		t.Error("a call was erased while it was open")
	}
	r.intercept(nil, "unacknowledged", "acknowledge")
	if e = r.erase(everything); !e.Complete() || e.Calls != 1 {
		t.Errorf("the second erasure is %+v", e)
	}
}

func TestALateResultOfAnErasedCallIsNotStored(t *testing.T) {
	r := newRig(t)
	deliver := r.waylay()
	r.intercept(hangUp, "status")
	r.call("a", running(`value = "plan" + "ted"`, 0))
	r.awaitReason("a", "no complete answer")
	r.expectState(r.receipt(r.Client.Resolve(r.Context(), "a", "lost")), contracts.StateAbandoned)
	r.erase(oneCall("a"))
	deliver()
	sandboxtest.Eventually(
		t, "the executor keeps a result that cannot be fetched",
		func() bool { return len(r.erase(oneCall("a")).Unreached) > 0 },
	)
	r.intercept(nil, "status")
	if e, late := r.erase(oneCall("a")), r.status("a", 0).Late; !e.Complete() || late == nil ||
		late.Evidence.Outcome != contracts.OutcomeSucceeded {
		t.Errorf("after %+v, the late report is %+v", e, late)
	}
	r.expectGone("planted")
}

func TestATenantIsErasedInBatchesThatSurviveFailures(t *testing.T) {
	r, store := watchedRig(t)
	const calls = 70
	for i := range calls {
		r.call(fmt.Sprint("call-", i), echoing(`"planted"`))
	}
	var batches, largest atomic.Int64
	store.before.Store(new(func(change storage.Change) error {
		if n := int64(writes(change, "input")); change.Scrub && n > 0 {
			if largest.Store(max(largest.Load(), n)); batches.Add(1) == 2 {
				return storage.ErrConflict
			}
		}
		return nil
	}))
	// One more ran the tool's case.
	if e := r.erase(everything); e.Calls != calls+1 || !e.Complete() || largest.Load() >= calls {
		t.Errorf("with batches of up to %d calls, the erasure is %+v", largest.Load(), e)
	}
	r.expectGone("planted")
}

func TestErasureOutlastsWorkThatHasTheCase(t *testing.T) {
	r := newRig(t)
	const input = `{"value":"planted"}`
	r.call("a", echoing(`"planted"`))
	marker := sandboxtest.NewMarker()
	held := contracts.Case{Input: running(marker.Raise()+".wait()", 0).Input, Succeeds: true}
	// The hidden case is in memory, and has no call until the visible one ends.
	cases := []contracts.Case{held, {Input: []byte(input), Succeeds: true, Hidden: true}}
	must(r.Client.Evaluate(r.Context(), "slow", contracts.EvaluationRequest{
		Tool:  "other",
		Push:  &contracts.PushRequest{Source: script, Function: "script"},
		Cases: cases,
	}))
	sandboxtest.Eventually(t, "the evaluation is running", marker.Raised)
	must(
		r.Client.Develop(
			r.Context(), "fix",
			contracts.DevelopmentRequest{Tool: "script", From: "a", Objective: "not planted", Expected: []byte(`1`)},
		),
	)
	claim := must(r.Client.Claim(r.Context(), "claim", contracts.ClaimRequest{}))
	must(
		r.Client.Develop(
			r.Context(), "waiting", contracts.DevelopmentRequest{Tool: "script", From: "a", Expected: []byte(`1`)},
		),
	)

	e := must(r.Client.Erase(r.Context(), "operator", "e", oneCall("a")))
	r.awaitErasure(e, func(e contracts.Erasure) bool { return e.WaitingFor == "evaluation slow" })
	marker.Lower()
	if e = r.awaitErasure(e, contracts.Erasure.Ended); e.Calls != 1 || !e.Complete() {
		t.Errorf("the erasure, which must not count hidden calls, is %+v", e)
	}
	r.expectGone("planted")

	_, err := r.Client.ReportWork(
		r.Context(), "fix", "r",
		contracts.WorkerReport{Kind: contracts.ReportProgress, Fence: claim.Fence, Message: "planted"},
	)
	r.expectRefusal(err, contracts.LeaseLost, "cancelled")
	if next := must(r.Client.Claim(r.Context(), "next", contracts.ClaimRequest{})); next.Development != nil {
		t.Errorf("a worker was given %+v", next.Development)
	}
}

func TestErasureStopsTheTestsOfACandidate(t *testing.T) {
	r := newRig(t)
	marker := sandboxtest.NewMarker()
	slow := contracts.Case{Input: running(marker.Raise()+".wait() # planted", 0).Input, Succeeds: true}
	must(r.Client.Develop(
		r.Context(), "d",
		contracts.DevelopmentRequest{Tool: "script", Objective: "planted", Cases: []contracts.Case{slow}},
	))
	claim := must(r.Client.Claim(r.Context(), "claim", contracts.ClaimRequest{}))
	d := *claim.Development
	for _, report := range []contracts.WorkerReport{{Kind: contracts.ReportReserve}, {Kind: contracts.ReportCandidate, Source: script + "# again"}} {
		report.Fence, report.Revision = claim.Fence, d.Revision
		d = must(r.Client.ReportWork(r.Context(), "d", string(report.Kind), report))
	}
	sandboxtest.Eventually(t, "the candidate is running", marker.Raised)
	if e := r.erase(everything); !e.Complete() || marker.Raised() {
		t.Errorf("the erasure is %+v, and the candidate may still be running", e)
	}
	r.expectGone("planted")
}

func TestNoCopyLandsAfterAnErasure(t *testing.T) {
	r, store := watchedRig(t)
	overtake := func(kind, call string) {
		store.before.Store(new(func(change storage.Change) error {
			if writes(change, kind) > 0 {
				store.before.Store(nil)
				r.erase(oneCall(call))
			}
			return nil
		}))
	}
	r.call("a", echoing(`"planted"`))
	overtake("development_brief", "a")
	_, err := r.Client.Develop(
		r.Context(), "fix", contracts.DevelopmentRequest{Tool: "script", From: "a", Expected: []byte(`1`)},
	)
	r.expectRefusal(err, contracts.InvalidRequest, "was erased")

	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {"value": "planted"}, "succeeds": true}`)
	r.call("b", echoing(`"planted"`))
	overtake("suite", "b")
	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {"value": 2}, "expected": 2}`)
	r.expectGone("planted")

	// Here the copy wins, and lands where the sweep has already read.
	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {"value": "planted"}, "succeeds": true}`)
	r.call("c", echoing(`"planted"`))
	store.before.Store(new(func(change storage.Change) error {
		if writes(change, "redaction") > 0 {
			store.before.Store(nil)
			must(r.Client.Develop(
				r.Context(), "copy", contracts.DevelopmentRequest{Tool: "script", Objective: "anything"},
			))
		}
		return nil
	}))
	r.erase(oneCall("c"))
	r.expectGone("planted")
}

func TestChildrenThatARestoreCutOffAreErased(t *testing.T) {
	r := newRig(t)
	r.shipParent("parent", "script")
	for _, id := range []string{"forgetful", "lost"} {
		r.call(id, parentRunning("parent", `call("script", {"value": "plan" + "ted-`+id+`"})`, long))
	}
	r.damage("invocation", `"requests":[{}]`, `"requests":[]`)
	r.damage("invocation", `"parent":"lost"`, `"parent":"gone"`)
	r.erase(oneCall("forgetful"))
	r.expectGone("planted-forgetful")
	// It is not even found under a parent's ID.
	r.damage("invocation", `"composite":true`, `"composite":false`)
	r.erase(everything)
	r.expectGone("planted-lost")
}

func TestDamageStopsNoErasure(t *testing.T) {
	r := newRig(t)
	r.shipParent("parent", "script")
	// The evaluation of the unrelated tool has a note, for which its suite is read.
	qilbeetest.Ship(t, r.Client, "other", script+"run = script", `{"input": {"value": "bystander"}, "succeeds": true}`)
	picky := contracts.PushRequest{Source: "def run(value: int): pass"}
	must(r.Client.Decide(
		t.Context(),
		must(r.Client.Evaluate(t.Context(), "noted", contracts.EvaluationRequest{Tool: "other", Push: &picky})), nil,
	))
	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {"value": "planted"}, "succeeds": true}`)
	must(r.Client.Develop(t.Context(), "d", contracts.DevelopmentRequest{Tool: "other", Objective: "secret"}))
	r.call("a", echoing(`"planted"`))
	r.call("b", echoing(`"secret"`))
	r.call("tree", parentRunning("parent", `call("script", {"value": "sec" + "ret"})`, long))

	r.damage("suite", "bystander", "changed")
	if e := r.erase(oneCall("a")); e.Complete() || !e.Damaged {
		t.Errorf("the erasure is %+v", e)
	}
	r.expectGone("planted")

	r.damage("suite", `{"cases":[`, `{"cases":[0,`)
	r.damage("development_brief", `"cases":[`, `"cases":[0,`)
	r.damage("result", `"logs":""`, `"logs":0`)
	r.damage("invocation", `"id":"tree"`, `"id":0`)
	// An erasure that cannot be read is due before any other.
	broken := storage.Record{
		Key:   storage.Key{Kind: "erasure", Tenant: "operator", ID: "broken"},
		Value: []byte(`0`),
		Due:   time.Unix(1, 0),
	}
	must(0, r.store.Commit(t.Context(), storage.Change{Writes: []storage.Record{broken}}))
	if e := r.erase(everything); !e.Damaged {
		t.Errorf("the erasure is %+v", e)
	}
	r.expectGone("secret")
}

func TestDamageStopsNoRetention(t *testing.T) {
	r := newRig(t)
	r.call("damaged", echoing(`1`))
	r.call("later", echoing(`2`))
	r.damage("invocation", `"id":"damaged"`, `"id":0`)
	r.store.skew.Store(int64(2 * time.Hour))
	must(r.Client.SetRetention(t.Context(), "operator", contracts.Retention{KeepMS: time.Hour.Milliseconds()}))
	sandboxtest.Eventually(t, "the later call is erased", func() bool { return r.status("later", 0).PayloadErased })
	if !slices.ContainsFunc(
		must(client.Collect(r.Client.Audit(t.Context()))),
		func(e contracts.AuditEntry) bool { return e.Detail["damaged"] == "true" },
	) {
		t.Error("the audit log does not say that something was left")
	}
}

func TestErasingACallWithNoArguments(t *testing.T) {
	r := newRig(t)
	const source = "def run(n=0): return 'concealed' if n == 0 else n"
	qilbeetest.Ship(
		t, r.Client, "bare", source,
		`{"input": {"n": 1}, "expected": 1} {"input": {}, "succeeds": true, "hidden": true}`,
	)
	r.call("a", contracts.CallRequest{Tool: "bare", Input: []byte(`{}`)})
	must(
		r.Client.Develop(
			t.Context(), "fix", contracts.DevelopmentRequest{Tool: "bare", From: "a", Expected: []byte(`"planted"`)},
		),
	)
	claim := must(r.Client.Claim(t.Context(), "claim", contracts.ClaimRequest{}))
	d := *claim.Development
	for _, report := range []contracts.WorkerReport{{Kind: contracts.ReportReserve}, {Kind: contracts.ReportCandidate, Tokens: new(int64(1)), Source: "def run(n=0): return n or 'plan' + 'ted'"}} {
		report.Fence, report.Revision = claim.Fence, d.Revision
		d = must(r.Client.ReportWork(t.Context(), "fix", string(report.Kind), report))
	}
	sandboxtest.Eventually(
		t, "the repair has its case", func() bool { return len(r.holding("planted", "attached_cases")) > 0 },
	)

	r.erase(oneCall("a"))
	r.expectGone("planted")
	if left := r.holding("concealed", "result"); len(left) != 1 || !strings.HasPrefix(left[0], "_eval:") {
		t.Errorf("the results left are %q, want that of the hidden case", left)
	}
}

func TestWhoMayErase(t *testing.T) {
	r := newRig(t)
	acme := r.Connect(t, must(r.Client.CreateTenant(t.Context(), "acme")).Token, "")
	qilbeetest.Ship(t, acme, "script", script, `{"input": {}, "expected": null}`)
	must(acme.Call(t.Context(), "theirs", echoing(`1`)))
	r.call("ours", echoing(`1`))

	confined, _ := r.keyFor("confined", contracts.CanTenantAdmin)
	for _, tenant := range []string{"operator", "acme"} {
		_, err := confined.Erase(t.Context(), tenant, "e", everything)
		r.expectRefusal(err, contracts.Forbidden, "all scopes")
	}
	_, err := acme.Erase(t.Context(), "operator", "e", oneCall("ours"))
	r.expectRefusal(err, contracts.Forbidden, "operator's tenant")
	_, err = r.Client.Erase(t.Context(), "acne", "e", everything)
	r.expectRefusal(err, contracts.NotFound, "no tenant")

	r.awaitErasure(must(r.Client.Erase(t.Context(), "acme", "e", everything)), contracts.Erasure.Ended)
	if !must(acme.Status(t.Context(), "theirs", 0)).PayloadErased || r.status("ours", 0).PayloadErased {
		t.Error("the erasure did not keep to its tenant")
	}
	for c, actor := range map[*client.Client]string{acme: "operator/admin", r.Client: "admin"} {
		if !slices.ContainsFunc(must(client.Collect(c.Audit(t.Context()))), func(e contracts.AuditEntry) bool {
			return e.Action == "erasure.start" && e.Actor == actor && e.Detail["tenant"] == "acme"
		}) {
			t.Errorf("no audit entry names %s", actor)
		}
	}
	if e := must(confined.Erase(t.Context(), "operator", "own", oneCall("ours"))); !must(
		confined.Erasure(t.Context(), "operator", e.ID, long),
	).Complete() {
		t.Error("an administrator of a scope could not erase a call in it")
	}
}

func TestRetention(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.shipParent("parent", "script")
		qilbeetest.Ship(r, r.Client, "script", script, `{"input": {"value": "old"}, "expected": "old"}`)
		r.call("plain", echoing(`"old"`))
		r.call("tree", parentRunning("parent", `call("script", {"value": "old"})`, long))
		// Its first child settles, and it does not.
		marker := sandboxtest.NewMarker()
		r.call(
			"open",
			parentRunning(
				"parent", `call("script", {"value": "old"}); import os, sys, time; `+marker.Raise()+".wait()", 0,
			),
		)
		sandboxtest.Eventually(r, "the parent is running", marker.Raised)
		kinds := func() (ids []string) {
			for _, id := range r.holding("old", "input", "result") {
				ids = append(ids, strings.Split(id, ":")[0])
			}
			return ids
		}
		if got := must(r.Client.Retention(r.Context(), "operator")); got.KeepMS != 0 {
			r.Errorf("retention starts as %+v", got)
		}
		_, err := r.Client.SetRetention(r.Context(), "operator", contracts.Retention{KeepMS: 1})
		r.expectRefusal(err, contracts.InvalidRequest, "1 minute")

		r.store.skew.Store(int64(2 * time.Hour))
		r.call("young", echoing(`"young"`))
		must(r.Client.SetRetention(r.Context(), "operator", contracts.Retention{KeepMS: time.Hour.Milliseconds()}))
		sandboxtest.Eventually(r, "the old calls are erased", func() bool { return r.status("tree", 0).PayloadErased })
		if got := kinds(); !slices.Equal(got, []string{"_child", "_eval", "_eval", "open"}) ||
			r.status("young", 0).PayloadErased {
			r.Errorf("retention left %q, or took the young call", got)
		}

		marker.Lower()
		r.status("open", long)
		r.store.skew.Store(int64(4 * time.Hour))
		sandboxtest.Eventually(r, "the rest are erased", func() bool { return r.status("open", 0).PayloadErased })
		if got := kinds(); !slices.Equal(got, []string{"_eval", "_eval"}) || !r.status("young", 0).PayloadErased {
			r.Errorf("retention left %q, or the young call", got)
		}
	})
}
