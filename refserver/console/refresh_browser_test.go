package console_test

import (
	"fmt"
	"net/http"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
)

// patchTo runs the script's patch on the page's <main>, as if the server had answered with this markup.
// The content policy lets no script parse a string, so the markup is a tree of [tag, attributes, children...].
func patchTo(s *site, tree string) (keptTyping bool) {
	return must(chromedp.Run(s.tab, chromedp.Evaluate[bool](fmt.Sprintf(`import(%q).then(({patch}) => {
		const build = (node) => {
			if (typeof node == "string") return node
			const [tag, attributes, ...children] = node, element = document.createElement(tag)
			for (const name in attributes) element.setAttribute(name, attributes[name])
			element.append(...children.map(build))
			return element
		}
		const row = (id) => ["li", {id}, id], log = (text) => ["section", {}, ["pre", {}, text]]
		const form = ["section", {}, ["form", {action: "resolve"},
			["details", {}, ["summary", {}, "More"], "inside"],
			["label", {}, "Why", ["textarea", {name: "why"}]], ["label", {}, "File", ["input", {name: "f", type: "file"}]]]]
		return patch(document.querySelector("main"), build(["main", {}, %s]))
	})`, s.base+"/static/patch.js", tree), chromedp.EvalAwaitPromise)))
}

func aPageUpdatesUnderAPersonWhoIsTyping(s *site) {
	s.open(s.at("/key"))
	patchTo(s, `log("one"), form, ["ul", {}, row("a"), row("b")], ["pre", {}, "\n".repeat(200)]`)
	s.toggle("More")
	s.chooseFile("f", "notes.txt", []byte("x"))
	s.typeIn("why", "half a sent")
	evaluate[bool](s, `document.activeElement.setSelectionRange(5, 6), window.b = document.getElementById("b"), true`)

	// A section like the form's own comes before it, and the rows change places.
	patchTo(
		s,
		`log("one two"), log("new"), form, ["ul", {}, row("c"), row("b"), row("a")], ["pre", {}, "\n".repeat(200)]`,
	)
	s.sees("one two\nnew", "inside", "c\nb\na")
	const state = `(e => [e.name, e.value, e.selectionStart, e.selectionEnd, e.form.f.files[0].name, b.isConnected].join())
		(document.activeElement)`
	if got := evaluate[string](s, state); got != "why,half a sent,5,6,notes.txt,true" {
		s.Errorf("after an update, the state is %s", got)
	}
	if !patchTo(s, `log("done")`) || s.value("why") != "half a sent" {
		s.Error("a form that the page no longer offers lost what was typed in it")
	}
	s.lacks("new")
}

// wish asks for a development, which waits for a worker, and opens its page.
func wish(s *site) {
	must(s.Client.Develop(s.Context(), "wish", wishFor("nap", "Wake sooner.")))
	s.open(s.at("/developments/wish"), "No worker has made an attempt")
}

func aPageSaysWhatItHasLost(s *site) {
	wish(s)
	s.waitFor("This page updates itself")
	block := func(urls ...*network.BlockPattern) {
		s.do(devtools(network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: urls}))
	}
	block(&network.BlockPattern{URLPattern: s.base + "/*", Block: true})
	s.waitFor("The server does not answer")
	s.screenshot("updates-lost")
	s.endSignIn()
	block()
	s.waitFor("Your sign-in has ended", "No worker has made an attempt")
}

func withoutScriptNothingReloads(s *site) {
	s.withoutScript()
	wish(s)
	if header := signedIn(s.T, s.Server, s.Token).get(s.at("/developments/wish")).Header; header.Get("Refresh") != "" {
		s.Error("the page has the browser reload it")
	}
	must(s.Client.CancelDevelopment(s.Context(), "wish"))
	s.click("Reload", "cancelled")
	s.lacks("Reload")
}

func (s *site) endSignIn() {
	for _, cookie := range must(chromedp.Call(s.tab, network.GetCookies, network.GetCookiesParams{})).Cookies {
		s.do(devtools(network.DeleteCookies, network.DeleteCookiesParams{
			Name: cookie.Name, Domain: cookie.Domain, Path: cookie.Path,
		}))
	}
}

func aFormOutlivesItsSignIn(s *site) {
	const reason = `The provider billed <b>"nothing"</b>`
	worker := claim(s, "lost")
	worker.report(contracts.WorkerReport{Kind: contracts.ReportReserve})
	s.open(s.at("/developments/lost"))
	// It passes at a cost that nobody knows.
	worker.report(contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: "def rate(): return 1"})
	s.waitFor("What you found out")
	s.typeIn("reason", reason)
	s.endSignIn()
	s.refused(http.StatusUnauthorized).click("Resolve", "nothing was done", reason)
	s.screenshot("sign-in-again")
	s.refused(http.StatusUnauthorized).click("Send it again", reason)

	other := s.newTab()
	other.signIn(s.Token)
	other.open(s.at("/developments/lost"), "pending or unknown")
	other.typeIn("reason", "I came second")
	s.click("Send it again", "Outcome: "+reason)
	other.refused(http.StatusConflict).click("Resolve", "your reason was not recorded", "I came second", reason)
}
