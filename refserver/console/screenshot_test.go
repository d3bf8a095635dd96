package console_test

import (
	"flag"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a `folder` in which to save a picture of each page")

// screenshot checks that the open page fits a narrow screen and a wide one, and that its fields have labels.
// Given -screenshots FOLDER, it saves NAME.png, NAME-dark.png and NAME-narrow.png there.
func (s *site) screenshot(name string) {
	s.Helper()
	for _, screen := range []struct {
		width          int64
		scheme, suffix string
	}{{375, "light", "-narrow"}, {1280, "dark", "-dark"}, {1280, "light", ""}} {
		s.look(screen.width, screen.scheme)
		const overflow = `document.documentElement.scrollWidth - document.documentElement.clientWidth`
		if over := evaluate[int](s, overflow); over > 0 {
			s.Errorf("%s scrolls sideways by %d px at a width of %d", name, over, screen.width)
		}
		s.save(name + screen.suffix)
	}
	if evaluate[bool](s, `/part cannot be read|ZgotmplZ|%!|&lt;nil|0x[0-9a-f]{8}/.test(document.body.innerHTML)`) {
		s.Errorf("%s has a part that went wrong:\n%s", name, s.text())
	}
	const unlabelled = `[...document.querySelectorAll("svg, input:not([type=hidden]), select, textarea")]
		.filter(e => !e.labels?.length && !e.matches("[aria-label], [aria-labelledby], [aria-hidden]")).length`
	if n := evaluate[int](s, unlabelled); n > 0 {
		s.Errorf("%s has %d drawings or fields with no label", name, n)
	}
}

func (s *site) look(width int64, scheme string) {
	media := emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}
	s.do(chromedp.EmulateViewport(width, 720), devtools(emulation.SetEmulatedMedia, media))
}

func (s *site) save(name string) {
	if *screenshots == "" {
		return
	}
	shot := must(chromedp.Run(s.tab, chromedp.FullScreenshot(100)))
	must(0, os.MkdirAll(*screenshots, 0o755))
	must(0, os.WriteFile(filepath.Join(*screenshots, name+".png"), shot, 0o644))
}
