package console_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

var reviewChecks = []check{
	reviewingThroughACanary, decliningAFirstRevision, readingARejection, readingHistory, findingFailures,
	undoingARelease,
}

func (s *site) agent() *client.Client {
	return s.clientFor("coding-agent", contracts.CanRead, contracts.CanDevelop, contracts.CanEvaluate)
}

// callLive waits until the call is listed, since replays and failure groups start from that list.
func (r *rig) callLive(id, tool, input string) {
	must(r.Client.Call(r.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(input)}))
	sandboxtest.Eventually(r, "the call is listed", func() bool {
		filter := contracts.CallFilter{Tool: tool, Released: true}
		listed := must(r.Client.Calls(r.Context(), filter, contracts.PageRequest{Limit: 1})).Items
		return len(listed) > 0 && listed[0].ID == id
	})
}

func reviewingThroughACanary(s *site) {
	qilbeetest.Ship(s, s.Client, "plural", fmt.Sprintf(plural, ""), `{"input": {"noun": "tool"}, "expected": "tools"}`)
	s.callLive("order-17", "plural", `{"noun": "epoch"}`)
	proposed := s.propose(s.agent(), "plural", fmt.Sprintf(plural, sibilants),
		`{"input": {"noun": "stomach"}, "expected": "stomaches"}`, "Invoices say boxs.")

	s.open(s.at("/tools/plural/compare"), `return noun + "es"`)
	if to := s.value("to"); to != proposed.Candidate.Short() {
		s.Errorf("Compare shows %s, not the revision that is waiting", to)
	}
	s.click("Overview")
	s.click("Read the decision", "proposed by coding-agent", "+2 −0 lines", "It reaches nothing new",
		"1 added, 1 won, 0 lost", "1 case added by coding-agent", `"stomaches"`, "Not replayed",
		"in the words of coding-agent\nInvoices say boxs.")
	s.click("Replay recent calls")
	s.waitFor("1 of 1 changed", `{"noun":"epoch"}`, `"epochs"`, `"epoches"`, "0 noisy", "0 skipped")
	s.screenshot("review")
	s.click("All cases", `"tools"`, `"stomaches"`)
	s.click("Added", `"stomaches"`)
	s.lacks(`"tools"`)
	s.click("Review of plural")

	s.tabTo("Try it as a canary")
	s.press("\r")
	s.fill("percent", "25")
	s.tabTo("accept_replay")
	s.press(" ")
	s.tabTo("Start the canary")
	s.load(chromedp.KeyEvent("\r"), "25% of new calls", "Canary "+proposed.Candidate.Short(), "Release 1")
	s.screenshot("health-canary")
	s.click("Stop", "The last canary", "stopped")
	s.click("Its review", "Its canary was ended")
	s.toggle("Try it as a canary")
	s.click("Start the canary", "10% of new calls")
	s.click("Promote", "plural is at release 2")
	s.click("Cases", "2 visible cases", `"stomaches"`)
}

func decliningAFirstRevision(s *site) {
	const (
		source = "from urllib.request import urlopen\n\n" +
			"def post(text: str) -> int:\n    return urlopen('http://desk.invalid/tickets', text.encode()).status\n"
		cases = `{"input": {"text": "hi"}, "expected": 201, "http": [{"response": {"status": 201, "text": "filed"},
			"request": {"method": "POST", "url": "http://desk.invalid/tickets", "text": "hi"}}]}`
	)
	ctx := s.Context()
	must(s.Client.SetSecret(ctx, "DESK_TOKEN", "a-value-that-stays-hidden"))
	must(s.Client.SetPolicy(ctx, "", contracts.PolicySpec{Rule: contracts.RuleSuite, SeparatePublisher: true}))
	push := contracts.PushRequest{
		Source:  source,
		Hosts:   []string{"desk.invalid:80"},
		Secrets: []string{"DESK_TOKEN"},
		Grant:   true,
		Files: contracts.DataFiles{
			"queues.csv": must(s.Client.Upload(ctx, "queues.csv", strings.NewReader("a,b\n"))).Content(),
		},
	}
	request := contracts.EvaluationRequest{Tool: "post", Push: &push, Cases: must(casefile.Parse([]byte(cases)))}
	e := must(s.Client.Decide(ctx, must(s.Client.Evaluate(ctx, "first", request)), nil))

	s.open(s.at("/decisions/first"), "1 host, 1 secret", "DESK_TOKEN sent only to desk.invalid:80", "of memory",
		`"type": "integer"`, "queues.csv", "cannot be replayed", "POST http://desk.invalid/tickets",
		"needs someone else to publish it")
	s.lacks("Publish", "a-value-that-stays-hidden")
	s.toggle("POST http://desk.invalid/tickets")
	s.sees("filed")
	s.screenshot("review-first")
	s.open(s.at("/tools/post/policy"), "the scope's policy", "Someone other than who pushed it", "DESK_TOKEN")
	s.screenshot("policy")

	s.signIn(s.keyFor("reviewer", contracts.CanRead, contracts.CanPublish))
	s.withoutScript()
	s.open(s.at("/decisions/first"), "makes it the first release")
	s.toggle("Decline it")
	s.typeIn("reason", " ")
	s.refused(http.StatusBadRequest).click("Decline", "reason is required")
	s.fill("reason", "Use the <b>staging</b> desk")
	s.click("Decline", "It was declined by reviewer", "Use the <b>staging</b> desk")
	s.lacks("Publish")
	if got := must(s.Client.Evaluation(ctx, e.ID, 0)).Disposition; got.Reason != "Use the <b>staging</b> desk" {
		s.Errorf("the proposer reads %+v", got)
	}
}

func readingARejection(s *site) {
	long := strings.Repeat("x", 2500)
	rejected := s.decide(s.Client, "echo", echo(0), strings.Join([]string{
		`{"input": {"x": {"body": "` + long + `a"}}, "expected": {"body": "` + long + `b"}}`,
		`{"input": {"x": "ab"}, "expected": "a` + "\u200b" + `b"}`,
		`{"input": {"x": {"n": 7}}, "matches": {"properties": {"n": {"maximum": 5}}}}`,
	}, "\n"))
	s.open(s.at("/tools/echo"))
	s.load(chromedp.Click(".lineage .box"), rejected.Decision.Reason, "/body, character 2501", `xxb"`, `xxa"`,
		"character 2\n", `"a\u200bb"`, "at /n: maximum")
	s.screenshot("review-rejected")
}

func readingHistory(s *site) {
	ctx := s.Context()
	first := qilbeetest.Ship(s, s.Client, "echo", echo(0), echoCase)
	second := qilbeetest.Ship(s, s.Client, "echo", echo(1), echoCase)
	const parent = "# /// script\n# [tool.qilbee]\n# calls = [\"echo\"]\n# ///\ndef parent(): return 1"
	qilbeetest.Ship(s, s.Client, "parent", parent, `{"input": {}, "expected": 1}`)
	stale := s.decide(s.Client, "echo", echo(2), "")
	reviewer := s.clientFor("reviewer", contracts.CanPublish)
	must(reviewer.Revoke(ctx, "echo", contracts.RevokeRequest{Artifact: string(second.Artifact), Reason: "it leaks"}))
	must(reviewer.Rollback(ctx, "echo", "back", contracts.RollbackRequest{}))

	s.open(s.at("/tools/parent"), "Release 1 is broken", "it leaks")
	if evaluate[bool](s, `document.querySelector("main > .heading .good") != null`) {
		s.Error("a broken tool is green")
	}
	s.open(s.at("/tools/echo/history"), "restores release 1", "was revoked: it leaks", "it leaks\treviewer", "stale")
	s.lacks("Roll back")
	s.screenshot("history-revoked")

	s.signIn(s.keyFor("auditor", contracts.CanAudit))
	for decision, says := range map[string]string{
		first.Decision: "became release 1", second.Decision: "It was revoked by reviewer", stale.ID: "cannot be published",
	} {
		s.open(s.at("/decisions/"+decision), says)
		s.lacks("waiting")
	}
}

func findingFailures(s *site) {
	ctx := s.Context()
	shipped := qilbeetest.Ship(
		s,
		s.Client,
		"slugify",
		splitting,
		`{"input": {"text": "A b"}, "expected": "a-b"}`+"\n"+`{"input": {"text": "unseen"}, "succeeds": true, "hidden": true}`,
	)
	s.callLive("article-7", "slugify", `{"text": "???"}`)
	sandboxtest.Eventually(s, "the failure is grouped", func() bool {
		return len(must(s.Client.Failures(ctx, "slugify", 0)).Groups) > 0
	})
	s.open(s.at("/tools/slugify/health"), "bug", "IndexError", "1 call", `{"text":"???"}`, "95th percentile")
	s.screenshot("health")
	s.click("article-7", "failed")
	s.open(s.at("/tools/slugify/cases"), "1 visible case", "1 hidden case")
	s.lacks("unseen")
	s.screenshot("cases")

	var newest contracts.Artifact
	for i := range 25 {
		push := contracts.PushRequest{
			Source:  fmt.Sprint(splitting, "# ", i),
			Lineage: contracts.Lineage{Parent: shipped.Artifact},
		}
		newest = must(s.Client.Push(ctx, "slugify", push))
	}
	s.open(s.at("/tools/slugify"), "21 older drafts")
	const inView = `(r => r.left >= 0 && r.right <= innerWidth && r.bottom <= innerHeight)(` +
		`document.querySelector('.lineage a[href$="%s"]').getBoundingClientRect())`
	if !evaluate[bool](s, fmt.Sprintf(inView, newest.Digest.Short())) {
		s.Error("the newest draft is not on the first screen")
	}
}

func undoingARelease(s *site) {
	ctx := s.Context()
	const one = `{"input": {}, "expected": 1}`
	qilbeetest.Ship(s, s.Client, "rate", "def rate(): return 1", one)
	worker := claim(s, "rewrite")
	worker.attempt("def rate(): return 2 - 1")
	d := worker.awaitEnd()

	qilbeetest.Ship(s, s.Client, "leaf", "def leaf(): return 1", one)
	composite := s.decide(
		s.Client,
		"rate",
		"# /// script\n# [tool.qilbee]\n# calls = ['leaf']\n# ///\ndef rate(): return 1",
		"",
	)
	s.open(s.at("/decisions/"+composite.ID), "New reach\n1 tool", "leaf release 1")
	s.lacks("Undo")
	s.click("Publish", "rate is at release 2")

	request := contracts.EvaluationRequest{Tool: "rate", Artifact: string(d.Candidate)}
	must(s.Client.Decide(ctx, must(s.Client.Evaluate(ctx, "late", request)), nil))
	const undo = "Undo release 2, which it was not made from"
	s.open(s.at("/decisions/late"), undo)
	// A key without read learns of it from the refusal.
	s.signIn(s.keyFor("reviewer", contracts.CanAudit, contracts.CanPublish))
	s.open(s.at("/decisions/late"))
	s.refused(http.StatusConflict).click("Publish", undo)
	s.toggle(undo)
	s.click("Publish", "This decision became release 3")
}
