package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

// operation is an entry of the journal. All of this file needs the executor's mu.
type operation struct {
	ticket contracts.Ticket
	input  Input
	// given are the contents that had been staged for it.
	given   []string
	effects effects

	outcome contracts.Outcome
	usage   contracts.Usage
	result  contracts.Result
	// changed is closed and replaced at its end, and at each request for a child.
	changed chan struct{}
	memo    string
	mark    int64

	// then is what it does once its children have answered.
	then    Action
	asked   int
	answers []contracts.ChildAnswer
}

// Measured is the usage of every call that has one.
func Measured() contracts.Usage {
	return contracts.Usage{WallMS: new(int64(7)), CPUMS: new(int64(5)), MaxRSSBytes: new(int64(3))}
}

func inputOf(d executor.Dispatch) (input Input) {
	_ = strictjson.Unmarshal(d.Input, &input) // one that cannot be read counts under the empty tag
	return input
}

// open adds an operation, unless it is there already or is of another epoch.
func (e *Executor) open(ticket contracts.Ticket, memo string) *operation {
	if e.operations[ticket.Operation] != nil || ticket.Epoch != e.epoch {
		return nil
	}
	op := &operation{
		ticket:  ticket,
		memo:    memo,
		mark:    executor.Unmarked,
		outcome: contracts.OutcomeRunning,
		changed: make(chan struct{}),
	}
	e.operations[ticket.Operation] = op
	return op
}

func (e *Executor) admit(d executor.Dispatch) {
	if e.faults.OneSlot && !d.Child &&
		slices.ContainsFunc(slices.Collect(maps.Values(e.operations)), (*operation).running) {
		e.fence(d.Ticket, d.Memo, contracts.OutcomeNotStarted)
	}
	if op := e.open(d.Ticket, d.Memo); op != nil {
		var source Source
		_ = json.Unmarshal([]byte(d.Artifact.Source), &source) // Describe has read it
		op.input = inputOf(d)
		op.given = slices.Sorted(maps.Values(e.staged[d.Ticket.Operation]))
		op.effects = effectsOf(d, source.Requests[op.input.Tag])
		e.ran[op.input.Tag]++
		if content := op.input.Writes; content != "" {
			op.input.Value, _ = strictjson.Marshal(File(content)) // it has only text and a number
		}
		if source.Scores != nil {
			op.input.Value = fmt.Append(nil, source.Scores[string(op.input.Output)])
		}
		op.then = cmp.Or(source.On[op.input.Tag], source.Otherwise, op.input.Do)
		op.advance(false)
	}
}

func (e *Executor) fence(ticket contracts.Ticket, memo string, outcome contracts.Outcome) {
	if op := e.open(ticket, memo); op != nil {
		none := contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)}
		op.end(outcome, none, contracts.Result{})
	}
}

func (op *operation) perform(action Action) {
	if ending, found := Contradictions[action]; found {
		op.end(ending.Outcome, Measured(), ending.Result)
		return
	}
	answer := contracts.Result{Output: json.RawMessage(cmp.Or(string(op.input.Value), "null"))}
	answer.Files, answer.Logs = contracts.FindFiles(answer.Output), op.input.Logs
	switch action {
	case Hold:
	case Fail:
		op.fail(contracts.FailException, Measured())
	case Wrong:
		op.end(contracts.OutcomeSucceeded, Measured(), contracts.Result{Output: json.RawMessage(`"wrong"`)})
	case Unmetered:
		op.end(contracts.OutcomeSucceeded, contracts.Usage{}, answer)
	case Starve:
		idle := contracts.Usage{WallMS: new(int64(10_000)), CPUMS: new(int64(10)), MaxRSSBytes: new(int64(3))}
		op.fail(contracts.FailTimeout, idle)
	case Delayed:
		op.fail(contracts.FailStarved, Measured())
	case Killed:
		op.fail(contracts.FailKilled, Measured())
	case HelperKilled:
		answer.ProcessKilled = true
		op.end(contracts.OutcomeSucceeded, Measured(), answer)
	case Lose:
		op.end(contracts.OutcomeLost, contracts.Usage{}, contracts.Result{})
	default:
		op.end(contracts.OutcomeSucceeded, Measured(), answer)
	}
}

func (op *operation) fail(code contracts.FailureCode, usage contracts.Usage) {
	op.end(contracts.OutcomeFailed, usage, failure(code))
}

func (op *operation) end(outcome contracts.Outcome, usage contracts.Usage, result contracts.Result) {
	if op.running() {
		op.effects.addTo(&result, outcome)
		op.outcome, op.usage, op.result = outcome, usage, result
		op.notify()
	}
}

func (op *operation) running() bool { return op.outcome == contracts.OutcomeRunning }

func (op *operation) notify() {
	close(op.changed)
	op.changed = make(chan struct{})
}
