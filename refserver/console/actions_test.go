package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/console"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const echoCase = `{"input": {"x": 1}, "expected": 1}`

func echo(revision int) string { return fmt.Sprintf("def echo(x):\n    return x  # %d\n", revision) }

func startWithReleases(t *testing.T, releases int) (*rig, *visitor) {
	t.Parallel()
	r := start(t)
	for i := range releases {
		qilbeetest.Ship(t, r.Client, "echo", echo(i), echoCase)
	}
	return r, signedIn(t, r.Server, r.Token)
}

func (r *rig) expectRelease(number int) {
	r.Helper()
	if got := must(r.Client.Tool(r.Context(), "echo")).Release.Number; got != number {
		r.Errorf("echo is at release %d, want %d", got, number)
	}
}

func TestACallFormRunsOnceAndKeepsEveryDigit(t *testing.T) {
	r, v := startWithReleases(t, 1)
	page, before := v.get(scope+"/call?tool=echo").expect(http.StatusOK, "x as JSON"), r.dispatches.Load()
	refused := v.post(
		scope+"/call",
		page.form("input", `{"x": oops`),
	).expect(
		http.StatusUnprocessableEntity,
		`{"x": oops`,
	)
	if refused.form().Get("id") != page.form().Get("id") {
		t.Error("a refusal changed the form's ID")
	}

	form := page.form("input", "{\r\n\"x\": [9007199254740993, 3.0, \"a\\u202eb\"]}")
	for range 2 {
		v.post(
			scope+"/call",
			form,
		).expect(
			http.StatusOK,
			"succeeded",
			"9007199254740993, 3.0,",
			`a\u202eb`,
		).lacks(
			"\u202e",
		)
	}
	changed := v.post(
		scope+"/call",
		page.form("input", `{"x": 2}`),
	).expect(
		http.StatusConflict,
		"That form had already made a call",
	)
	if ran := r.dispatches.Load() - before; ran != 1 || changed.form().Get("id") == form.Get("id") {
		t.Errorf("it ran %d times, and the next form has the ID %s", ran, changed.form().Get("id"))
	}

	qilbeetest.Ship(t, r.Client, "echo", echo(1), echoCase)
	v.post(
		scope+"/call",
		changed.form("input", `{"x": 2}`),
	).expect(
		http.StatusConflict,
		"not the expected 1",
		"Call release 2",
	)
}

func TestARollbackDoesWhatWasConfirmedOnce(t *testing.T) {
	r, v := startWithReleases(t, 3)
	const path = scope + "/tools/echo/rollback"
	form, otherTab := v.get(path).expect(http.StatusOK, "Roll back to release 2?").form(), v.get(path+"?to=1").form()
	r.expectRelease(3)
	for range 2 {
		v.post(path, form).expect(http.StatusOK, "echo is at release 4, which restores release 2")
	}
	v.post(path, otherTab).expect(http.StatusConflict, "not the expected 3")
	v.post(path, url.Values{"id": {"blind"}}).expect(http.StatusBadRequest, "must name the release")
	r.expectRelease(4)
}

func TestPublishAsksAgainBeforeBreakingCallers(t *testing.T) {
	r, v := startWithReleases(t, 1)
	stale := scope + "/decisions/" + r.decide(r.Client, "echo", echo(1), "").ID
	path := scope + "/decisions/" + r.decide(r.Client, "echo", "def echo(x: int):\n    return x\n", "").ID
	refused := v.post(
		path+"/publish",
		v.get(path).expect(http.StatusOK, "It would break callers of release 1").form(),
	).expect(
		http.StatusConflict,
		"Publish although it breaks callers",
	)
	for range 2 {
		v.post(path+"/publish", refused.form("allow_breaking", "on")).expect(http.StatusOK, "echo is at release 2")
	}
	r.expectRelease(2)
	v.get(path).expect(http.StatusOK, "This decision became release 2").lacks("/publish")
	v.get(stale).expect(http.StatusOK, "It cannot be published now", "qilbee eval echo --artifact").lacks("/publish")
}

func TestRevokeNeedsAReason(t *testing.T) {
	r, v := startWithReleases(t, 1)
	const path = scope + "/tools/echo/revoke"
	page := v.get(
		path+"?revision="+must(r.Client.Tool(t.Context(), "echo")).Latest.Short(),
	).expect(
		http.StatusOK,
		"This is the current release",
		"Each composite that pins it will break",
	)
	v.post(path, page.form("reason", " ")).expect(http.StatusBadRequest, "a reason is required")
	v.post(path, page.form("reason", "it leaks")).expect(http.StatusOK, "was revoked", "it leaks")
	v.post(path, page.form("reason", "again")).expect(http.StatusOK, "it leaks")
	v.get(scope+"/tools/echo").expect(http.StatusOK, "it leaks").lacks("/call?")
}

func TestRevokeNamesTheToolsThatItBreaks(t *testing.T) {
	r, v := startWithReleases(t, 1)
	const source = "# /// script\n# [tool.qilbee]\n# calls = [\"echo\"]\n# ///\n" +
		"import qilbee\ndef parent(): return qilbee.call('echo', x=1)"
	qilbeetest.Ship(t, r.Client, "parent", source, `{"input": {}, "expected": 1}`)
	revision := must(r.Client.Tool(t.Context(), "echo")).Latest.Short()
	v.post(
		scope+"/tools/echo/revoke",
		url.Values{"revision": {revision}, "reason": {"it leaks"}},
	).expect(
		http.StatusOK,
		"These tools pin it",
		"parent",
	)
	r.callLive("orphan", "parent", `{}`)
	v.get(scope+"/calls/orphan").expect(http.StatusOK, "Release 1 is broken", "Give echo a usable").lacks("repair")
}

func TestAnUnknownCallIsQueuedUntilResolved(t *testing.T) {
	r, v := startWithReleases(t, 1)
	r.leaveUnknown(r.Client, "order:1", "echo", `{"x": 1}`)
	v.get(scope+"/unknown").expect(http.StatusOK, "order:1", "Resolve")
	v.post(scope+"/calls/order:1/resolve", nil).expect(http.StatusBadRequest, "a reason is required")
	v.post(
		scope+"/calls/order:1/resolve",
		url.Values{"reason": {"the machine is gone"}},
	).expect(
		http.StatusOK,
		"abandoned",
		"the machine is gone",
	)
	v.get(scope+"/unknown").expect(http.StatusOK, "No outcome is in doubt")
}

func TestWorkUnderWayRefreshesAndCanBeCancelled(t *testing.T) {
	r, v := startWithReleases(t, 0)
	qilbeetest.Ship(
		t, r.Client, "nap", "import time\ndef nap(seconds): time.sleep(seconds)",
		`{"input": {"seconds": 0}, "expected": null}`,
	)
	waiting := r.decide(r.Client, "nap", "import time\ndef nap(seconds): time.sleep(+seconds)", "")
	must(
		r.Client.Call(
			t.Context(), "long",
			contracts.CallRequest{Tool: "nap", Input: []byte(`{"seconds": 200}`), WaitMS: new(int64(0))},
		),
	)
	must(
		r.Client.Evaluate(
			t.Context(),
			"slow",
			contracts.EvaluationRequest{
				Tool:  "nap",
				Cases: []contracts.Case{{Input: []byte(`{"seconds": 200}`), Succeeds: true}},
			},
		),
	)
	must(r.Client.Develop(t.Context(), "wish", contracts.DevelopmentRequest{Tool: "nap", Objective: "Wake sooner."}))
	sandboxtest.Eventually(
		t, "the call is running",
		func() bool { return must(r.Client.Status(t.Context(), "long", 0)).State == contracts.StateRunning },
	)

	for path, says := range map[string]string{"/calls/long": "Cancel the call", "/decisions/slow": "of 2 cases done", "/developments/wish": "No worker has made an attempt"} {
		if !strings.Contains(v.get(scope+path).expect(http.StatusOK, says).html, `id="live"`) {
			t.Errorf("%s does not refresh", path)
		}
	}
	v.get(scope+"/tools/nap/history").expect(http.StatusOK, "running")
	r.expectQuietPages(
		"", "/calls/long", "/unknown", "/decisions/slow", "/decisions/"+waiting.ID, "/developments",
		"/developments/wish", "/tools/nap/health",
	)
	v.post(scope+"/developments/wish/cancel", nil).expect(http.StatusOK, "cancelled")
	v.post(scope+"/calls/long/cancel", nil).expect(http.StatusOK).lacks("Cancel the call")
	must(r.Client.CancelEvaluation(t.Context(), "slow"))
	v.get(scope+"/decisions/slow").expect(http.StatusOK, "cancelled by").lacks("Wins")
}

// expectQuietPages checks that no page which opens for a key, and so may refresh, has a refusal audited.
func (r *rig) expectQuietPages(paths ...string) {
	refusals := func() int {
		entries := must(client.Collect(r.Client.Audit(r.Context())))
		return len(slices.DeleteFunc(entries, func(e contracts.AuditEntry) bool { return e.Detail["refused"] == "" }))
	}
	me := must(r.Client.Me(r.Context()))
	for _, can := range me.Capabilities {
		// It has the subject that made the calls, so those are its own.
		grant := contracts.Grant{
			Subject:      me.Subject,
			Scopes:       []string{"default"},
			Capabilities: []contracts.Capability{can},
		}
		v := signedIn(r.T, r.Server, must(r.Client.CreateKey(r.Context(), client.NewID(), grant)).Token)
		before := refusals()
		for _, path := range paths {
			opened, after := v.get(scope+path).StatusCode == http.StatusOK, refusals()
			if opened && after > before {
				r.Errorf("with only %s, opening %q is audited as a refusal", can, path)
			}
			before = after
		}
	}
}

func TestOneRefusedReadLeavesTheRestOfThePage(t *testing.T) {
	r, _ := startWithReleases(t, 1)
	failing := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/activity") {
			problem.From(contracts.Unavailable.Errorf("the counts are away")).ServeHTTP(w, request)
			return
		}
		r.Platform.ServeHTTP(w, request)
	})
	own := httptest.NewServer(console.New(console.Config{API: failing, Store: r.Config.Store}))
	defer own.Close()
	v := signedIn(t, &qilbeetest.Server{URL: own.URL}, r.Token)
	v.get(scope+"/tools/echo").expect(http.StatusOK, "cannot be read: the counts are away", "Lineage", "published")
}

func TestAKeyIsShownAndAllowedOnlyWhatItHas(t *testing.T) {
	r, operator := startWithReleases(t, 2)
	holdout := must(
		r.Client.CreateHoldout(t.Context(), []contracts.Case{{Input: []byte(`{"x": 7}`), Expected: []byte(`7`)}}),
	)
	accepted := scope + "/decisions/" + r.decide(r.Client, "echo", echo(2), "").ID
	reader := signedIn(t, r.Server, r.key("reader", "default", contracts.CanRead))
	for _, path := range []string{"/tools", "/tools/echo", "/tools/echo/source", "/tools/echo/history", "/calls", "/unknown", "/developments", "/learning", accepted[len(scope):]} {
		reader.get(
			scope+path,
		).expect(
			http.StatusOK,
		).lacks(
			"/rollback",
			"/revoke",
			"/publish",
			"/call?",
			"/audit",
			"/executors",
			"cannot be read",
		)
	}

	must(r.Client.SetPolicy(
		t.Context(), "echo", contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: holdout.Digest},
	))
	paired := scope + "/decisions/" + r.decide(r.Client, "echo", echo(3), "").ID
	operator.get(paired).expect(http.StatusOK, "On the hidden holdout", "lower bound")
	reader.get(paired).expect(http.StatusOK, "only for a key with audit").lacks("On the hidden holdout", "lower bound")

	for capability, landing := range map[contracts.Capability]string{
		contracts.CanInvoke: "Its current release runs once", contracts.CanResolve: "Needs attention", contracts.CanDevelop: "Nothing has been asked for", contracts.CanSafety: "can open no section",
	} {
		signedIn(t, r.Server, r.key(string(capability), "default", capability)).get("/").expect(http.StatusOK, landing)
	}
	for _, entry := range must(client.Collect(r.Client.Audit(t.Context()))) {
		if entry.Detail["refused"] != "" {
			t.Errorf("looking around was audited as a refusal: %+v", entry)
		}
	}

	for _, path := range []string{scope + "/audit", scope + "/executors", scope + "/call?tool=echo", scope + "/tools/echo/rollback", "/scopes/other/tools"} {
		reader.get(path).expect(http.StatusForbidden)
	}
	for path, form := range map[string]url.Values{
		scope + "/tools/echo/rollback": operator.get(scope + "/tools/echo/rollback").form(),
		scope + "/tools/echo/revoke":   {"revision": {must(r.Client.Tool(t.Context(), "echo")).Latest.Short()}, "reason": {"x"}},
		scope + "/call":                {"id": {"a"}, "tool": {"echo"}, "input": {`{"x": 1}`}},
		accepted + "/publish":          {"tool": {"echo"}},
	} {
		reader.post(path, form).expect(http.StatusForbidden)
	}
	r.expectRelease(2)

	caller := signedIn(t, r.Server, r.key("caller", "default", contracts.CanInvoke))
	caller.post(
		scope+"/call",
		caller.get("/").form("tool", "echo", "input", `{"x": 41}`),
	).expect(
		http.StatusOK,
		"Output41",
	)
}
