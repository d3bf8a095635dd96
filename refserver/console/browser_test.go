package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// A browser is Chromium. It fails its test if a page asks for anything outside the console, or breaks its content policy.
type browser struct {
	*testing.T
	tab  context.Context
	base string
}

// findChromium skips the test if there is none, except under CI, where it fails it.
func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	if os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH; make test installs it")
	}
	t.Fatal("chromium is not on PATH")
	return ""
}

func openBrowser(t *testing.T, program, base string) browser {
	options := append(
		chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.WindowSize(1280, 900),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	var mu sync.Mutex
	var faults []string
	watch := func(event any) {
		mu.Lock()
		defer mu.Unlock()
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, base+"/") {
			faults = append(faults, "a request for "+e.Request.URL)
		}
		if e, ok := event.(*log.EventEntryAdded); ok && strings.Contains(e.Entry.Text, "Content Security Policy") {
			faults = append(faults, e.Entry.Text)
		}
	}
	limited, stopClock := context.WithTimeout(context.Background(), 8*time.Minute)
	allocator, stopBrowser := chromedp.NewExecAllocator(limited, options...)
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(watch))
	b := browser{t, tab, base}
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		stopClock()
	})
	b.do(chromedp.Navigate(base + "/"))
	t.Cleanup(func() {
		mu.Lock()
		found := strings.Join(faults, "\n")
		mu.Unlock()
		if found != "" {
			t.Error(found)
		}
		// Silence means something only if a violation would have been heard.
		if !t.Failed() {
			evaluate[bool](b, `document.body.setAttribute("style", "color: red"), true`)
			sandboxtest.Eventually(t, "the browser reports an inline style", func() bool {
				mu.Lock()
				defer mu.Unlock()
				return len(faults) > 0
			})
		}
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.tab, steps...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b browser, expression string) T {
	return must(chromedp.Run(b.tab, chromedp.Evaluate[T](expression)))
}

// load does something that leads to a page, and checks what that says.
func (b browser) load(step chromedp.Action[chromedp.Void], texts ...string) {
	b.Helper()
	response := must(chromedp.RunResponse(b.tab, step))
	said := evaluate[string](b, `document.body.innerText`)
	for _, text := range append(texts, "") {
		if response.Status != http.StatusOK || !strings.Contains(said, text) {
			b.Fatalf("%s answered %d, want %q:\n%s", response.URL, response.Status, text, said)
		}
	}
	if n := evaluate[int](
		b, `document.querySelectorAll("script, iframe, main img, [onerror], #planted").length`,
	); n > 0 ||
		evaluate[bool](b, `"pwned" in window`) {
		b.Fatalf("markup came alive on %s", response.URL)
	}
}

func (b browser) open(path string, texts ...string) {
	b.Helper()
	b.load(chromedp.Navigate(b.base+path), texts...)
}

// click follows the link or presses the button with this label.
func (b browser) click(label string, texts ...string) {
	b.Helper()
	b.load(chromedp.Click(fmt.Sprintf(`//*[self::a or self::button][normalize-space()=%q]`, label)), texts...)
}

func TestAPersonPublishesCallsAndRollsBackAHostileTool(t *testing.T) {
	program, r := findChromium(t), start(t)
	outside := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("a page reached outside, for %s", request.URL)
	}))
	defer outside.Close()
	markup := `</textarea></pre></title><script>pwned=1</script><img id='planted' src='` + outside.URL + `' onerror='pwned=1'>`
	hostile := fmt.Sprintf(
		"def greet(name: str, n: int = 1):\n    %[1]q\n    print(%[1]q, end=\"\\u202e\\x1b\\x00\")\n    return {\"text\": %[1]q, \"name\": name, \"n\": n}  # \u202e\n",
		markup,
	)
	const cases = `{"input": {"name": "a"}, "succeeds": true}`
	qilbeetest.Ship(t, r.Client, "greet", "def greet(name: str, n: int = 1):\n    return {}\n", cases)
	rejected := r.decide(
		r.Client, "greet", fmt.Sprintf("def greet(name: str, n: int = 1):\n    raise ValueError(%q)\n", markup), "",
	)
	r.decide(r.Client, "greet", hostile, "")

	b := openBrowser(t, program, r.URL)
	b.open(must(r.Platform.SignInLink(t.Context(), r.Token)))
	b.click("Open the console", "Release 1")
	if cookies := evaluate[string](b, `document.cookie`); cookies != "" {
		t.Errorf("a script could read the cookie %s", cookies)
	}
	b.do(chromedp.KeyEvent("\t"))
	if focused := evaluate[string](b, `document.activeElement.innerText`); focused != "Skip to the content" {
		t.Errorf("the first stop of the keyboard is %q", focused)
	}

	b.open(scope+"/decisions/"+rejected.ID, "rejected", "Losses\n1", "The baseline passes it", markup)
	b.click("greet")
	b.click("Read the decision", "accepted", "Ties\n1", markup)
	b.click("Publish", "greet is at release 2", markup)
	b.click("Source", markup, `# \u202e`)
	b.click("Call")
	b.do(chromedp.SetValue("textarea[name=input]", `{"name": `+strconv.Quote(markup)+`, "n": 9007199254740993}`))
	b.click(
		"Call release 2", "succeeded", `"text": "`+markup, `"name": "`+markup, `"n": 9007199254740993`,
		markup+`\u202e\u001b\u0000`,
	)
	b.click("Tools", markup)
	b.do(chromedp.SendKeys("input[name=q]", "greeting "+markup))
	b.click("Search", "Release 2")
	b.click("greet")
	b.click("Roll back…", "Roll back to release 1?", markup)
	b.click("Roll back", "greet is at release 3, which restores release 1")
	if got := must(
		r.Client.Call(t.Context(), "after", contracts.CallRequest{Tool: "greet", Input: []byte(`{"name": "a"}`)}),
	); string(got.Output) != "{}" {
		t.Errorf("after the rollback, a call gave %s", got.Output)
	}

	b.click("Sign out", askedForKey)
	b.do(chromedp.SendKeys("input[name=key]", r.Token))
	b.click("Sign in", "Release 3")
}
