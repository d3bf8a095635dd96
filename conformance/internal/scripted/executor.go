// Package scripted is an executor that runs no code. It does what an input or a
// source says, misbehaves when told to, and keeps every dispatch that it receives.
package scripted

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

// Action is what to do with a call. The zero value returns the input's value.
type Action string

// The other actions.
const (
	// Hold runs until Finish or a cancel.
	Hold Action = "hold"
	Fail Action = "fail"
	// Wrong returns something else than the value.
	Wrong Action = "wrong"
	// Unmetered succeeds with null usage.
	Unmetered Action = "unmetered"
	// Lose reports that the executor lost the call.
	Lose Action = "lose"
	// Starve times out having hardly used a processor.
	Starve Action = "starve"
	// Delayed and Killed fail, with the codes that blame the executor's machine.
	Delayed Action = "delayed"
	Killed  Action = "killed"
	// HelperKilled returns the value, and reports that one of its processes was killed from outside.
	HelperKilled Action = "helper-killed"
	// Echo returns the value, where a source says otherwise for the rest.
	Echo Action = "echo"
)

// Input is a call's input. Operations' names are the server's business, so calls are told apart by Tag.
type Input struct {
	Tag   string          `json:"tag"`
	Do    Action          `json:"do,omitzero"`
	Value json.RawMessage `json:"value,omitzero"`
	// Children are called in turn before the action. Their failures are all caught.
	Children []Step `json:"children,omitzero"`
	// Output is given to a scorer.
	Output json.RawMessage `json:"output,omitzero"`
}

// Source is a tool's source, as JSON.
type Source struct {
	Revision string `json:"revision"`
	// On overrides the action for some tags.
	On map[string]Action `json:"on,omitzero"`
	// Otherwise, if set, is the action for the rest.
	Otherwise Action `json:"otherwise,omitzero"`
	// Calls and Secrets are what it declares.
	Calls   []string `json:"calls,omitzero"`
	Secrets []string `json:"secrets,omitzero"`
	// Scores, if set, makes the tool a scorer, which looks up the JSON of its output argument.
	Scores map[string]float64 `json:"scores,omitzero"`
}

// Faults are ways to misbehave. The zero value has none.
type Faults struct {
	// Mute hangs up in place of every report, after acting on the request.
	Mute bool
	// Truncate sends half of every report.
	Truncate bool
	// Waylay counts a dispatch and hangs up, and acts on it only at Deliver.
	Waylay bool
	// Stubborn answers a cancel as if it were a status query.
	Stubborn bool
	// Full reports a capacity of 0.
	Full bool
	// OneSlot reports a capacity of 1, and while it holds a call, refuses any that is not a child.
	OneSlot bool
	// LowCeiling reports limits below any profile's.
	LowCeiling bool
	// OtherRuntime reports another runtime than the registered one.
	OtherRuntime bool
	// Misname changes the ticket of each report before it is signed, and Tamper the report after.
	Misname func(*contracts.Ticket)
	Tamper  func(*contracts.Report)
	// Arrived is called when a dispatch arrives, before anything else.
	Arrived func()
}

// Executor implements executor.Executor in memory. Its profiles may have network access.
type Executor struct {
	runtime contracts.Runtime
	key     ed25519.PrivateKey

	mu         sync.Mutex
	faults     Faults
	epoch      string
	operations map[string]*operation
	received   map[string][]executor.Dispatch
	ran        map[string]int
	// questions and fences are by operation.
	questions map[string]int
	fences    map[string]bool
}

// NewRuntime returns a runtime that no other executor has.
func NewRuntime() contracts.Runtime {
	return contracts.Runtime{Name: "scripted", Digest: digest.Bytes([]byte(rand.Text())), Harness: "scripted.v1"}
}

// New returns an executor with a signing key of its own.
func New(runtime contracts.Runtime) *Executor {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	e := &Executor{
		runtime:   runtime,
		key:       ed25519.NewKeyFromSeed(seed),
		received:  map[string][]executor.Dispatch{},
		ran:       map[string]int{},
		questions: map[string]int{},
		fences:    map[string]bool{},
	}
	e.Wipe()
	return e
}

// PublicKey is the key to pin.
func (e *Executor) PublicKey() string { return contracts.PublicKey(e.key) }

// Set replaces the faults.
func (e *Executor) Set(faults Faults) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = faults
}

// Wipe loses the journal, and starts a new epoch.
func (e *Executor) Wipe() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.epoch, e.operations = rand.Text(), map[string]*operation{}
}

// Received returns every dispatch that came with a tag, whatever became of it.
func (e *Executor) Received(tag string) []executor.Dispatch {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.received[tag])
}

// Ran counts the dispatches with a tag that were started.
func (e *Executor) Ran(tag string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.ran[tag]
}

// Questions counts the status queries and cancels about the call with a tag, and says whether one asked for a fence.
func (e *Executor) Questions(tag string) (count int, fenced bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, d := range e.received[tag] {
		count, fenced = count+e.questions[d.Ticket.Operation], fenced || e.fences[d.Ticket.Operation]
	}
	return count, fenced
}

// Untouched reports whether it has had no dispatch, and no question about a call.
func (e *Executor) Untouched() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.received)+len(e.questions) == 0
}

// Finish lets the held calls with a tag succeed.
func (e *Executor) Finish(tag string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, op := range e.operations {
		if op.input.Tag == tag {
			op.perform("")
		}
	}
}

// Deliver acts, late, on the dispatches with a tag.
func (e *Executor) Deliver(tag string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, d := range e.received[tag] {
		e.admit(d)
	}
}

// Info implements executor.Executor.
func (e *Executor) Info(context.Context) (executor.Info, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	info := executor.Info{
		Protocol: executor.Protocol, PublicKey: e.PublicKey(), Epoch: e.epoch, Runtime: e.runtime,
		Ceiling: contracts.MaxLimits(), Network: true, Capacity: 1000, Mark: e.mark(),
	}
	if e.faults.Full {
		info.Capacity = 0
	}
	if e.faults.OneSlot {
		info.Capacity = 1
	}
	if e.faults.LowCeiling {
		info.Ceiling.WallMS = 1
	}
	if e.faults.OtherRuntime {
		info.Runtime.Digest = digest.Bytes([]byte(e.runtime.Digest))
	}
	return info, nil
}

// Describe implements executor.Executor.
func (e *Executor) Describe(_ context.Context, request executor.DescribeRequest) (executor.Description, error) {
	var source Source
	if err := json.Unmarshal([]byte(request.Source), &source); err != nil {
		return executor.Description{}, contracts.InvalidSource.Errorf("%v", err)
	}
	signature := contracts.Signature{
		Function:     "run",
		InputSchema:  []byte(`{"type":"object","required":["tag"]}`),
		OutputSchema: []byte(`{}`),
	}
	if source.Scores != nil {
		signature.Function, signature.InputSchema = "score", []byte(`{}`)
	}
	return executor.Description{
		Signature: signature,
		Calls:     source.Calls,
		Secrets:   append(source.Secrets, request.Secrets...),
	}, nil
}

// Dispatch implements executor.Executor.
func (e *Executor) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	e.mu.Lock()
	faults, tag := e.faults, inputOf(d).Tag
	e.mu.Unlock()
	if faults.Arrived != nil {
		faults.Arrived()
	}
	e.mu.Lock()
	if e.received[tag] = append(e.received[tag], d); !faults.Waylay {
		e.admit(d)
	}
	e.mu.Unlock()
	if faults.Waylay {
		panic(http.ErrAbortHandler)
	}
	return e.report(ctx, executor.Query{Ticket: d.Ticket, Wait: d.Wait})
}

// Status implements executor.Executor.
func (e *Executor) Status(ctx context.Context, q executor.Query) (contracts.Report, error) {
	e.mu.Lock()
	if e.questions[q.Ticket.Operation]++; q.Fence {
		e.fences[q.Ticket.Operation] = true
		e.fence(q.Ticket, q.Memo, contracts.OutcomeNotStarted)
	}
	e.mu.Unlock()
	return e.report(ctx, q)
}

// Cancel implements executor.Executor.
func (e *Executor) Cancel(ctx context.Context, q executor.Query) (contracts.Report, error) {
	e.mu.Lock()
	if e.questions[q.Ticket.Operation]++; !e.faults.Stubborn {
		e.fence(q.Ticket, q.Memo, contracts.OutcomeCancelled)
		if op := e.operations[q.Ticket.Operation]; op != nil {
			op.end(contracts.OutcomeCancelled, Measured(), contracts.Result{})
		}
	}
	e.mu.Unlock()
	return e.report(ctx, q)
}

func (e *Executor) report(ctx context.Context, q executor.Query) (contracts.Report, error) {
	ticket := q.Ticket
	e.mu.Lock()
	op := e.operations[ticket.Operation]
	if op != nil && op.outcome == contracts.OutcomeRunning && op.asked <= q.Seen {
		changed := op.changed
		e.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(q.Wait.Duration()):
		case <-ctx.Done():
		}
	} else {
		e.mu.Unlock()
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.faults.Mute {
		panic(http.ErrAbortHandler)
	}
	if op = e.operations[ticket.Operation]; op == nil {
		outcome := contracts.OutcomeAbsent
		if ticket.Epoch != e.epoch {
			outcome = contracts.OutcomeForgotten
		}
		return contracts.Attest(e.key, ticket, outcome, contracts.Usage{}, contracts.Result{})
	}
	if ticket = op.ticket; e.faults.Misname != nil {
		e.faults.Misname(&ticket)
	}
	report, err := contracts.Attest(e.key, ticket, op.outcome, op.usage, op.result)
	if family, request := op.family(q.Seen); err == nil && op.asked > 0 {
		report, err = report.WithFamily(e.key, family, request)
	}
	if op.mark != executor.Unmarked {
		report.Result = contracts.Result{}
	}
	if e.faults.Tamper != nil {
		e.faults.Tamper(&report)
	}
	return report, err
}
