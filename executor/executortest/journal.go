package executortest

import (
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func runsOnce(t *rig) {
	d := t.dispatch("random", t.Random, `{}`)
	reports := make([]contracts.Report, 8)
	var group sync.WaitGroup
	for i := range reports {
		group.Go(func() { reports[i] = t.send(d, contracts.OutcomeSucceeded) })
	}
	group.Wait()
	t.restart()
	for _, report := range append(reports, t.send(d, contracts.OutcomeSucceeded)) {
		if diff := cmp.Diff(reports[0].Evidence, report.Evidence); diff != "" {
			t.fatalf("E5: a repeat was not answered from the journal:\n%s", diff)
		}
	}
}

func fences(t *rig) {
	overdue, cancelled := t.dispatch("overdue", t.Echo, `{}`), t.dispatch("cancelled", t.Echo, `{}`)
	t.ask(executor.Query{Ticket: overdue.Ticket}, contracts.OutcomeAbsent)
	t.ask(executor.Query{Ticket: overdue.Ticket, Fence: true}, contracts.OutcomeNotStarted)
	t.cancel(executor.Query{Ticket: cancelled.Ticket}, contracts.OutcomeCancelled)
	for i := range 2 {
		if i > 0 {
			t.restart()
		}
		t.send(overdue, contracts.OutcomeNotStarted)
		t.send(cancelled, contracts.OutcomeCancelled)
	}
}

func lost(t *rig) {
	d := t.dispatch("running", t.Hang, `{}`)
	t.start(d)
	t.restart()
	want := contracts.OutcomeLost
	report, err := t.Status(t.ctx, executor.Query{Ticket: d.Ticket, Fence: true})
	if failure := report.Result.Error; failure != nil && failure.Code == contracts.FailExecutorBusy {
		want = contracts.OutcomeNotStarted // it was still queued when the executor shut down
	}
	t.expect(d.Ticket, want)(report, err)
	t.send(d, want)
}

func (t *rig) forgot(d executor.Dispatch) {
	t.send(d, contracts.OutcomeForgotten)
	t.ask(executor.Query{Ticket: d.Ticket, Fence: true}, contracts.OutcomeForgotten)
	t.cancel(executor.Query{Ticket: d.Ticket}, contracts.OutcomeForgotten)
}

func otherEpochs(t *rig) {
	d := t.dispatch("elsewhere", t.Echo, `{}`)
	d.Ticket.Epoch = t.tenant
	t.forgot(d)
}

func lostJournal(t *rig) {
	d := t.dispatch("before", t.Random, `{}`)
	t.send(d, contracts.OutcomeSucceeded)
	t.reopen(t.target.Wipe)
	t.forgot(d)
}

func acknowledgement(t *rig) {
	first, second := t.dispatch("first", t.Random, `{}`), t.dispatch("second", t.Random, `{}`)
	running := t.dispatch("running", t.Hang, `{}`)
	evidence := t.send(first, contracts.OutcomeSucceeded).Evidence
	t.send(second, contracts.OutcomeSucceeded)
	t.start(running)
	kept := func(after string, want ...contracts.Ticket) {
		if diff := cmp.Diff(want, t.unacknowledged(after)); diff != "" {
			t.errorf("after %q, it lists as unacknowledged (-want +got):\n%s", after, diff)
		}
	}
	kept("", first.Ticket, second.Ticket)
	kept(first.Ticket.Operation, second.Ticket)
	t.acknowledge(first.Ticket.Operation, running.Ticket.Operation, t.operation("unknown"))
	t.cancel(executor.Query{Ticket: running.Ticket, Wait: longWait}, contracts.OutcomeCancelled)
	kept("", running.Ticket, second.Ticket)
	again, err := t.Dispatch(t.ctx, first)
	if err != nil || !cmp.Equal(evidence, again.Evidence) {
		t.errorf("an acknowledged operation was dispatched again, and gave %+v, %v", again.Evidence, err)
	}
	if output := string(again.Result.Output); output != "" && output != "null" {
		t.errorf("it still has the output of an acknowledged operation")
	}
}

// unacknowledged reads every page, and returns this check's own tickets.
func (t *rig) unacknowledged(after string) (own []contracts.Ticket) {
	for {
		page, err := t.Unacknowledged(t.ctx, after)
		t.check(err)
		if len(page) == 0 {
			return own
		}
		for _, ticket := range page {
			if ticket.Operation <= after {
				t.fatalf("it lists %q as unacknowledged after %q", ticket.Operation, after)
			}
			after = ticket.Operation
			if strings.HasPrefix(after, t.tenant) {
				own = append(own, ticket)
			}
		}
	}
}

func recall(t *rig) {
	noted := func(d *executor.Dispatch) { d.Memo = "dispatched" }
	open, stored := t.dispatch("a", t.Echo, `{}`, noted), t.dispatch("b", t.Random, `{}`, noted)
	fence := executor.Query{Ticket: t.dispatch("c", t.Echo, `{}`).Ticket, Fence: true, Memo: "fenced"}
	want := []executor.Entry{
		{Evidence: t.send(stored, contracts.OutcomeSucceeded).Evidence, Memo: "dispatched"},
		{Evidence: t.send(open, contracts.OutcomeSucceeded).Evidence, Memo: "dispatched", Mark: executor.Unmarked},
		{Evidence: t.ask(fence, contracts.OutcomeNotStarted).Evidence, Memo: "fenced", Mark: executor.Unmarked},
	}
	mark := t.acknowledge(stored.Ticket.Operation)
	want[0].Mark = mark
	t.restart()
	if now, err := t.Info(t.ctx); err != nil || now.Mark != mark {
		t.errorf("its mark is %d (%v), want %d", now.Mark, err, mark)
	}
	for skipped, after := range []executor.Position{{Mark: mark}, {Mark: mark + 1}, want[1].Position()} {
		if diff := cmp.Diff(want[skipped:], t.recalled(after)); diff != "" {
			t.fatalf("after %+v, it recalls (-want +got):\n%s", after, diff)
		}
	}
}

// recalled reads every page, and returns this check's own entries.
func (t *rig) recalled(after executor.Position) (own []executor.Entry) {
	for {
		page, err := t.Recall(t.ctx, after)
		t.check(err)
		if len(page.Entries) == 0 {
			return slices.DeleteFunc(own, func(e executor.Entry) bool {
				return !strings.HasPrefix(e.Evidence.Operation, t.tenant)
			})
		}
		for _, entry := range page.Entries {
			next := entry.Position()
			if next.Mark < after.Mark || (next.Mark == after.Mark && next.Operation <= after.Operation) {
				t.fatalf("it recalls %+v after %+v", next, after)
			}
			after, own = next, append(own, entry)
		}
	}
}
