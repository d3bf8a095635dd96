package scripted

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Unacknowledged implements executor.Executor.
func (e *Executor) Unacknowledged(_ context.Context, after string) (tickets []contracts.Ticket, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(e.operations)) {
		if op := e.operations[name]; name > after && !op.running() && op.mark == executor.Unmarked {
			tickets = append(tickets, op.ticket)
		}
	}
	return tickets, nil
}

// Acknowledge implements executor.Executor.
func (e *Executor) Acknowledge(_ context.Context, a executor.Acknowledgement) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range a.Operations {
		if op := e.operations[name]; op != nil && !op.running() && op.mark == executor.Unmarked {
			op.mark = a.Mark
		}
	}
	return nil
}

// Recall implements executor.Executor.
func (e *Executor) Recall(_ context.Context, after executor.Position) (page executor.Recollection, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, op := range e.operations {
		report, err := contracts.Attest(e.key, op.ticket, op.outcome, op.usage, op.result)
		if err != nil {
			return page, err
		}
		entry := executor.Entry{Evidence: report.Evidence, Memo: op.memo, Mark: op.mark}
		if compare(entry.Position(), after) > 0 {
			page.Entries = append(page.Entries, entry)
		}
	}
	slices.SortFunc(page.Entries, func(a, b executor.Entry) int { return compare(a.Position(), b.Position()) })
	return page, nil
}

func compare(a, b executor.Position) int {
	return cmp.Or(cmp.Compare(a.Mark, b.Mark), cmp.Compare(a.Operation, b.Operation))
}

// mark needs e.mu.
func (e *Executor) mark() (highest int64) {
	for _, op := range e.operations {
		if op.mark != executor.Unmarked {
			highest = max(highest, op.mark)
		}
	}
	return highest
}
