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

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
)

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
	// queries and fences are by operation.
	queries map[string]int
	fences  map[string]bool
	// staged has contents by operation and digest.
	staged map[string]map[digest.Digest]string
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
		runtime:  runtime,
		key:      ed25519.NewKeyFromSeed(seed),
		received: map[string][]executor.Dispatch{},
		ran:      map[string]int{},
		queries:  map[string]int{},
		fences:   map[string]bool{},
		staged:   map[string]map[digest.Digest]string{},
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

// Queries counts the status queries and cancels about the call with a tag, and says whether one asked for a fence.
func (e *Executor) Queries(tag string) (count int, fenced bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, d := range e.received[tag] {
		count, fenced = count+e.queries[d.Ticket.Operation], fenced || e.fences[d.Ticket.Operation]
	}
	return count, fenced
}

// Untouched reports whether it has had no dispatch, and no query about a call.
func (e *Executor) Untouched() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.received)+len(e.queries) == 0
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
	if !e.faults.NoFiles {
		info.Features = []executor.Feature{executor.FeatureFiles, executor.FeatureEvents, executor.FeatureEffects}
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
	e.received[tag] = append(e.received[tag], d)
	if !faults.DelayDispatch {
		e.admit(d)
	}
	e.mu.Unlock()
	if faults.DelayDispatch {
		panic(http.ErrAbortHandler)
	}
	return e.report(ctx, executor.Query{Ticket: d.Ticket, Wait: d.Wait})
}

// Status implements executor.Executor.
func (e *Executor) Status(ctx context.Context, q executor.Query) (contracts.Report, error) {
	e.mu.Lock()
	e.queries[q.Ticket.Operation]++
	if q.Fence {
		e.fences[q.Ticket.Operation] = true
		e.fence(q.Ticket, q.Memo, contracts.OutcomeNotStarted)
	}
	e.mu.Unlock()
	return e.report(ctx, q)
}

// Cancel implements executor.Executor.
func (e *Executor) Cancel(ctx context.Context, q executor.Query) (contracts.Report, error) {
	e.mu.Lock()
	e.queries[q.Ticket.Operation]++
	if !e.faults.IgnoreCancel {
		e.fence(q.Ticket, q.Memo, contracts.OutcomeCancelled)
		if op := e.operations[q.Ticket.Operation]; op != nil {
			op.end(contracts.OutcomeCancelled, Measured(), contracts.Result{})
		}
	}
	e.mu.Unlock()
	return e.report(ctx, q)
}

// nextChange is closed when there is news for a query. It is nil if the query need not wait.
func (e *Executor) nextChange(q executor.Query) <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if op := e.operations[q.Ticket.Operation]; op != nil && op.running() && op.asked <= q.Seen {
		return op.changed
	}
	return nil
}

func (e *Executor) report(ctx context.Context, q executor.Query) (contracts.Report, error) {
	ticket := q.Ticket
	if changed := e.nextChange(q); changed != nil {
		wait.Signal(ctx, q.Wait.Duration(), changed)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.faults.DropReports {
		panic(http.ErrAbortHandler)
	}
	op := e.operations[ticket.Operation]
	if op == nil {
		outcome := contracts.OutcomeAbsent
		if ticket.Epoch != e.epoch {
			outcome = contracts.OutcomeForgotten
		}
		return contracts.Attest(e.key, ticket, outcome, contracts.Usage{}, contracts.Result{})
	}
	ticket = op.ticket
	if e.faults.AlterTicket != nil {
		e.faults.AlterTicket(&ticket)
	}
	report, err := contracts.Attest(e.key, ticket, op.outcome, op.usage, op.result)
	if family, request := op.family(q.Seen); err == nil && op.asked > 0 {
		report, err = report.WithFamily(e.key, family, request)
	}
	if op.mark != executor.Unmarked {
		report.Result = contracts.Result{}
	}
	if e.faults.AlterReport != nil {
		e.faults.AlterReport(&report)
	}
	return report, err
}
