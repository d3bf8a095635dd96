package console_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

var picture = flag.String("picture", "", "a `file` in which to save the README's picture of the review page")

func TestMakeThePicture(t *testing.T) {
	if *picture == "" {
		t.Skip(".scripts/screenshots --readme runs this")
	}
	r := start(t)
	s := openSite(startChromium(t), t, r, r.URL, contracts.DefaultScope)
	qilbeetest.Ship(t, s.Client, "slugify", example("slugify/slugify.py"), helloCase)
	for i, title := range []string{"Release notes", "Café opening hours", "10 tips for spring"} {
		s.callLive(fmt.Sprint("article-", 2041+i), "slugify", fmt.Sprintf(`{"text": %q}`, title))
	}
	proposed := s.propose(s.agent(), "slugify", example("slugify/accents.py"), example("slugify/accents.jsonl"),
		`Accented letters are dropped, so "Crème brûlée" becomes cr-me-br-l-e. This keeps their base letters.`)
	must(s.Client.Replay(t.Context(), proposed.ID))
	s.signIn(s.keyFor("reviewer", contracts.CanRead, contracts.CanPublish, contracts.CanInvoke))
	s.open(s.at("/decisions/"+proposed.ID), "coding-agent", "1 of 3 changed", "Publish")
	s.do(chromedp.EmulateViewport(1280, 1204))
	must(0, os.WriteFile(*picture, must(chromedp.Run(s.tab, chromedp.CaptureScreenshot())), 0o644))
}
