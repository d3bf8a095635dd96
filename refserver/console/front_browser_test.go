package console_test

import (
	"html"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

var frontChecks = []check{findingWhatWaits, findingWhatIsWrong}

const (
	halving     = "def half(n: int):\n    \"\"\"Divide a budget between people.\"\"\"\n    return 10 // n\n"
	halvingCase = `{"input": {"n": 2}, "expected": 5}`
)

// rowSays checks the text of the element with an ID.
func (s *site) rowSays(id string, texts ...string) {
	s.Helper()
	said := evaluate[string](s, `document.getElementById("`+id+`")?.innerText ?? ""`)
	for _, text := range texts {
		if !strings.Contains(said, text) {
			s.Fatalf("#%s lacks %q:\n%s", id, text, s.text())
		}
	}
}

func findingWhatWaits(s *site) {
	s.open(s.at(""), "No revision awaits review")
	s.waitFor("def slugify") // a stall may have the executor down for a moment
	s.screenshot("front-empty")
	s.open(s.at("/tools"), "def slugify", `"expected": "hello-world"`, "--cases slugify.jsonl --scope "+s.scope)
	s.screenshot("tools-empty")

	s.open(s.at(""))
	agent := s.clientFor("agent", contracts.CanDevelop, contracts.CanEvaluate)
	invoice := s.decide(agent, "invoice", halving, halvingCase)
	s.waitFor("Revisions that await review", "Proposed by agent", "new tool")
	s.decide(agent, "wrong", halving, `{"input": {"n": 2}, "expected": 6}`)
	qilbeetest.Ship(s, s.Client, "slugify", halving, halvingCase)
	s.decide(agent, "slugify", halving+"# again\n", "")

	s.open(s.at("/tools"))
	s.rowSays("tool-invoice", "not released", "awaits review")
	s.rowSays("tool-wrong", "not released", "rejected")
	s.rowSays("tool-slugify", "Release 1", "revision to review")
	s.screenshot("tools-waiting")
	s.open(s.at("/tools?q=slug"))
	s.rowSays("tool-slugify", "Release 1")
	s.lacks("invoice")
	s.open(s.at("/tools?q=rain"), "No released tool matches", "revisions that await review")
	s.lacks("have one written")
	s.open(s.at("/tools?q=inv"))
	s.rowSays("tool-invoice", "awaits review")
	s.click("awaits review", invoice.Candidate.Short())

	must(s.Client.Decline(s.Context(), invoice.ID, "it rounds down"))
	s.open(s.at("/tools?q=invoice"))
	s.rowSays("tool-invoice", "declined")
	s.signIn(s.keyFor("auditor", contracts.CanAudit))
	s.open(s.at(""), "to replace release 1")
	s.lacks("invoice", "No tool is broken", "executor")
	s.click("Review", "slugify")
	s.signIn(s.keyFor("publisher", contracts.CanPublish))
	s.open(s.at(""), "qilbee publish slugify --decision", "Not checked, since you may not read them: broken tools")
	s.screenshot("front-publisher")
	s.signIn(s.keyFor("resolver", contracts.CanResolve))
	s.open(s.at(""), "in the lists that you may read", "may not read them: revisions that await review")
	s.lacks("Nothing needs attention")
}

func findingWhatIsWrong(s *site) {
	ctx := s.Context()
	leaf := qilbeetest.Ship(s, s.Client, "leaf", halving, halvingCase)
	const composite = "# /// script\n# [tool.qilbee]\n# calls = ['leaf']\n# ///\nfrom qilbee import call\n" +
		"def parent(n: int):\n    return call('leaf', {'n': n})\n"
	qilbeetest.Ship(s, s.Client, "parent", composite, halvingCase)
	s.open(s.at(""))
	s.waitFor("Nothing needs attention")
	must(
		s.Client.Revoke(
			ctx,
			"leaf",
			contracts.RevokeRequest{Artifact: string(leaf.Artifact), Reason: "<b id=planted>"},
		),
	)
	s.open(s.at("/tools"))
	s.rowSays("tool-parent", "broken", "calls a revision of leaf that was revoked")

	qilbeetest.Ship(s, s.Client, "share", halving, halvingCase)
	must(s.Client.Call(ctx, "by-zero", contracts.CallRequest{Tool: "share", Input: []byte(`{"n": 0}`)}))
	tried := contracts.PublishRequest{Decision: s.decide(s.Client, "share", halving+"# again\n", "").ID}
	must(
		s.Client.StartCanary(ctx, "share", client.NewID(), contracts.CanaryRequest{PublishRequest: tried, Percent: 10}),
	)
	s.propose(s.Client, "share", halving+"# once more\n", "", "A team may have no members.")
	s.open(s.at(""))
	s.waitFor("ZeroDivisionError", "calls a revision of leaf that was revoked", "has 10% of new calls")
	s.find(`//*[@id="failures"]//a[contains(@href, "/tools/share/health")]`)
	s.find(`//*[@id="canaries"]//a[contains(@href, "/tools/share/health")]`)

	s.leaveUnknown(s.Client, "lost", "share", `{"n": 1}`)
	s.waitFor("Open the call")
	s.frozen.Store(true)
	s.waitFor("Executors that are down")
	s.screenshot("front")
	s.frozen.Store(false)
	s.cut.Store(false)
	s.click("Open the tool", "leaf")
	sandboxtest.Eventually(s, "calls run again", func() bool {
		r, _ := s.Client.Call(ctx, client.NewID(), contracts.CallRequest{Tool: "share", Input: []byte(`{"n": 1}`)})
		return r.State == contracts.StateSucceeded
	})
}

func TestTheSampleOfAnEmptyScopeShips(t *testing.T) {
	t.Parallel()
	r, bin := start(t), t.TempDir()
	if output, err := exec.Command("go", "build", "-o", bin, "../../gateway/cmd/qilbee").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	v := signedIn(t, r.Server, r.Token)
	_, script, _ := strings.Cut(v.get("/scopes/shop/tools").html, `<pre class="code" tabindex="0">`)
	script, _, _ = strings.Cut(script, "</pre>")
	shell := exec.Command("sh", "-ec", html.UnescapeString(script))
	shell.Dir = t.TempDir()
	path := "PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH")
	shell.Env = []string{path, "HOME=" + shell.Dir, "QILBEE_URL=" + r.URL, "QILBEE_TOKEN=" + r.Token}
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	v.get("/scopes/shop/tools").expect(http.StatusOK, "slugify", "Release 1", "2 cases")
}
