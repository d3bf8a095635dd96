package console_test

import (
	"net/http"
	"testing"
)

func TestEveryPageShowsItsSubjectAndFitsItsScreen(t *testing.T) {
	chromium, s := startChromium(t), seed(start(t))
	b := openSite(chromium, t, s.rig, s.URL, "default")
	b.click("Sign out")
	b.screenshot("sign-in")
	b.open(must(s.Platform.SignInLink(t.Context(), s.Token)))
	b.screenshot("sign-in-link")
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
		{"decision-no-gain", scope + "/decisions/" + s.hopeless, "No gain shown"},
		{"decision-cases", scope + "/decisions/" + s.rejected + "/cases?kind=lost", "The baseline passes it"},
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
		b.screenshot(page.name)
	}
	b.refused(http.StatusNotFound).open(scope + "/tools/absent")
	b.toggle("Scope")
	b.screenshot("refusal")
}
