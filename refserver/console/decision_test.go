package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/console"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestPublishShowsChangedAnswersAndAcceptsTheirReplay(t *testing.T) {
	r, v := startWithReleases(t, 1)
	r.callLive("c", "echo", `{"x": "<b>old"}`)
	const source = "def echo(x):\n    return 'new' if x == '<b>' + 'old' else x\n"
	path := scope + "/decisions/" + r.decide(r.Client, "echo", source, "").ID
	refused := v.post(path+"/publish", v.get(path).lacks("accept_replay").form())
	refused.expect(http.StatusConflict, "Accept the changed answers of replay 1", "New answer").lacks("<b>old")
	refused.expect(http.StatusConflict, "tick the box")
	v.get(path).expect(http.StatusOK, "1 input replayed: 1 changed")
	v.post(path+"/publish", refused.form("accept_replay", "2")).expect(http.StatusConflict)
	v.post(path+"/publish", refused.form("accept_replay", "1")).expect(http.StatusOK, "echo is at release 2")
}

func TestAReviewOfARepairSaysWhyAndShowsTheNewAnswers(t *testing.T) {
	r, v := startWithReleases(t, 0)
	ctx := t.Context()
	qilbeetest.Ship(t, r.Client, "slugify", splitting, helloCase)
	r.callLive("article-1", "slugify", `{"text": "???"}`)
	r.callLive("article-2", "slugify", `{"text": "!!!"}`)
	d := must(r.Client.Develop(ctx, "fix", contracts.DevelopmentRequest{Tool: "slugify", From: "article-1"}))
	claim := must(r.Client.Claim(ctx, "claim", contracts.ClaimRequest{LeaseMS: 600_000}))
	for _, report := range []contracts.WorkerReport{
		{Kind: contracts.ReportReserve, Model: "example-model", MaxTokens: new(int64(8000))},
		{Kind: contracts.ReportCandidate, Source: strings.Replace(splitting, "words[0]", `words[0] if words else "un" + "titled"`, 1)},
	} {
		report.Fence, report.Revision = claim.Fence, must(r.Client.Development(ctx, d.ID, 0, 0)).Revision
		d = must(r.Client.ReportWork(ctx, d.ID, client.NewID(), report))
	}
	for !d.State.Final() {
		d = must(r.Client.Development(ctx, d.ID, d.Revision, time.Second))
	}
	request := contracts.EvaluationRequest{Tool: "slugify", Artifact: string(d.Candidate)}
	e := must(r.Client.Decide(ctx, must(r.Client.Evaluate(ctx, "e", request)), nil))
	must(r.Client.Replay(ctx, e.ID))
	v.get(scope+"/decisions/e").expect(
		http.StatusOK, "It repairs the call article-1", "1 case added by", "New answers where the release fails",
		`{"text":"!!!"}`, `"untitled"`,
	)

	// An executor cannot be made to miss one input quickly, so the API's answer is replaced.
	api := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasSuffix(request.URL.Path, "/replay") {
			r.Platform.ServeHTTP(w, request)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(
			w,
			`{"number": 7, "outcome": "incomplete", "candidate": %q, "findings": {"unknown": 2}}`,
			e.Candidate,
		)
	})
	own := httptest.NewServer(console.New(console.Config{API: api, Store: r.Config.Store}))
	defer own.Close()
	signedIn(t, &qilbeetest.Server{URL: own.URL}, r.Token).get(scope+"/decisions/e").expect(
		http.StatusOK,
		"could not run the candidate on 2 inputs",
		"Accept replay 7, although it is incomplete",
		"Replay again",
	)
}

func TestCasesComeInPagesAndALossIsShownFirst(t *testing.T) {
	r, v := startWithReleases(t, 0)
	var cases strings.Builder
	for i := range 26 {
		fmt.Fprintf(&cases, "{\"input\": {\"x\": %d}, \"expected\": %[1]d}\n", i+100)
	}
	qilbeetest.Ship(t, r.Client, "echo", echo(0), cases.String())
	v.get(scope+"/tools/echo/cases").expect(http.StatusOK, "26 visible cases", "Case 25", "Next page").lacks("Case 26")
	v.get(scope+"/tools/echo/cases?cursor=25").expect(http.StatusOK, "Case 26").lacks("Case 25", "Next page")

	e := r.decide(r.Client, "echo", "def echo(x):\n    return x % 125\n", `{"input": {"x": 1}, "expected": 2}`)
	path := scope + "/decisions/" + e.ID
	v.get(path).expect(
		http.StatusOK,
		"1 added, 0 won, 1 lost",
		"Cases lost Case 26 failed",
		"Cases that did not pass Case 27 failed new",
	).lacks("/publish", "/replay", "Cases added")
	v.get(path+"/cases").expect(http.StatusOK, "Case 25", "Next page").lacks("Case 26")
	v.get(path+"/cases?kind=lost").expect(http.StatusOK, "Case 26").lacks("Case 25", "Case 27")
}

func TestAReplayOfAToolWithNoCallsSaysSo(t *testing.T) {
	r, v := startWithReleases(t, 1)
	path := scope + "/decisions/" + r.decide(r.Client, "echo", echo(1), "").ID
	v.post(path+"/replay", nil).expect(http.StatusOK, "There are no recent calls to replay")
	v.post(path+"/canary", v.get(path).form("percent", "51")).expect(http.StatusBadRequest, "from 1 to 50 percent")
}
