package console_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

var callChecks = []check{callingAnInvoice, fillingEachControl, followingACall, findingAFailure}

const callFileLimit = 64 << 10

// shipLimited releases a tool that has little room for files.
func (s *site) shipLimited(tool, source, cases string, hosts ...string) {
	s.Helper()
	profiles := must(client.Collect(s.Client.Profiles(s.Context())))
	spec := profiles[slices.IndexFunc(profiles, func(p contracts.Profile) bool { return p.Default })].Spec
	spec.Limits.FileBytes, spec.Hosts = callFileLimit, hosts
	profile := s.scope + "-" + tool
	must(s.Client.CreateProfile(s.Context(), profile, contracts.ProfileRequest{Spec: spec}))
	request := contracts.EvaluationRequest{
		Tool: tool, Cases: must(casefile.Parse([]byte(cases))),
		Push: &contracts.PushRequest{Source: source, Profile: profile, Grant: true},
	}
	e := must(s.Client.Decide(s.Context(), must(s.Client.Evaluate(s.Context(), client.NewID(), request)), nil))
	must(s.Client.Publish(s.Context(), tool, contracts.PublishRequest{Decision: e.ID}))
}

// edit presses one of the buttons that change a call's form.
func (s *site) edit(request string, texts ...string) {
	s.Helper()
	s.load(chromedp.Click(s.find(fmt.Sprintf(`//button[@value=%q]`, request))), texts...)
}

func (s *site) holds(name, want string) {
	s.Helper()
	if got := s.value(name); got != want {
		s.Errorf("the field %s holds %q, want %q", name, got, want)
	}
}

func (s *site) problemOf(field, want string) {
	s.Helper()
	got := evaluate[string](s, fmt.Sprintf(`document.getElementById(%q).innerText`, "problem:"+field))
	if !strings.Contains(got, want) {
		s.Errorf("beside %s is %q, want %q", field, got, want)
	}
}

// settle waits for a call to end, and opens its page.
func (s *site) settle(id string, texts ...string) {
	s.Helper()
	must(s.Client.Status(s.Context(), id, 3*time.Minute))
	s.open(s.at("/calls/"+id), texts...)
}

func (s *site) callNow(id, tool, input string, wait time.Duration) {
	request := contracts.CallRequest{Tool: tool, Input: []byte(input), WaitMS: new(wait.Milliseconds())}
	must(s.Client.Call(s.Context(), id, request))
}

func callingAnInvoice(s *site) {
	const example = "../../docs/examples/invoice/invoice"
	s.shipLimited(
		"invoice",
		string(must(os.ReadFile(example+".py"))),
		string(must(os.ReadFile(example+".cases.jsonl"))),
	)
	s.open(s.at("/call?tool=invoice"), "Case 2")
	s.click("Case 1", "Chosen: items.csv")
	s.holds("input/customer/name", "Acme")
	s.holds("input/tax_rate", "0.2")
	id := s.value("id")

	s.chooseFile("file:input/items", "march.csv", []byte("quantity,price\n2,1.10\n"))
	s.edit("json input/issued", "Chosen: march.csv")
	s.fill("json:input/issued", `"31/01/2026"`)
	s.refused(http.StatusUnprocessableEntity).click("Call release 1", "Chosen: march.csv")
	s.problemOf("input/issued", "YYYY-MM-DD")
	s.holds("json:input/issued", `"31/01/2026"`)
	s.holds("id", id)
	s.screenshot("call-mistake")
	if _, err := s.Client.Status(s.Context(), id, 0); !contracts.IsAny(err, contracts.NotFound) {
		s.Fatalf("after a mistake, the form's ID gives %v", err)
	}
	s.fill("json:input/issued", `"2026-01-31"`)
	s.click("Call release 1", id)
	s.back("Call release 1") // to a page that answered a POST
	s.holds("id", id)
	s.settle(id, `"total": "2.64"`, "march.csv")

	// Whether the browser kept the page or fetches it again, with script or without, Back finds the same call.
	for _, withScript := range []bool{true, false} {
		if !withScript {
			s.withoutScript()
		}
		s.open(s.at("/call?tool=invoice&example=2"))
		id := s.value("id")
		s.click("Call release 1", id)
		s.goBack()
		s.waitUntil(`location.pathname.endsWith("/call") && document.readyState == "complete"`)
		if !withScript { // which makes sure of one page that was fetched again
			s.load(chromedp.Reload(), "This form has already made a call")
		}
		s.click("Call release 1", id)
	}
}

const orderSource = `from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal
@dataclass
class Line:
    sku: str
    count: int = 1
def order(serial: int, price: Decimal, gift: bool, size: Literal["S", "M", 3], at: datetime, lines: list[Line],
          coupon: str | None, papers: list[Path] = [], seal: bytes = b""):
    """Places an order.

    Args:
        serial: As printed on the box.
    """
    said = f"{serial} {price} {gift} {size!r} {at.isoformat()} {[line.sku for line in lines]} {coupon}"
    return {"said": said, "papers": [p.read_bytes() for p in papers]}
`

func fillingEachControl(s *site) {
	s.shipLimited("order", orderSource, `{"succeeds": true, "input": {"serial": 1, "price": 1, "gift": false, `+
		`"size": "S", "at": "2026-01-31T09:30:00Z", "lines": [], "coupon": null}}`)
	s.open(s.at("/call?tool=order"), "As printed on the box.")
	id := s.value("id")
	s.fill("input/serial", "123456789012345678901234567890")
	s.fill("input/price", "1,10")
	s.toggle("gift")
	s.fill("input/size", "3")
	s.fill("input/at", "2026-01-31T09:30")
	s.fill("zone:input/at", "Europe/Paris")
	s.toggle("null")
	for i, sku := range []string{"dropped", "kept"} {
		s.edit("add input/lines")
		s.press(sku) // the new item has the focus
		s.holds(fmt.Sprintf("input/lines/%d/sku", i), sku)
	}
	s.edit("remove input/lines/0")

	var picture bytes.Buffer
	must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 120, 80))))
	const page = `<html><script>pwned=1</script>`
	papers := []struct{ name, content string }{
		{"box.png", picture.String()},
		{"page.html", page},
		{"logo.svg", `<svg xmlns="http://www.w3.org/2000/svg" onload="pwned=1"/>`},
		{"page.png", page + " "},
	}
	for i, paper := range papers {
		s.edit("add input/papers")
		s.chooseFile(fmt.Sprint("file:input/papers/", i), paper.name, []byte(paper.content))
	}
	s.chooseFile("file:input/seal", "large.bin", make([]byte, callFileLimit+1))
	s.refused(http.StatusUnprocessableEntity).click("Call release 1", "Chosen: box.png", "Chosen: page.png")
	s.problemOf("input/price", "12.50")
	s.problemOf("input/seal", "at most 64 KiB")
	s.problemOf("input/at", "Write the zone")
	s.find(`//input[@name="zone:input/at"][@value="Europe/Paris"][@aria-invalid]`)
	s.screenshot("call-controls")
	s.fill("zone:input/at", "Z")

	s.fill("input/price", "1.10")
	s.edit("json input/seal")
	s.fill("json:input/seal", `"/home/me/seal.bin"`)
	s.refused(http.StatusUnprocessableEntity).click("Call release 1")
	s.problemOf("input/seal", "not your file")
	s.fill("json:input/seal", " ")
	s.tabTo("input/serial")
	s.load(chromedp.KeyEvent("\r"), id)
	s.settle(id, "123456789012345678901234567890 1.10 True 3 2026-01-31T09:30:00+00:00 ['kept'] None", "logo.svg")
	for _, side := range []string{"input", "output"} {
		s.waitUntil(
			fmt.Sprintf(`(i => (i.scrollIntoView(), i.naturalWidth == 120))(document.querySelector("#%s img"))`, side),
		)
	}
	s.screenshot("receipt-files")

	v := signedIn(s.T, s.Server, s.Token)
	for i, paper := range papers {
		got, want := v.get(s.at(fmt.Sprintf("/calls/%s/files/input/%d", id, i+1))), "application/octet-stream"
		if i == 0 {
			want = "image/png"
		}
		if h := got.Header; got.html != paper.content || h.Get("Content-Type") != want ||
			h.Get("Content-Disposition") != "attachment; filename="+paper.name ||
			!strings.HasPrefix(h.Get("Content-Security-Policy"), "sandbox;") {
			s.Errorf("%s came as %q, with %v", paper.name, got.html, h)
		}
	}
	v.get(s.at("/calls/" + id + "/files/input/5")).expect(http.StatusNotFound)
}

func followingACall(s *site) {
	desk := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer desk.Close()
	marker := sandboxtest.NewMarker()
	defer marker.Lower()
	s.shipLimited("notify", fmt.Sprintf(`import qilbee
from urllib.request import urlopen
def notify(note: str):
    if note:
        urlopen(%q, b"x")
        print("sent", note.upper(), flush=True)
        qilbee.progress(1, 2, "waiting for the desk")
    if note == "hold":
        %s.wait()
    return note + " done"
`, desk.URL+"/tickets?private=1", marker.Raise()), `{"input": {"note": ""}, "succeeds": true}`, desk.Listener.Addr().String())
	request := "POST " + desk.Listener.Addr().String() + "/tickets"

	s.callNow("quick", "notify", `{"note": "hi"}`, 3*time.Minute)
	s.open(s.at("/calls/quick"), "Requests made", request, "needs recorded requests")
	s.lacks("private", "Have a model repair it")

	s.callNow("held", "notify", `{"note": "hold"}`, 0)
	s.open(s.at("/unknown"))
	// Only a stall of the machine can put a healthy call in doubt, and then it is old, or has another reason.
	if r := must(s.Client.Status(s.Context(), "held", 0)); time.Since(r.ReservedAt) < 3*time.Second {
		s.sees("No outcome is in doubt")
	}
	s.open(s.at("/calls/held"), `"note": "hold"`)
	s.waitUntil(`["sent HOLD", "1 of 2 · waiting for the desk"].every(t => document.body.innerText.includes(t))`)
	s.screenshot("receipt-running")

	sandboxtest.Eventually(s, "the tool waits", marker.Raised)
	s.cut.Store(true)
	s.waitFor("It may have run")
	s.sees(`"note": "hold"`, "Reserved on")
	s.lacks("Ran", "signed the outcome")

	s.typeIn("reason", "I asked the desk")
	sandboxtest.Eventually(s, "another person resolves it", func() bool {
		_, err := s.clientFor("on-call", contracts.CanResolve).Resolve(s.Context(), "held", "the host is gone")
		return err == nil
	})
	s.click("Resolve", "Your reason was not recorded", "on-call had already resolved", "I asked the desk")

	marker.Lower()
	s.cut.Store(false)
	sandboxtest.Eventually(s, "the executor reports", func() bool {
		return must(s.Client.Status(s.Context(), "held", 0)).Late != nil
	})
	s.open(s.at("/calls/held"), "the host is gone")
	late := evaluate[string](s, `document.getElementById("late").innerText`)
	for _, text := range []string{`"hold done"`, "sent HOLD", request} {
		if !strings.Contains(late, text) || strings.Contains(late, "the host is gone") {
			s.Errorf("the late report should have %q, and not the reason:\n%s", text, late)
		}
	}
	s.screenshot("receipt-late")
}

func findingAFailure(s *site) {
	s.shipLimited("half", "def half(n: int):\n    return 1 / n\n", `{"input": {"n": 2}, "expected": 0.5}`)
	s.shipLimited("careful", `# /// script
# [tool.qilbee]
# calls = ["half"]
# ///
import qilbee
def careful():
    for tool, n in ("half", "two"), ("half", 2), ("absent", 2):
        try:
            qilbee.call(tool, n=n)
        except qilbee.CallError:
            pass
`, `{"input": {}, "succeeds": true}`)
	s.callNow("parent", "careful", `{}`, 3*time.Minute)
	s.open(s.at("/calls"))
	s.typeIn("id", "parent")
	s.click("Look up", "refused half never ran · invalid input", "want integer", "succeeded half", "does not declare")
	s.screenshot("receipt-children")

	const start = "nightly-import-of-all-the-invoices-2026-01-31-row-"
	for _, id := range []string{start + "1", start + "2"} {
		s.callNow(id, "half", `{"n": 0}`, 3*time.Minute)
	}
	in := contracts.Namespace{Tenant: must(s.Client.Me(s.Context())).Tenant, Scope: s.scope}
	must(0, storage.Transact(s.Context(), s.Config.Store, func(tx *storage.Tx) error {
		for i := range 2200 {
			call := contracts.CallSummary{
				ID:        fmt.Sprint("fine-", i),
				Tool:      "half",
				Release:   new(1),
				State:     contracts.StateSucceeded,
				SettledAt: tx.Now,
			}
			feed.Schedule(tx, in, feed.Entry{Adds: contracts.UsageTotal{Tool: "half"}, Call: &call}, time.Time{})
		}
		return nil
	}))
	s.open(s.at("/calls?tool=half"), "fine-")
	s.fill("state", "failed")
	s.fill("since", "2020-01-01T00:00")
	s.click("Filter", start+"1", start+"2")
	s.screenshot("calls-failed")
	s.refused(http.StatusNotFound).open(s.at("/calls?id=absent"), `no call "absent"`)
	s.open(s.at("/calls?until=2020-01-01T00:00"), "No call matches")

	waiting := s.decide(s.Client, "half", "def half(n: int):\n    return 1.0 / n\n", "")
	s.open(s.at("/calls/"+start+"1"), `"n": 0`, "qilbee repair half --from "+start+"1 --scope "+s.scope)
	s.toggle("Make it a case")
	s.rowSays("outdates", "stale", waiting.Candidate.Short())
	s.do(chromedp.SetValue("#case-form textarea", "oops"))
	s.refused(http.StatusBadRequest).click("Add the case", "Nothing was done: the right output")
	s.screenshot("receipt-steps")
	s.do(chromedp.SetValue("#case-form textarea", "null"))
	s.click("Add the case", "It is now a case", "2 visible cases", "The current release fails it")
	s.toggle("Have a model repair it")
	s.click("Start a repair")
	if d := must(client.Collect(s.Client.Developments(s.Context(), "half"))); len(d) != 1 ||
		d[0].Repairs.Invocation != start+"1" {
		s.Errorf("the developments are %+v", d)
	}
}
