package worker_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) *worker.Worker {
	w := must(worker.Open(t.Context(), worker.Config{Dir: dir, Slots: 1, Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { w.Close() })
	return w
}

// dispatch is a sound one that returns an expression, after any changes to its content.
func dispatch(w *worker.Worker, operation, expression string, changes ...func(*executor.Dispatch)) executor.Dispatch {
	info := must(w.Info(context.Background()))
	d := executor.Dispatch{
		Profile: contracts.ProfileSpec{Runtime: info.Runtime, Limits: contracts.Limits{WallMS: 300_000}}.WithDefaults(),
		Artifact: contracts.Manifest{
			Kind: contracts.KindTool, Source: "import os\ndef run(): return " + expression,
			Signature: contracts.Signature{Function: "run", OutputSchema: []byte(`{}`)},
		},
		Input: []byte(`{}`), Wait: 60_000,
	}
	for _, change := range changes {
		change(&d)
	}
	d.Artifact.Profile, d.Artifact.Runtime = must(digest.Of(d.Profile)), d.Profile.Runtime
	d.Ticket = contracts.Ticket{
		Operation: operation, Epoch: info.Epoch, DispatchByMS: 1,
		Artifact: must(digest.Of(d.Artifact)), Input: must(digest.JSON(d.Input)), Profile: d.Artifact.Profile,
	}
	return d
}

func noWait(d *executor.Dispatch) { d.Wait = 0 }

func TestRepeatsAreAnsweredFromTheJournal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := open(t, dir)
	d := dispatch(w, "a", "os.urandom(8).hex()")
	reports := make([]contracts.Report, 8)
	var group sync.WaitGroup
	for i := range reports {
		group.Go(func() { reports[i] = must(w.Dispatch(t.Context(), d)) })
	}
	group.Wait()
	w.Close()
	for _, report := range append(reports, must(open(t, dir).Dispatch(t.Context(), d))) {
		if diff := cmp.Diff(reports[0], report); diff != "" || report.Evidence.Outcome != contracts.OutcomeSucceeded {
			t.Fatalf("the outcome is %s, and differs by:\n%s", report.Evidence.Outcome, diff)
		}
	}
}

func TestMismatchesNeverRun(t *testing.T) {
	t.Parallel()
	w := open(t, t.TempDir())
	type change = func(*executor.Dispatch)
	nothing := func(*executor.Dispatch) {}
	for name, test := range map[string]struct {
		// before is covered by the ticket's digests, and after is not.
		before, after change
		want          contracts.FailureCode
	}{
		"source":  {nothing, func(d *executor.Dispatch) { d.Artifact.Source += " " }, contracts.FailArtifactMismatch},
		"kind":    {func(d *executor.Dispatch) { d.Artifact.Kind = "procedure" }, nothing, contracts.FailArtifactMismatch},
		"input":   {nothing, func(d *executor.Dispatch) { d.Input = []byte(`{"a":1}`) }, contracts.FailInputMismatch},
		"limits":  {nothing, func(d *executor.Dispatch) { d.Profile.Limits.WallMS++ }, contracts.FailProfileMismatch},
		"runtime": {func(d *executor.Dispatch) { d.Profile.Runtime.Digest = digest.Bytes(nil) }, nothing, contracts.FailProfileMismatch},
		"ceiling": {func(d *executor.Dispatch) { d.Profile.Limits.MemoryBytes = 1 << 50 }, nothing, contracts.FailProfileMismatch},
		"network": {func(d *executor.Dispatch) { d.Profile.Network = true }, nothing, contracts.FailProfileMismatch},
		"zone":    {func(d *executor.Dispatch) { d.Profile.TimeZone = "Mars/Olympus" }, nothing, contracts.FailProfileMismatch},
	} {
		d := dispatch(w, name, "1", test.before)
		test.after(&d)
		if report := must(w.Dispatch(t.Context(), d)); report.Evidence.Outcome != contracts.OutcomeNotStarted || report.Result.Error.Code != test.want {
			t.Errorf("with another %s: %s, %+v", name, report.Evidence.Outcome, report.Result.Error)
		}
	}
	d := dispatch(w, "epoch", "1")
	d.Ticket.Epoch = "another"
	if got := must(w.Dispatch(t.Context(), d)).Evidence.Outcome; got != contracts.OutcomeForgotten {
		t.Errorf("with another epoch: %s", got)
	}
}

func TestShutdownSaysWhatItKnows(t *testing.T) {
	t.Parallel()
	dir, marker := t.TempDir(), sandboxtest.NewMarker()
	w := open(t, dir)
	running, queued, cancelled := dispatch(w, "running", marker.Raise()+".wait()", noWait), dispatch(w, "queued", "1", noWait), dispatch(w, "cancelled", "1", noWait)
	must(w.Dispatch(t.Context(), running))
	sandboxtest.Eventually(t, "the only slot is taken", marker.Raised)
	must(w.Dispatch(t.Context(), queued))
	must(w.Dispatch(t.Context(), cancelled))
	must(w.Cancel(t.Context(), executor.Query{Ticket: cancelled.Ticket, Wait: 60_000}))
	w.Close()

	w = open(t, dir)
	for ticket, want := range map[contracts.Ticket]contracts.Outcome{
		running.Ticket: contracts.OutcomeLost, queued.Ticket: contracts.OutcomeNotStarted, cancelled.Ticket: contracts.OutcomeCancelled,
	} {
		if got := must(w.Status(t.Context(), executor.Query{Ticket: ticket})).Evidence.Outcome; got != want || marker.Raised() {
			t.Errorf("%s is %s, want %s", ticket.Operation, got, want)
		}
	}
}

func TestOneWorkerToAFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open(t, dir)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := worker.Open(expired, worker.Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), "another qilbeed") {
		t.Errorf("Open = %v", err)
	}
}
