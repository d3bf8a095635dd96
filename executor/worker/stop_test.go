package worker_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

// openWithClock returns a worker at which a check-in ages only when the test says.
func openWithClock(t *testing.T) (w *worker.Worker, pass func(time.Duration)) {
	var passed atomic.Int64
	dir, began := t.TempDir(), time.Now()
	return openConfig(t, worker.Config{
		Dir: dir, Runner: newPython(t, builtin.Config{Dir: dir}), Slots: 1,
		Now: func() time.Time { return began.Add(time.Duration(passed.Load())) },
	}), func(d time.Duration) { passed.Add(int64(d)) }
}

func TestAStopWaitsForCallsThatWerePlacedAndForTheirCollection(t *testing.T) {
	t.Parallel()
	w, pass := openWithClock(t)
	must(w.CheckIn(t.Context(), executor.CheckIn{Server: "killed", Placing: true, Collecting: true}))
	needs := executor.CheckIn{Server: "one", Placing: true, Collecting: true}
	progress := func() executor.StopProgress { return must(w.CheckIn(t.Context(), needs)) }
	late := dispatch(w, "late", "1")
	progress()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		w.Stop(t.Context(), time.Hour)
	}()
	sandboxtest.Eventually(t, "it is stopping", func() bool { return progress().Stopping })
	if capacity := must(w.Info(t.Context())).Capacity; capacity != 0 {
		t.Errorf("while it stops, its capacity is %d", capacity)
	}
	if got := must(w.Dispatch(t.Context(), late)).Evidence.Outcome; got != contracts.OutcomeSucceeded {
		t.Errorf("a call that was placed before the stop is %s", got)
	}

	needs.Placing = false
	pass(executor.PlacingLease)
	if progress().Empty {
		t.Error("it is empty, and keeps a result")
	}
	must(0, w.Acknowledge(t.Context(), executor.Acknowledgement{Operations: []string{"late"}, Mark: 1}))
	sandboxtest.Eventually(t, "it is empty", func() bool { return progress().Empty })
	select {
	case <-stopped:
		t.Error("it stopped before the server had recorded that")
	default:
	}
	needs.Collecting, needs.Collected = false, true
	progress()
	<-stopped
}

func TestAStopThatOverrunsItsGraceLosesTheCallAndKeepsThatResult(t *testing.T) {
	t.Parallel()
	w, _ := openWithClock(t)
	marker := sandboxtest.NewMarker()
	long := dispatch(w, "long", marker.Raise()+".wait()", noWait)
	must(w.Dispatch(t.Context(), long))
	sandboxtest.Eventually(t, "the tool is running", marker.Raised)
	must(w.CheckIn(t.Context(), executor.CheckIn{Server: "paused", Placing: true, Collecting: true}))
	w.Stop(t.Context(), 30*time.Millisecond)
	report := must(w.Status(t.Context(), executor.Query{Ticket: long.Ticket}))
	if got := report.Evidence.Outcome; got != contracts.OutcomeLost {
		t.Errorf("the call is %s", got)
	}
	if must(w.CheckIn(t.Context(), executor.CheckIn{Server: "paused"})).Empty {
		t.Error("it is empty, and keeps a result")
	}
}
