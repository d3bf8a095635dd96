package worker_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

func TestAStopWaitsForCallsThatWerePlacedAndForTheirCollection(t *testing.T) {
	t.Parallel()
	w, needs := open(t, t.TempDir()), executor.CheckIn{Server: "one", Placing: true, Collecting: true}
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
	needs.Collecting = false
	progress()
	<-stopped
}
