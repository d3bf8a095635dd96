package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// writeBytes is about the most that one write to standard output gathers.
const writeBytes = 64 << 10

// batchReport writes a batch's results in order, and keeps count of them.
type batchReport struct {
	*batch
	line  *statusLine
	began time.Time
	// sharesTerminal is whether the results would be written over the status line.
	sharesTerminal bool
	// early are the results that wait for an earlier one, and written is the number of the last that did not.
	early   map[int]batchResult
	written int
	// unwritten is why standard output took no more.
	unwritten error

	states                   map[contracts.State]int
	done, withFiles, unsaved int
}

func newBatchReport(b *batch) *batchReport {
	_, sharesTerminal := terminal(b.stdout)
	return &batchReport{
		batch: b, line: newStatusLine(b.stderr), began: time.Now(), sharesTerminal: sharesTerminal,
		early: map[int]batchResult{}, states: map[contracts.State]int{},
	}
}

func (r *batchReport) write(results <-chan batchResult) {
	defer r.line.clear()
	var redraw <-chan time.Time
	if r.line.onTerminal {
		redraw = time.Tick(redrawInterval)
	}
	for {
		select {
		case result, more := <-results:
			if !more {
				return
			}
			r.add(result)
			if len(results) == 0 || len(result.line) >= writeBytes { // or else one write can take several
				r.writeReady()
			}
		case <-redraw:
			r.line.show(r.progress())
		}
	}
}

func (r *batchReport) add(result batchResult) {
	r.early[result.number] = result
	r.states[result.state]++
	r.done++
	if result.hasFiles {
		r.withFiles++
	}
	if result.unsaved {
		r.unsaved++
	}
}

func (r *batchReport) writeReady() {
	for lines := r.takeReady(); len(lines) > 0 && r.unwritten == nil; lines = r.takeReady() {
		if r.sharesTerminal {
			r.line.clear()
		}
		if _, r.unwritten = r.out.Write(lines); r.unwritten != nil {
			r.stop(r.unwritten)
		}
	}
}

// takeReady returns some of the lines that come next.
func (r *batchReport) takeReady() (lines []byte) {
	for len(lines) < writeBytes {
		result, found := r.early[r.written+1]
		if !found {
			break
		}
		delete(r.early, result.number)
		r.drain(result.sizeInMemory())
		r.written, lines = result.number, append(lines, result.line...)
	}
	return lines
}

func (r *batchReport) progress() string {
	total := r.inputs.total
	text := fmt.Sprintf("%s  %d of %d", progressBar(float64(r.done)/float64(total)), r.done, total)
	if others := r.done - r.states[contracts.StateSucceeded]; others > 0 {
		text += fmt.Sprintf(", %d did not succeed", others)
	}
	switch {
	case r.starting.Err() != nil:
		text += ", waiting for the calls in flight"
	case r.done > 0:
		left := time.Since(r.began).Seconds() * float64(total-r.done) / float64(r.done)
		text += fmt.Sprintf(", about %v left", time.Duration(left)*time.Second)
	}
	return text
}

// summarise says how the batch ended, and returns the exit status. stopped is why it ended early, if it did.
func (r *batchReport) summarise(stopped error) (status int) {
	var parts []string
	for _, kind := range []struct {
		state contracts.State
		words string
	}{
		{contracts.StateSucceeded, "succeeded"}, {contracts.StateFailed, "failed"},
		{contracts.StateCancelled, "cancelled"}, {stateRefused, "refused"}, {contracts.StateNotStarted, "not started"},
		{contracts.StateAbandoned, "abandoned"}, {contracts.StateRunning, "still running"},
		{contracts.StateUnknown, "with an unknown outcome"},
	} {
		if n := r.states[kind.state]; n > 0 {
			parts, status = append(parts, fmt.Sprint(n, " ", kind.words)), max(status, exitStatus(kind.state))
		}
	}
	// An earlier run may have sent these, so nothing is said of whether they ran (I12).
	unsent := r.inputs.total - r.done
	if unsent > 0 {
		parts, status = append(parts, fmt.Sprint(unsent, " not sent this time")), max(status, exitRefused)
	}
	if r.unwritten != nil || (unsent > 0 && errors.Is(stopped, errInterrupted)) {
		status = exitUnknown
	}
	if stopped != nil {
		r.note("qilbee: the batch stopped: %s", failureOf(stopped).Message)
	}
	r.note("%s in %v: %s", count(r.inputs.total, "input"), time.Since(r.began).Round(redrawInterval),
		commas(parts))
	r.noteFiles()
	if r.hint != "" {
		r.note("%s", r.hint)
	}
	if errors.Is(stopped, contracts.QuotaExceeded) {
		r.note("to finish the batch, repeat this command unchanged once the quota has room: "+
			"no input runs twice under --id %s", r.call.id)
	} else if r.isUnfinished() {
		r.note("to finish the batch, repeat this command unchanged: no input runs twice under --id %s", r.call.id)
	}
	if status == exitDone && r.unsaved > 0 {
		return exitUnsaved
	}
	return status
}

func (r *batchReport) isUnfinished() bool {
	open := r.states[contracts.StateUnknown] + r.states[contracts.StateRunning] + r.states[contracts.StateNotStarted]
	return open+r.unsaved > 0 || r.done < r.inputs.total || r.unwritten != nil
}

func (r *batchReport) noteFiles() {
	switch results := count(r.withFiles, "result"); {
	case r.withFiles == 0:
	case r.call.out.root == nil:
		r.note("hint: to save the files of %s, repeat this command with --out DIR; nothing runs again", results)
	case r.unsaved > 0:
		r.note(`the files of %s could not be saved: see "save_error"`, count(r.unsaved, "call")+" that succeeded")
	default:
		r.note("saved the files of %s in %s, in a folder for each input's number", results, r.call.out.path)
	}
}
