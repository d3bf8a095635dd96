package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// followDelay keeps a quick call from opening a second connection.
	followDelay = 300 * time.Millisecond
	// noteInterval is how often progress is noted where there is no terminal.
	noteInterval = time.Second
)

// liveView shows a call's logs and progress on standard error.
type liveView struct {
	*app
	line *statusLine
	// unfinished is the last line of the logs, which has no end yet.
	unfinished string
	progress   string
	// noted is the progress that was last written as a line of its own.
	noted string
}

// watch shows a call's events, after a delay, until await returns. They are only for show: failing
// to get them, as from an older server, changes nothing.
func (a *app) watch(
	ctx context.Context, id string, delay time.Duration, await func() (contracts.Receipt, error),
) (contracts.Receipt, error) {
	ctx, stop := context.WithCancel(ctx)
	events, shown := make(chan contracts.CallEvent), make(chan struct{})
	go func() {
		defer close(events)
		a.follow(ctx, id, delay, events)
	}()
	go func() {
		defer close(shown)
		view := liveView{app: a, line: newStatusLine(a.stderr)}
		view.run(events)
	}()
	defer func() {
		stop()
		<-shown
	}()
	return await()
}

// follow asks again while the call is not found, since it may be waiting for its turn.
func (a *app) follow(ctx context.Context, id string, delay time.Duration, events chan<- contracts.CallEvent) {
	for ; wait.Sleep(ctx, delay); delay = min(delay+followDelay, 5*time.Second) {
		var failed error
		for event, err := range a.client.Events(ctx, id) {
			failed = err
			if err == nil {
				events <- event
			}
		}
		if !errors.Is(failed, contracts.NotFound) {
			return
		}
	}
}

func (v *liveView) run(events <-chan contracts.CallEvent) {
	defer v.line.clear()
	interval := noteInterval
	if v.line.onTerminal {
		interval = redrawInterval
	}
	redraw := time.NewTicker(interval)
	defer redraw.Stop()
	for {
		select {
		case event, more := <-events:
			if !more {
				return
			}
			v.noteLines(event.Logs)
			if isFirst := v.progress == ""; event.Progress != nil {
				v.progress = describeToolProgress(*event.Progress)
				if isFirst {
					v.draw()
				}
			}
		case <-redraw.C:
			v.draw()
		}
	}
}

// noteLines writes the lines that some more of the logs complete.
func (v *liveView) noteLines(logs string) {
	logs = v.unfinished + logs
	end := strings.LastIndexByte(logs, '\n') + 1
	v.unfinished = logs[end:]
	if end > 0 {
		v.line.clear()
		v.shownLogs += logs[:end]
		v.note("| %s", strings.ReplaceAll(logs[:end-1], "\n", "\n| "))
	}
}

func (v *liveView) draw() {
	switch {
	case !v.line.onTerminal:
		if v.progress != v.noted {
			v.note("%s", v.progress)
		}
		v.noted = v.progress
	case v.progress == "" && v.unfinished != "":
		// A tool's own progress bar starts again after each carriage return.
		text := strings.TrimRight(v.unfinished, "\r")
		v.line.show("| " + text[strings.LastIndexByte(text, '\r')+1:])
	default:
		v.line.show(v.progress)
	}
}

func describeToolProgress(p contracts.Progress) string {
	number := func(n float64) string { return strconv.FormatFloat(n, 'g', 10, 64) }
	text := number(p.Done) + " done"
	if p.Total > 0 {
		text = progressBar(p.Done/p.Total) + "  " + number(p.Done) + " of " + number(p.Total)
	}
	if p.Message != "" {
		text += "  " + oneLine(p.Message)
	}
	return text
}
