package console_test

import (
	"github.com/chromedp/chromedp"

	"github.com/qilbee-tools/platform/contracts"
)

var keyboardChecks = []check{publishingCallingAndRepairingByKeyboard}

// enter tabs to a link or a button, which must then be in view and outlined, and follows it to a page with the texts.
func (s *site) enter(label string, texts ...string) {
	s.Helper()
	s.tabTo(label)
	const shown = `(e => (r => document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2) == e)
		(e.getClientRects()[0]) && getComputedStyle(e).outlineStyle != "none")(document.activeElement)`
	if !evaluate[bool](s, shown) {
		s.Errorf("the focus on %q cannot be seen", label)
	}
	s.load(chromedp.KeyEvent("\r"), texts...)
}

// skipMenu follows the link that is the keyboard's first stop.
func (s *site) skipMenu() {
	s.Helper()
	s.press("\t\r")
	s.waitUntil(`document.activeElement.id == "main"`)
}

func publishingCallingAndRepairingByKeyboard(s *site) {
	s.decide(s.agent(), "half", halving, halvingCase)
	s.open(s.at(""))
	s.skipMenu()
	s.enter("Review", "Review of half")
	s.skipMenu()
	s.enter("Publish", "half is at release 1")
	s.skipMenu()
	s.enter("Call")
	id := s.value("id")
	s.skipMenu()
	s.tabTo("input/n")
	s.press("0")
	s.load(chromedp.KeyEvent("\r"), id)
	s.sees("ZeroDivisionError", `"n": 0`)
	s.skipMenu()
	s.tabTo("Have a model repair it")
	s.press("\r")
	s.tabTo("expected")
	s.press("0")
	s.enter("Start a repair", "Repair of half", string(contracts.DevelopmentRequested))
}
