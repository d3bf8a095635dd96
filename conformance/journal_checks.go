package conformance

import (
	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func strayEntryStopsNothing(t *checker) {
	t.install()
	t.admin.succeeds("sample")

	// A fence leaves an entry, which this executor then lists and recalls.
	spare := scripted.New(t.runtime)
	info, err := spare.Info(t.ctx)
	t.need(err, "ask the suite's executor for its epoch")
	stray := t.executor.Received("sample")[0].Ticket
	stray.Operation, stray.Epoch = "no call has this name", info.Epoch
	_, err = spare.Status(t.ctx, executor.Query{Ticket: stray, Fence: true})
	t.need(err, "put an entry in the suite's journal")

	t.register(spare)
	t.executor.Set(scripted.Faults{Full: true})
	t.eventually("a call runs on the executor whose journal has a stray entry", func() bool {
		id := t.name()
		a := t.admin.send("PUT ~/invocations/"+id, t.request(id, ""))
		return !a.deferred() && a.receipt().State == contracts.StateSucceeded && spare.Ran(id) == 1
	})
}
