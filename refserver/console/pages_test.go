package console_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a `folder` in which to save a picture of each page")

func (b browser) save(name string) {
	if *screenshots != "" {
		must(0, os.MkdirAll(*screenshots, 0o755))
		must(0, os.WriteFile(
			filepath.Join(*screenshots, name+".png"), must(chromedp.Run(b.tab, chromedp.FullScreenshot(100))), 0o644,
		))
	}
}

func (b browser) look(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 720))
	must(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

// inspect checks the open page on a wide screen and on a narrow one.
func (b browser) inspect(name string) {
	b.Helper()
	for _, screen := range []struct {
		width          int64
		scheme, suffix string
	}{{375, "light", "-narrow"}, {1280, "dark", "-dark"}, {1280, "light", ""}} {
		b.look(screen.width, screen.scheme)
		if over := evaluate[int](
			b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`,
		); over > 0 {
			b.Errorf("%s scrolls sideways by %d px at a width of %d", name, over, screen.width)
		}
		b.save(name + screen.suffix)
	}
	if evaluate[bool](b, `/cannot be read|ZgotmplZ|%!|&lt;nil|0x[0-9a-f]{8}/.test(document.body.innerHTML)`) {
		b.Errorf("%s has a part that went wrong:\n%s", name, evaluate[string](b, `document.body.innerText`))
	}
	if n := evaluate[int](
		b,
		`document.querySelectorAll("svg:not([aria-label], [aria-hidden]), :is(input:not([type=hidden]), select, textarea):not([aria-label], label *)").length`,
	); n > 0 {
		b.Errorf("%s has %d drawings or fields with no label", name, n)
	}
}

func TestEveryPageShowsItsSubjectAndFitsItsScreen(t *testing.T) {
	program := findChromium(t)
	s := seed(start(t))
	b := openBrowser(t, program, s.URL)
	b.inspect("sign-in")
	b.open(must(s.Platform.SignInLink(t.Context(), s.Token)))
	b.inspect("sign-in-link")
	b.click("Open the console")

	current := must(s.Client.Tool(t.Context(), "slugify")).Release.Artifact.Short()
	for _, page := range []struct{ name, path, says string }{
		{"tools", scope + "/tools", "Turn a title"},
		{"search", scope + "/tools?q=splitting+words", "Split a text"},
		{"overview", scope + "/tools/slugify", "repair · current"},
		{"overview-day", scope + "/tools/plural?window=day", "is not published yet"},
		{"draft", scope + "/tools/invoice", "Nothing has been evaluated"},
		{"procedure", scope + "/tools/look-first", "not recommended"},
		{"source", scope + "/tools/slugify/source", "Input schema"},
		{"history", scope + "/tools/slugify/history", "restores release 2"},
		{"history-reviews", scope + "/tools/words/history", "1 passed, 0 failed"},
		{"compare", scope + "/tools/slugify/compare", "slug = words[0]"},
		{"rollback", scope + "/tools/slugify/rollback", "Roll back to release 1?"},
		{"revoke", scope + "/tools/slugify/revoke?revision=" + current, "for good?"},
		{"call", scope + "/call?tool=plural", "count"},
		{"decision-rejected", scope + "/decisions/" + s.rejected, "IndexError"},
		{"decision-paired", scope + "/decisions/" + s.paired, "The bound clears the threshold"},
		{"decision-no-gain", scope + "/decisions/" + s.hopeless, "does not clear"},
		{"calls", scope + "/calls", "article-2042"},
		{"calls-filtered", scope + "/calls?state=failed&tests=on", "evaluation"},
		{"receipt-failed", scope + "/calls/article-2042", "found 0 words"},
		{"receipt-tree", scope + "/calls/headline-88", "In all: 2 calls"},
		{"receipt-unknown", scope + "/calls/article-2045", "could run it twice"},
		{"unknown", scope + "/unknown", "article-2045"},
		{"developments", scope + "/developments", "Repair of the call"},
		{"development", scope + "/developments/repair-2042?attempt=1", "untitled"},
		{"learning", "/scopes/" + learningScope + "/learning", "lower bound 0.214"},
		{"empty-learning", scope + "/learning", "no business host"},
		{"executors", scope + "/executors", "healthy"},
		{"audit", scope + "/audit", "refused"},
		{"key", scope + "/key", "tenant_admin"},
		{"empty-tools", "/scopes/billing/tools", "qilbee ship"},
		{"empty-calls", "/scopes/billing/calls", "qilbee call"},
		{"empty-unknown", "/scopes/billing/unknown", "No outcome is in doubt"},
		{"empty-developments", "/scopes/billing/developments", "qilbee develop"},
	} {
		b.open(page.path, page.says)
		b.inspect(page.name)
	}
	b.do(chromedp.Navigate(s.URL+scope+"/tools/absent"), chromedp.Click(".scope summary"))
	b.inspect("refusal")
}
