package console_test

import (
	"net/http"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// A developer plays the worker of one development.
type developer struct {
	*site
	worker *client.Client
	id     string
	fence  int
}

func wishFor(tool, objective string) contracts.DevelopmentRequest {
	cases := []contracts.Case{{Input: []byte(`{}`), Expected: []byte(`1`)}}
	return contracts.DevelopmentRequest{Tool: tool, Objective: objective, Cases: cases}
}

func claim(s *site, id string) developer { return claimWish(s, id, wishFor("rate", "Give the rate.")) }

func claimWish(s *site, id string, wish contracts.DevelopmentRequest) developer {
	must(s.Client.Develop(s.Context(), id, wish))
	worker := s.clientFor("developer", contracts.CanReport)
	claimed := must(worker.Claim(s.Context(), client.NewID(), contracts.ClaimRequest{LeaseMS: 600_000}))
	return developer{s, worker, id, claimed.Fence}
}

func (d developer) report(report contracts.WorkerReport) {
	report.Fence, report.Revision = d.fence, must(d.worker.Development(d.Context(), d.id, 0, 0)).Revision
	must(d.worker.ReportWork(d.Context(), d.id, client.NewID(), report))
}

func (d developer) attempt(source string) {
	d.report(contracts.WorkerReport{Kind: contracts.ReportReserve, Model: "a-model", MaxTokens: new(int64(100))})
	d.report(contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: source, Tokens: new(int64(9))})
}

func (d developer) awaitEnd() (now contracts.Development) {
	for !now.State.Final() {
		now = must(d.worker.Development(d.Context(), d.id, now.Revision, time.Second))
	}
	return now
}

func followingAnAttemptThatRaisesOnImport(s *site) {
	long := strings.Repeat("nightly-import-", 3)
	worker := claim(s, long+"1-of-the-rates")
	worker.report(contracts.WorkerReport{Kind: contracts.ReportReserve, Model: "a-model", MaxTokens: new(int64(100))})
	s.open(s.at("/developments/"+worker.id+"?attempt=1"), "The model is still writing")
	s.toggle("Scope")
	evaluate[bool](s, `window.sameLoad = true`)

	source := "def a(): return {}['rate']\ndef b(): return a()\ndef c(): return b()\ndef d(): return c()\nRATE = d()\n" +
		"def rate(): return RATE\n"
	worker.report(contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: source, Tokens: new(int64(9))})
	s.waitFor("cannot be imported: KeyError: 'rate'", "def rate(): return RATE")
	worker.attempt("def rate(): return 1")
	s.waitFor("This page is up to date", "qilbee eval rate --artifact", "--scope "+s.scope)
	if !evaluate[bool](s, `window.sameLoad && document.querySelector(".scope").open`) {
		s.Error("the page was loaded again, or its menu closed")
	}
	s.toggle("Scope")
	s.screenshot("attempt")

	must(s.Client.Develop(s.Context(), long+"2-of-the-rates", wishFor("abacus", "Count.")))
	s.click("Development", "Evaluate the candidate", "Wait for a worker")
	if above, _, found := strings.Cut(s.text(), worker.id); !found || !strings.Contains(above, long+"2-of-the-rates") {
		s.Errorf("the newest is not first:\n%s", s.text())
	}
	s.screenshot("developments-next")
}

func freezingAnExecutor(s *site) {
	s.open(s.at("/executors"))
	s.waitUntil(`document.querySelector(".badge.good") != null`)
	s.frozen.Store(true)
	s.waitFor("unhealthy", "Down since", "it does not answer within")
	s.lacks("deadline")
	s.screenshot("executors-down")
}

func findingAnAuditEntry(s *site) {
	author, long := s.clientFor("author-"+client.NewID(), contracts.CanDevelop), strings.Repeat("invoices_", 4)
	for _, name := range []string{long + "east_daily", long + "west_daily"} {
		must(
			author.Push(
				s.Context(),
				name,
				contracts.PushRequest{Kind: contracts.KindProcedure, Source: "Look.", Description: "Look."},
			),
		)
	}
	s.open(s.at("/audit"))
	s.fill("in", s.scope)
	s.click("Filter", long+"east_daily", long+"west_daily")
	const cut = `[...document.querySelectorAll(".clip")].some(e => e.scrollWidth > e.clientWidth)`
	if evaluate[bool](s, cut) {
		s.Error("a long name is cut, and so may look like another")
	}
	s.screenshot("audit-filtered")
	s.fill("until", "2001-01-01")
	s.fill("action", "decline")
	s.click("Filter", "No entry matches", "Give an action whole")
	s.click("Clear", "key.create")
	s.tabTo("text")
	s.press("WEST_daily")
	s.click("Filter")
	s.lacks("east_daily", "key.create")
	s.click(long+"west_daily", "Look.")
}

func switchingAndMistypingAScope(s *site) {
	wish(s)
	s.lacks("holds nothing")
	s.toggle("Scope")
	s.typeIn("scope", "bilingg")
	s.click("Go", "The scope bilingg holds nothing", "Nothing has been asked for")
	s.click("Unknown calls", "The scope bilingg holds nothing")
	s.screenshot("empty-scope")

	grant := contracts.Grant{
		Subject:      "two",
		Scopes:       []string{"bilingg", s.scope},
		Capabilities: []contracts.Capability{contracts.CanRead},
	}
	s.signIn(must(s.Client.CreateKey(s.Context(), client.NewID(), grant)).Token)
	s.open("/scopes/bilingg/developments")
	s.toggle("Scope")
	s.click(s.scope, "Wake sooner.")
}

func refusalsAreInPlainWords(s *site) {
	s.refused(http.StatusNotFound).open(s.at("/developments/absent"), "There is no such thing here")
	s.lacks("Not Found")
	s.refused(http.StatusBadRequest).open(s.at("/audit?until=soon"), "Nothing was done: write the day as")
	s.lacks("Bad Request")
}
