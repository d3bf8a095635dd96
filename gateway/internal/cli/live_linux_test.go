package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/internal/cli"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// watched is a running command, whose standard error is being read.
type watched struct {
	t      *testing.T
	stderr *bufio.Reader
	seen   strings.Builder
	status chan int
}

func watch(t *testing.T, onTerminal bool, line string) *watched {
	reader, writer, err := os.Pipe()
	if onTerminal {
		reader, writer, err = openTerminal()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	w := &watched{t: t, stderr: bufio.NewReader(reader), status: make(chan int, 1)}
	go func() {
		defer writer.Close()
		w.status <- cli.Run(t.Context(), strings.Fields(line), strings.NewReader(""), io.Discard, writer)
	}()
	return w
}

func openTerminal() (screen, terminal *os.File, err error) {
	if screen, err = os.OpenFile("/dev/ptmx", os.O_RDWR, 0); err != nil {
		return nil, nil, err
	}
	unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)
	number, _ := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	return screen, terminal, err
}

func (w *watched) until(text string) {
	w.t.Helper()
	for !strings.Contains(w.seen.String(), text) {
		next, err := w.stderr.ReadByte()
		if err != nil {
			w.t.Fatalf("%q is not in %q", text, w.seen.String())
		}
		w.seen.WriteByte(next)
	}
}

// end returns all that it wrote.
func (w *watched) end(want int) string {
	w.t.Helper()
	io.Copy(&w.seen, w.stderr)
	if status := <-w.status; status != want {
		w.t.Errorf("it exited %d, want %d: %q", status, want, w.seen.String())
	}
	return w.seen.String()
}

func TestLiveOutput(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "slow", `import time
from qilbee import progress
def run(stay: bool = False) -> int:
    print("first \x1b[2J", flush=True)
    progress(1, 4, "rows \x1b[1m")
    while stay:
        time.sleep(1)
    return 1
`, measureCase)
	call := watch(t, true, `call slow {"stay":true} --id live`)
	call.until("25%  1 of 4  rows")
	joined := watch(t, false, "status live --follow")
	joined.until("25%  1 of 4  rows")
	exits(t, 0, "cancel live")
	for _, shown := range []string{call.end(1), joined.end(1)} {
		if strings.Count(shown, `| first \u001b[2J`) != 1 || strings.Contains(shown, "\x1b") {
			t.Errorf("it showed %q", shown)
		}
	}
	exits(t, 1, "status live --follow").says("| first", "cancelled")
}

func TestAServerWithoutEventsJustGivesTheResult(t *testing.T) {
	asked := make(chan struct{}, 100)
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/events") {
			asked <- struct{}{}
			refuse(contracts.NotFound).ServeHTTP(w, r)
			return
		}
		<-asked
		io.WriteString(w, `{"id": "a", "state": "succeeded", "logs": "hello\n", "output": 1}`)
	}))
	if shown := watch(t, true, "call f --id a").end(0); !strings.HasPrefix(shown, "| hello\r\ncall a succeeded") {
		t.Errorf("it showed %q", shown)
	}
}
