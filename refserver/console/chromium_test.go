package console_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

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

func startChromium(t *testing.T) context.Context {
	options := append(
		chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.IgnoreCertErrors, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(2*time.Minute),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	chromium, closeWindow := chromedp.NewContext(allocator)
	t.Cleanup(closeWindow)
	if err := chromedp.Do(chromium); err != nil {
		t.Fatal(err)
	}
	return chromium
}

// devtools is one command of Chromium's protocol, as a step.
func devtools[P, R any](command cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, command, params)
		return err
	})
}

// A watch notes what no page may do: ask for anything outside the console, break its content policy, or throw.
type watch struct {
	base   string
	mu     sync.Mutex
	faults []string
}

func (w *watch) hear(event any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		// Chromium draws its own controls, such as a date's, from data: URLs.
		if !strings.HasPrefix(e.Request.URL, w.base+"/") && !strings.HasPrefix(e.Request.URL, "data:") {
			w.faults = append(w.faults, "a request for "+e.Request.URL)
		}
	case *log.EventEntryAdded:
		if strings.Contains(e.Entry.Text, "Content Security Policy") || strings.Contains(e.Entry.Text, "Trusted") {
			w.faults = append(w.faults, e.Entry.Text)
		}
	case *runtime.EventExceptionThrown:
		w.faults = append(w.faults, "the script threw: "+e.ExceptionDetails.Text)
	}
}

// take returns the faults so far, and forgets them.
func (w *watch) take() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := strings.Join(w.faults, "\n")
	w.faults = nil
	return found
}
