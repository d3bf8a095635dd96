package chaos_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

// The events of the ledger. Each may happen once to an ID.
const (
	dispatched = "dispatch"
	arrived    = "arrival"
	started    = "start"
	// effected is the effect of a scripted tool, and posted that of one in a sandbox.
	effected = "effect"
	posted   = "post"
)

// ledger is a file to which every process appends what happens to a call, apart from anything that Qilbee stores.
type ledger struct{ file *os.File }

func openLedger(path string) ledger {
	return ledger{must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))}
}

func (l ledger) note(event, id, revision string) {
	must(l.file.WriteString(event + " " + id + " " + revision + "\n"))
}

// tally is what the ledger has for one ID.
type tally struct {
	dispatches, arrivals, starts, effects int32
	// revision is the one that ran.
	revision string
	// startedAt is where the start is in the file.
	startedAt int64
}

// tallies reads the ledger as it grows, and reports any event that happens twice.
type tallies struct {
	ledger
	run *run
	// events counts the lines by event.
	events counter
	// sandboxed counts the callers' own calls whose effect reached the HTTP server.
	sandboxed atomic.Int64

	mu      sync.Mutex
	reader  *bufio.Reader
	partial string
	offset  int64
	byID    map[string]tally
}

func newTallies(r *run) *tallies {
	l := openLedger(filepath.Join(r.TempDir(), "ledger"))
	reading := must(os.Open(l.file.Name()))
	r.Cleanup(func() { l.file.Close(); reading.Close() })
	return &tallies{ledger: l, run: r, reader: bufio.NewReader(reading), byID: map[string]tally{}}
}

// catchUp returns the length of the ledger.
func (t *tallies) catchUp() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		line, err := t.reader.ReadString('\n')
		t.partial += line
		if err != nil {
			return t.offset
		}
		fields := strings.Split(strings.TrimSuffix(t.partial, "\n"), " ")
		t.count(fields[0], fields[1], fields[2])
		t.offset, t.partial = t.offset+int64(len(t.partial)), ""
	}
}

func (t *tallies) count(event, id, revision string) {
	t.events.add(event, 1)
	if id == "" {
		return
	}
	seen := t.byID[id]
	count := &seen.effects
	switch event {
	case dispatched:
		count = &seen.dispatches
	case arrived:
		count = &seen.arrivals
	case started:
		count, seen.startedAt = &seen.starts, t.offset
	}
	*count++
	if *count > 1 {
		t.run.violation(secondEffect, id, "the ledger has %s number %d", event, *count)
	}
	if revision != "" {
		seen.revision = revision
	}
	t.byID[id] = seen
}

func (t *tallies) of(id string) tally {
	t.catchUp()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id]
}

// dispatchedIDs lists those that keep picks.
func (t *tallies) dispatchedIDs(keep func(id string) bool) (ids []string) {
	t.catchUp()
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, seen := range t.byID {
		if seen.dispatches > 0 && keep(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// serveEffects starts the HTTP server to which sandboxes post, and returns its address.
func (t *tallies) serveEffects(host string) string {
	listener := must(net.Listen("tcp", host+":0"))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var id, tag, revision string
		if _, err := fmt.Fscan(r.Body, &id, &tag, &revision); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		t.note(posted, id, revision)
		if tag == id {
			t.sandboxed.Add(1)
		} else { // a child, which must not run again under another ID
			t.note("child-post", tag, revision)
		}
		io.WriteString(w, "counted")
	})}
	go server.Serve(listener)
	t.run.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}
