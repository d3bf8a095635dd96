package console_test

import (
	"flag"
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
	s := openSite(t, startChromium(t), r, r.URL, contracts.DefaultScope)
	qilbeetest.Ship(t, s.Client, "slugify", example("slugify/slugify.py"), helloCase)
	agent := s.clientFor("coding-agent", contracts.CanRead, contracts.CanDevelop, contracts.CanEvaluate)
	proposed := s.decide(agent, "slugify", example("slugify/accents.py"), example("slugify/accents.jsonl"))
	s.open(s.at("/decisions/"+proposed.ID), "coding-agent", "Publish")
	s.do(chromedp.EmulateViewport(1280, 1000))
	must(0, os.WriteFile(*picture, must(chromedp.Run(s.tab, chromedp.CaptureScreenshot())), 0o644))
}
