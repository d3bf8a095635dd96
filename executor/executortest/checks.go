package executortest

import (
	"errors"
	"slices"
	"sync"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

func outcomes(t *rig) {
	const input = `{"z":3.0,"a":9007199254740993}`
	output := t.send(t.dispatch("echo", t.Echo, input), contracts.OutcomeSucceeded).Result.Output
	if string(output) != input {
		t.Errorf("I4: the tool was given %s", output)
	}
	if t.send(t.dispatch("fail", t.Fail, `{}`), contracts.OutcomeFailed).Result.Error == nil {
		t.Error("a failure has no error")
	}
	hurried := t.dispatch("hang", t.Hang, `{}`, func(d *executor.Dispatch) { d.Profile.Limits.WallMS = 200 })
	failure := t.send(hurried, contracts.OutcomeFailed).Result.Error
	if failure == nil || failure.Code != contracts.FailTimeout {
		t.Errorf("E3: at the time limit, the error is %+v", failure)
	}
	if _, err := t.describe(t.Invalid); !errors.Is(err, contracts.InvalidSource) {
		t.Errorf("describing an invalid source gave %v", err)
	}
}

func runsOnce(t *rig) {
	d := t.dispatch("random", t.Random, `{}`)
	reports := make([]contracts.Report, 8)
	var group sync.WaitGroup
	for i := range reports {
		group.Go(func() { reports[i] = t.send(d, contracts.OutcomeSucceeded) })
	}
	group.Wait()
	t.restart(t.dir)
	for _, report := range append(reports, t.send(d, contracts.OutcomeSucceeded)) {
		if diff := cmp.Diff(reports[0], report); diff != "" {
			t.Fatalf("E5: a repeat was not answered from the journal:\n%s", diff)
		}
	}
}

func mismatches(t *rig) {
	type change = func(*executor.Dispatch)
	nothing := func(*executor.Dispatch) {}
	otherRuntime := func(d *executor.Dispatch) { d.Profile.Runtime.Digest = digest.Bytes([]byte("other")) }
	overCeiling := func(d *executor.Dispatch) { d.Profile.Limits.MemoryBytes = t.info.Ceiling.MemoryBytes + 1 }
	for name, test := range map[string]struct {
		// The ticket covers the first change, and not the second.
		covered, uncovered change
		want               contracts.FailureCode
	}{
		"source":  {nothing, func(d *executor.Dispatch) { d.Artifact.Source += " " }, contracts.FailArtifactMismatch},
		"input":   {nothing, func(d *executor.Dispatch) { d.Input = []byte(`{"a":1}`) }, contracts.FailInputMismatch},
		"limits":  {nothing, func(d *executor.Dispatch) { d.Profile.Limits.WallMS-- }, contracts.FailProfileMismatch},
		"runtime": {otherRuntime, nothing, contracts.FailProfileMismatch},
		"ceiling": {overCeiling, nothing, contracts.FailProfileMismatch},
	} {
		d := t.dispatch(name, t.Echo, `{}`, test.covered)
		test.uncovered(&d)
		if failure := t.send(d, contracts.OutcomeNotStarted).Result.Error; failure == nil || failure.Code != test.want {
			t.Errorf("E4: with another %s, the error is %+v", name, failure)
		}
	}
}

func fences(t *rig) {
	overdue, cancelled := t.dispatch("overdue", t.Echo, `{}`), t.dispatch("cancelled", t.Echo, `{}`)
	t.ask(executor.Query{Ticket: overdue.Ticket}, contracts.OutcomeAbsent)
	t.ask(executor.Query{Ticket: overdue.Ticket, Fence: true}, contracts.OutcomeNotStarted)
	t.cancel(executor.Query{Ticket: cancelled.Ticket}, contracts.OutcomeCancelled)
	for range 2 {
		t.send(overdue, contracts.OutcomeNotStarted)
		t.send(cancelled, contracts.OutcomeCancelled)
		t.restart(t.dir)
	}
}

func cancel(t *rig) {
	ended := t.dispatch("ended", t.Echo, `{}`)
	running := t.dispatch("running", t.Hang, `{}`, func(d *executor.Dispatch) { d.Wait = 0 })
	t.send(ended, contracts.OutcomeSucceeded)
	t.send(running, contracts.OutcomeRunning)
	t.ask(executor.Query{Ticket: running.Ticket, Fence: true}, contracts.OutcomeRunning)
	t.cancel(executor.Query{Ticket: ended.Ticket, Wait: longWait}, contracts.OutcomeSucceeded)
	t.cancel(executor.Query{Ticket: running.Ticket, Wait: longWait}, contracts.OutcomeCancelled)
}

func otherEpochs(t *rig) {
	d := t.dispatch("before", t.Echo, `{}`)
	t.send(d, contracts.OutcomeSucceeded)
	t.restart(t.TempDir())
	t.send(d, contracts.OutcomeForgotten)
	t.ask(executor.Query{Ticket: d.Ticket, Fence: true}, contracts.OutcomeForgotten)
	t.cancel(executor.Query{Ticket: d.Ticket}, contracts.OutcomeForgotten)
}

func acknowledgement(t *rig) {
	first, second := t.dispatch("first", t.Random, `{}`), t.dispatch("second", t.Random, `{}`)
	evidence := t.send(first, contracts.OutcomeSucceeded).Evidence
	t.send(second, contracts.OutcomeSucceeded)
	kept := func(after string, want ...contracts.Ticket) {
		t.Helper()
		if got, err := t.Unacknowledged(t.Context(), after); err != nil || !slices.Equal(got, want) {
			t.Errorf("after %q, it keeps %v, %v; want %v", after, got, err, want)
		}
	}
	kept("", first.Ticket, second.Ticket)
	kept(first.Ticket.Operation, second.Ticket)
	t.check(t.Acknowledge(t.Context(), executor.Acknowledgement{Operations: []string{first.Ticket.Operation}, Mark: 1}))
	kept("", second.Ticket)
	if again, err := t.Dispatch(t.Context(), first); err != nil || !cmp.Equal(evidence, again.Evidence) {
		t.Errorf("an acknowledged operation was dispatched again, and gave %+v, %v", again.Evidence, err)
	}
}

func recall(t *rig) {
	noted := func(d *executor.Dispatch) { d.Memo = "dispatched" }
	open, stored := t.dispatch("a", t.Echo, `{}`, noted), t.dispatch("b", t.Random, `{}`, noted)
	fence := executor.Query{Ticket: t.dispatch("c", t.Echo, `{}`).Ticket, Fence: true, Memo: "fenced"}
	want := []executor.Entry{
		{Evidence: t.send(stored, contracts.OutcomeSucceeded).Evidence, Memo: "dispatched", Mark: 7},
		{Evidence: t.send(open, contracts.OutcomeSucceeded).Evidence, Memo: "dispatched", Mark: executor.Unmarked},
		{Evidence: t.ask(fence, contracts.OutcomeNotStarted).Evidence, Memo: "fenced", Mark: executor.Unmarked},
	}
	marked := executor.Acknowledgement{Operations: []string{stored.Ticket.Operation}, Mark: 7}
	t.check(t.Acknowledge(t.Context(), marked))
	t.restart(t.dir)
	if t.info.Mark != 7 {
		t.Errorf("its mark is %d, want 7", t.info.Mark)
	}
	for skipped, after := range []executor.Position{{Mark: 7}, {Mark: 8}, want[1].Position()} {
		page, err := t.Recall(t.Context(), after)
		if diff := cmp.Diff(want[skipped:], page.Entries); err != nil || diff != "" {
			t.Errorf("after %+v, it recalls (-want +got): %v\n%s", after, err, diff)
		}
	}
}
