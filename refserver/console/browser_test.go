package console_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// A site is what a check works with: a tab that is signed in with every capability, and a scope of its own.
//
// From its rig it has s.Client, which acts in that scope, s.decide and s.leaveUnknown. s.cut.Store(true) cuts the
// executor off from calls, and s.frozen.Store(true) from health checks too; the next check finds it back.
// Other checks have used the server, so assert nothing about the whole of its audit log.
//
// The check fails if a page asks for anything outside the console, breaks its content policy, or has live markup.
type site struct {
	*rig
	scope string

	tab   context.Context
	base  string
	watch *watch
	// status is what the next page must answer with.
	status int64
}

func openSite(chromium context.Context, t *testing.T, r *rig, base, scope string) *site {
	server := *r.Server
	server.Client = r.Client.InScope(scope)
	s := &site{
		rig: &rig{t, &server, r.executorLink}, scope: scope, base: base, watch: &watch{base: base},
		status: http.StatusOK,
	}
	limited, stopClock := context.WithTimeout(chromium, 4*time.Minute)
	t.Cleanup(stopClock)
	tab, closeTab := chromedp.NewContext(limited, chromedp.WithNewBrowserContext(), chromedp.WithListener(s.watch.hear))
	s.tab = tab
	t.Cleanup(func() {
		closeTab()
		if faults := s.watch.take(); faults != "" {
			t.Error(faults)
		}
	})
	s.do(devtools(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	s.signIn(s.Token)
	return s
}

// newTab opens a second tab with the same cookies. Its pages are watched too.
func (s *site) newTab() *site {
	other := *s
	tab, closeTab := chromedp.NewContext(s.tab, chromedp.WithListener(s.watch.hear))
	s.Cleanup(closeTab)
	other.tab = tab
	other.do(devtools(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	return &other
}

// at is the path of a page in the check's scope: s.open(s.at("/tools")).
func (s *site) at(page string) string { return "/scopes/" + s.scope + page }

// keyFor makes a key for the check's scope.
func (s *site) keyFor(subject string, can ...contracts.Capability) string {
	grant := contracts.Grant{Subject: subject, Scopes: []string{s.scope}, Capabilities: can}
	return must(s.Client.CreateKey(s.Context(), client.NewID(), grant)).Token
}

// clientFor makes a key for the check's scope, and a client that uses it.
func (s *site) clientFor(subject string, can ...contracts.Capability) *client.Client {
	return s.Connect(s, s.keyFor(subject, can...), s.scope)
}

// signIn replaces the tab's session. Open a page next.
func (s *site) signIn(token string) {
	s.Helper()
	s.open(must(s.Platform.SignInLink(s.Context(), token)))
	s.click("Open the console")
}

// open goes to a path, and checks that the page has the texts.
func (s *site) open(path string, texts ...string) {
	s.Helper()
	s.load(chromedp.Navigate(s.base+path), texts...)
}

// click follows the first link, or presses the first button, with this label. It must lead to a page with the texts.
func (s *site) click(label string, texts ...string) {
	s.Helper()
	s.load(chromedp.Click(s.find(fmt.Sprintf(`//*[self::a or self::button][normalize-space()=%q]`, label))), texts...)
}

// back presses the browser's Back button.
func (s *site) back(texts ...string) {
	s.Helper()
	evaluate[bool](s, `window.left = true, addEventListener("pageshow", () => window.left = false), true`)
	s.goBack()
	s.waitUntil(`!window.left && document.readyState == "complete"`)
	s.sees(texts...)
}

// goBack ignores the reply, since the page may be gone before it gives one. Wait for the earlier page next.
func (s *site) goBack() { _, _ = chromedp.Run(s.tab, chromedp.Evaluate[bool](`history.back(), true`)) }

// refused has the next page answer with a status other than 200: s.refused(409).click("Publish", "is stale").
func (s *site) refused(status int) *site {
	s.status = int64(status)
	return s
}

// load does something that leads to a page, such as chromedp.KeyEvent("\r"), and checks what that says.
func (s *site) load(step chromedp.Action[chromedp.Void], texts ...string) {
	s.Helper()
	response, err := chromedp.RunResponse(s.tab, step)
	if err != nil {
		s.Fatal(err)
	}
	if response.Status != s.status {
		s.Fatalf("%s answered %d, want %d:\n%s", response.URL, response.Status, s.status, s.text())
	}
	s.status = http.StatusOK
	s.sees(texts...)
}

// text is what a person can read on the page. That leaves out closed menus, and what fields hold.
func (s *site) text() string { return evaluate[string](s, `document.body.innerText`) }

// sees checks that the page has the texts now.
func (s *site) sees(texts ...string) {
	s.Helper()
	said := s.text()
	for _, text := range texts {
		if !strings.Contains(said, text) {
			s.Fatalf("%s lacks %q:\n%s", evaluate[string](s, `location.href`), text, said)
		}
	}
	const planted = `body script, iframe, [onerror], #planted`
	if evaluate[bool](s, fmt.Sprintf(`"pwned" in window || document.querySelector(%q) != null`, planted)) {
		s.Fatalf("markup came alive on %s", evaluate[string](s, `location.href`))
	}
}

// lacks checks that the page has none of the texts.
func (s *site) lacks(texts ...string) {
	s.Helper()
	said := s.text()
	for _, text := range texts {
		if strings.Contains(said, text) {
			s.Fatalf("%s has %q:\n%s", evaluate[string](s, `location.href`), text, said)
		}
	}
}

// waitFor waits, with no reload, until the page has the texts.
func (s *site) waitFor(texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.waitUntil(fmt.Sprintf(`document.body.innerText.includes(%q)`, text))
	}
	s.sees(texts...)
}

// waitUntil waits for an expression of JavaScript to be true.
func (s *site) waitUntil(expression string) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		// It fails while one page gives way to another.
		met, err := chromedp.Run(s.tab, chromedp.Evaluate[bool](expression))
		if met {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s never held (%v):\n%s", expression, err, s.text())
		}
	}
}

// find returns an XPath for the first match. It fails at once if there is none, where chromedp would wait.
func (s *site) find(xpath string) string {
	s.Helper()
	if !evaluate[bool](
		s,
		fmt.Sprintf(`document.evaluate(%q, document, null, XPathResult.BOOLEAN_TYPE).booleanValue`, xpath),
	) {
		s.Fatalf("the page has no %s:\n%s", xpath, s.text())
	}
	return "(" + xpath + ")[1]"
}

// field is the first control with this name or ID.
func (s *site) field(name string) string {
	s.Helper()
	return s.find(fmt.Sprintf(`//*[self::input or self::textarea or self::select][@name=%[1]q or @id=%[1]q]`, name))
}

// typeIn types at the end of a field, key by key.
func (s *site) typeIn(name, text string) {
	s.Helper()
	s.do(chromedp.SendKeys(s.field(name), text))
}

// fill replaces a field's value. It also picks an option, or a date as 2026-01-31.
func (s *site) fill(name, value string) {
	s.Helper()
	s.do(chromedp.SetValue(s.field(name), value))
}

// value is what a field holds.
func (s *site) value(name string) string {
	s.Helper()
	return must(chromedp.Run(s.tab, chromedp.Value(s.field(name))))
}

// chooseFile gives a file chooser a file with this name and content.
func (s *site) chooseFile(field, name string, content []byte) {
	s.Helper()
	path := filepath.Join(s.TempDir(), name)
	must(0, os.WriteFile(path, content, 0o600))
	s.do(chromedp.SetUploadFiles(s.field(field), []string{path}))
}

// toggle clicks the summary or the label that starts with this text, and stays on the page.
func (s *site) toggle(label string) {
	s.Helper()
	s.do(chromedp.Click(s.find(
		fmt.Sprintf(`//*[self::summary or self::label][starts-with(normalize-space(), %q)]`, label),
	)))
}

// press sends keys to whatever has the focus: "\t" is Tab, and "\r" is Enter.
func (s *site) press(keys string) {
	s.Helper()
	s.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the focus is on the control with this text, name or ID.
func (s *site) tabTo(label string) {
	s.Helper()
	arrived := fmt.Sprintf(`(e => [e.innerText.trim(), e.name, e.id].includes(%q))(document.activeElement)`, label)
	for range 200 {
		s.press("\t")
		if evaluate[bool](s, arrived) {
			return
		}
	}
	s.Fatalf("the keyboard never reaches %q", label)
}

// withoutScript switches script off for the pages that follow.
func (s *site) withoutScript() {
	s.do(devtools(emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
}

func (s *site) do(steps ...chromedp.Action[chromedp.Void]) {
	s.Helper()
	if err := chromedp.Do(s.tab, steps...); err != nil {
		s.Fatal(err)
	}
}

// evaluate gives the value of an expression of JavaScript, even where the page's own script is off.
func evaluate[T any](s *site, expression string) T {
	return must(chromedp.Run(s.tab, chromedp.Evaluate[T](expression)))
}
