package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
)

// desk is a service that counts the tickets that it is sent.
type desk struct {
	*rig
	host    string
	tickets atomic.Int64
}

func newDesk(t *testing.T) *desk {
	d := &desk{rig: newRig(t)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		d.tickets.Add(1)
		fmt.Fprint(w, "real")
	}))
	t.Cleanup(server.Close)
	d.host = server.Listener.Addr().String()
	return d
}

// opening is a revision of the tool open, with a comment that sets it apart.
func (d *desk) opening(comment, cases string) contracts.EvaluationRequest {
	const source = "import urllib.request # %s\ndef run(title):\n" +
		"    return urllib.request.urlopen('http://%s/tickets', title.encode()).read().decode()\n"
	push := contracts.PushRequest{Source: fmt.Sprintf(source, comment, d.host), Hosts: []string{d.host}, Grant: true}
	return contracts.EvaluationRequest{Tool: "open", Push: &push, Cases: must(casefile.Parse([]byte(cases)))}
}

// parent is a revision of a tool that calls open some times.
func (d *desk) parent(times int, cases string) contracts.EvaluationRequest {
	const source = "# /// script\n# [tool.qilbee]\n# calls = ['open']\n# ///\nfrom qilbee import call\n" +
		"def run(title): return [call('open', title=title) for _ in range(%d)]\n"
	push := contracts.PushRequest{Source: fmt.Sprintf(source, times), Grant: true, GrantCalls: true}
	return contracts.EvaluationRequest{Tool: "parent", Push: &push, Cases: must(casefile.Parse([]byte(cases)))}
}

// played is a case in which a ticket is posted once for each of the replies.
func (d *desk) played(title, expected string, replies ...string) string {
	const exchange = `{"request": {"method": "POST", "url": "http://%s/tickets", "text": %q}, ` +
		`"response": {"status": 201, "text": %q}}`
	exchanges := make([]string, len(replies))
	for i, reply := range replies {
		exchanges[i] = fmt.Sprintf(exchange, d.host, title, reply)
	}
	const line = `{"input": {"title": %q}, "expected": %s, "http": [%s]}` + "\n"
	return fmt.Sprintf(line, title, expected, strings.Join(exchanges, ","))
}

func live(title string) string {
	return fmt.Sprintf(`{"input": {"title": %q}, "expected": "real"}`+"\n", title)
}

// decide also has the decision recomputed from its export.
func (d *desk) decide(request contracts.EvaluationRequest, want contracts.Verdict) contracts.Evaluation {
	d.Helper()
	e := must(d.Client.Decide(d.Context(), must(d.Client.Evaluate(d.Context(), client.NewID(), request)), nil))
	export := must(d.Client.Export(d.Context(), e.ID))
	if err := decision.Verify(export); err != nil || e.Decision.Verdict != want {
		d.Fatalf("the decision is %+v (%v) on %+v, want %s", e.Decision, err, export.Results, want)
	}
	return e
}

func (d *desk) release(request contracts.EvaluationRequest) contracts.Evaluation {
	d.Helper()
	e := d.decide(request, contracts.VerdictAccepted)
	must(d.Client.Publish(d.Context(), e.Tool, contracts.PublishRequest{Decision: e.ID}))
	return e
}

func (d *desk) firstCase(e contracts.Evaluation) contracts.CaseReport {
	return must(client.Collect(d.Client.Cases(d.Context(), e.ID, false)))[0]
}

func (d *desk) expectTickets(want int64) {
	d.Helper()
	if got := d.tickets.Load(); got != want {
		d.Errorf("the desk has had %d tickets, want %d", got, want)
	}
}

func (d *desk) expectIntact() {
	d.Helper()
	must(
		integrity.Check(
			d.Context(),
			d.store.Store.(storage.Walker),
			refserver.RecordKinds(),
			func(found integrity.Damage) {
				d.Errorf("qilbeed check finds %+v", found)
			},
		),
	)
}

func TestATreeIsPlayedBackFromItsRootsExchangesUntilTheyAreErased(t *testing.T) {
	d := newDesk(t)
	d.release(d.opening("", d.played("a", `"7"`, "7")))
	twice := d.played("toner", `["first-reply", "second-reply"]`, "first-reply", "second-reply")
	for times, want := range map[int]string{1: "only 1 of the 2", 3: "unexpected request POST"} {
		note := d.firstCase(d.decide(d.parent(times, twice), contracts.VerdictRejected)).Candidate.Note
		if !strings.Contains(note, want) {
			t.Errorf("with %d children the note is %q, want %q", times, note, want)
		}
	}
	run := d.firstCase(d.release(d.parent(2, twice))).Candidate
	d.expectTickets(0)
	d.expectIntact()

	d.erase(oneCall(run.Invocation))
	if ids := d.holding("second-reply", "conditions", "suite", "result", "invocation"); len(ids) > 0 {
		t.Errorf("%q still hold the exchanges", ids)
	}
	d.expectIntact()
}

func TestALiveEvaluationChangesNoPolicyAndNeverRunsItsBaseline(t *testing.T) {
	d := newDesk(t)
	first := d.opening("", live("a"))
	note := d.firstCase(d.decide(first, contracts.VerdictRejected)).Candidate.Note
	if !strings.Contains(note, "--record") {
		t.Errorf("the note is %q", note)
	}
	d.expectTickets(0)

	first.LiveEval = true
	author, _ := d.keyFor("author", contracts.CanDevelop, contracts.CanEvaluate)
	_, err := author.Evaluate(t.Context(), client.NewID(), first)
	d.expectRefusal(err, contracts.Forbidden, "evaluation.live_eval")
	d.release(first)
	d.expectTickets(1)
	if policy := must(d.Client.Policy(t.Context(), "open")); policy.LiveEval {
		t.Errorf("the policy is %+v", policy)
	}

	must(d.Client.SetPolicy(t.Context(), "open", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}))
	wrong := `{"input": {"title": "c"}, "expected": "wrong"}` + "\n"
	d.decide(d.opening("second", live("b")+wrong+d.played("d", `"7"`, "7")), contracts.VerdictRejected)
	d.expectTickets(1 + 3)
	d.expectIntact()
}

func TestHiddenCasesNeedLeaveOnlyToBeLive(t *testing.T) {
	d := newDesk(t)
	must(d.Client.SetPolicy(t.Context(), "open", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}))
	request := d.opening("", d.played("a", `"7"`, "7")+live("b"))
	request.Cases[0].Hidden, request.Cases[1].Hidden = true, true
	_, err := d.Client.Evaluate(t.Context(), client.NewID(), request)
	d.expectRefusal(err, contracts.ReferenceMismatch, "hidden cases")
	request.Cases = request.Cases[:1]
	d.release(request)
	d.expectTickets(0)
}

// holdout is of cases that have no http, and that the tool open passes only if it reaches the desk.
func (d *desk) holdout() digest.Digest {
	var cases strings.Builder
	for i := range 40 {
		cases.WriteString(live(fmt.Sprint("hidden ", i)))
	}
	return must(d.Client.CreateHoldout(d.Context(), must(casefile.Parse([]byte(cases.String()))))).Digest
}

func TestAReleaseIsNeverJudgedOnCasesThatDenyItTheNetwork(t *testing.T) {
	d := newDesk(t)
	d.release(d.opening("", d.played("a", `"7"`, "7")))
	holdout := d.holdout()

	// It would fail every case as a baseline, so that a constant would beat it.
	must(d.Client.SetPolicy(t.Context(), "open", contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: holdout}))
	_, err := d.Client.Evaluate(t.Context(), client.NewID(), contracts.EvaluationRequest{
		Tool: "open", ReplaceCases: true, Cases: must(casefile.Parse([]byte(live("a")))),
		Push: &contracts.PushRequest{Source: "def run(title): return 'real'\n", NoInherit: true},
	})
	d.expectRefusal(err, contracts.NotGranted, "without recorded exchanges")

	// And a review would revoke it.
	review := contracts.ReviewPolicy{Suite: holdout, EveryMS: 3_600_000}
	_, err = d.Client.SetPolicy(t.Context(), "open", contracts.PolicySpec{Rule: contracts.RuleSuite, Review: review})
	d.expectRefusal(err, contracts.NotGranted, "without recorded exchanges")
	d.expectTickets(0)
}

func TestDryRunsReviewsAndMovesArePlayedBack(t *testing.T) {
	d := newDesk(t)
	d.release(d.opening("", d.played("a", `"7"`, "7")))
	dry := must(d.Client.DryRun(t.Context(), client.NewID(), d.opening("next", d.played("b", `"8"`, "8")), nil))
	if dry.Outcome != contracts.DryRunPassed || len(dry.Refusals) > 0 {
		t.Errorf("the dry run is %+v", dry)
	}

	spec := must(client.Collect(d.Client.Profiles(t.Context())))[0].Spec
	spec.TimeZone, spec.Limits.WallMS = "Asia/Tokyo", 300_000
	must(d.Client.CreateProfile(t.Context(), "tokyo", contracts.ProfileRequest{Spec: spec}))
	replacements := []contracts.Replacement{{From: "patient", To: "tokyo"}}
	move := must(d.Client.Move(t.Context(), client.NewID(), contracts.MoveRequest{Profiles: replacements}))
	if move = must(d.Client.MoveStatus(t.Context(), move.ID, long)); move.Moved != 2 {
		t.Errorf("the move gave %+v", must(client.Collect(d.Client.MoveOutcomes(t.Context(), move.ID))))
	}

	suite := must(d.Client.CreateHoldout(t.Context(), must(casefile.Parse([]byte(d.played("c", `"9"`, "9"))))))
	review := contracts.ReviewPolicy{Suite: suite.Digest, EveryMS: 3_600_000}
	must(d.Client.SetPolicy(t.Context(), "open", contracts.PolicySpec{Rule: contracts.RuleSuite, Review: review}))
	var reviews []contracts.Review
	sandboxtest.Eventually(t, "it is reviewed", func() bool {
		reviews = must(client.Collect(d.Client.Reviews(t.Context(), "open")))
		return len(reviews) > 0
	})
	if reviews[0].Verdict != contracts.VerdictAccepted {
		t.Errorf("the review is %+v", reviews[0])
	}
	d.expectTickets(0)
}

func TestARecordingIsOneAuditedCallWithOneTimeForItsTree(t *testing.T) {
	d := newDesk(t)
	d.release(d.opening("", d.played("a", `"7"`, "7")))
	draft := must(d.Client.Push(t.Context(), "parent", *d.parent(1, live("a")).Push))
	request := contracts.CallRequest{Tool: "parent", Input: []byte(`{"title": "b"}`), Draft: draft.Digest, Record: true}
	d.call("r", request)
	d.call("r", request)
	d.expectLine("r", contracts.StateSucceeded, contracts.StateSucceeded)
	d.expectTickets(1)
	calls := d.line("r")
	root, child := calls[0], calls[1].Recording
	if child == nil || len(child.HTTP) != 1 || child.Now.Unix() != root.ReservedAt.Unix() {
		t.Errorf("the child of a call at %v recorded %+v", root.ReservedAt, child)
	}
	entries := slices.DeleteFunc(must(client.Collect(d.Client.Audit(t.Context()))), func(e contracts.AuditEntry) bool {
		return e.Action != "call.record"
	})
	if len(entries) != 1 || entries[0].Detail["call"] != "r" {
		t.Errorf("the audit log has %+v", entries)
	}
	request.Record = false
	_, err := d.Client.Call(t.Context(), "r", request)
	d.expectRefusal(err, contracts.IdempotencyConflict, "record")
	d.expectIntact()
}
