package worker

import (
	"context"
	"math"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/mask"
)

// progressInterval paces a reader that follows progress, which a tool could report without end.
const progressInterval = 25 * time.Millisecond

// events are an operation's logs and last progress. The tool's side only stores them. Readers
// do the masking, under a lock of their own, so they cannot slow the tool, and with none it costs nothing.
type events struct {
	mu sync.Mutex
	reported
	secrets mask.Secrets
	// changed, unless nil, is closed at the next change.
	changed chan struct{}

	reading sync.Mutex
	live    *mask.Live
	shown   shown
}

// reported is what the tool has said.
type reported struct {
	logs     logs
	progress contracts.Progress
	updates  int
}

// shown is that as readers get it.
type shown struct {
	// keptBytes is how much of the reported logs it covers.
	keptBytes int
	logs      string
	progress  contracts.Progress
	updates   int
}

// start must come before the tool says anything.
func (e *events) start(secrets mask.Secrets) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.secrets = secrets
}

// log is executor.Call.Log.
func (e *events) log(piece []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.logs.add(piece) {
		e.wake()
	}
}

// report is executor.Call.Progress.
func (e *events) report(progress contracts.Progress) {
	finite := func(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }
	if !finite(progress.Done) {
		return
	}
	if !finite(progress.Total) {
		progress.Total = 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.progress = progress
	e.updates++
	e.wake()
}

func (e *events) wake() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// completeLogs puts what was logged as the call ran before the logs that its runner returned.
func (e *events) completeLogs(result *contracts.Result) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.logs.kept) > 0 {
		e.logs.add([]byte(result.Logs))
		text, truncated := e.logs.final()
		result.Logs, result.LogsTruncated = text, truncated || result.LogsTruncated
	}
}

// read returns what there is to show, and a channel that is closed when there may be more.
func (e *events) read() (shown, <-chan struct{}) {
	e.reading.Lock()
	defer e.reading.Unlock()
	e.mu.Lock()
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	now, secrets, changed := e.reported, e.secrets, e.changed
	e.mu.Unlock()

	if len(now.logs.kept) > e.shown.keptBytes {
		if e.live == nil {
			e.live = secrets.NewLive()
		}
		e.shown.keptBytes, e.shown.logs = len(now.logs.kept), e.live.Mask(now.logs.soFar())
	}
	if now.updates > e.shown.updates {
		message := validText(now.progress.Message[:min(len(now.progress.Message), maxRecordBytes)])
		now.progress.Message = secrets.Message(message, contracts.MaxProgressBytes)
		e.shown.updates, e.shown.progress = now.updates, now.progress
	}
	return e.shown, changed
}

// since is what an asker lacks.
func (s shown) since(q executor.EventQuery) (executor.Events, error) {
	news := executor.Events{Logs: s.logs[min(uint(q.LogBytes), uint(len(s.logs))):], Updates: s.updates}
	if q.LogBytes < 0 || (news.Logs != "" && !utf8.RuneStart(news.Logs[0])) {
		return executor.Events{}, contracts.InvalidRequest.Errorf("no piece of the logs ends at byte %d", q.LogBytes)
	}
	if s.updates > max(0, q.Updates) {
		news.Progress = &s.progress
	}
	return news, nil
}

// Events implements executor.EventSource.
func (w *Worker) Events(ctx context.Context, q executor.EventQuery) (executor.Events, error) {
	op := w.find(q.Ticket)
	if op == nil {
		return executor.Events{}, nil
	}
	held, waiting, over := true, true, time.After(q.Wait.Duration())
	if q.Updates > 0 {
		select {
		case <-time.After(min(progressInterval, q.Wait.Duration())):
		case <-op.done:
			held = false
		}
	}
	for {
		now, changed := op.events.read()
		news, err := now.since(q)
		news.Held = held
		if err != nil || news.Logs != "" || news.Progress != nil || !held || !waiting {
			return news, err
		}
		select {
		case <-changed:
		case <-op.done:
			held = false
		case <-over:
			waiting = false
		case <-ctx.Done():
			return executor.Events{}, ctx.Err()
		}
	}
}
