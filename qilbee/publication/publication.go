// Package publication evaluates candidates and moves releases. The rules are in
// packages decision and release; this one authorises, runs and stores their steps.
package publication

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/registry"
	"github.com/qilbee-tools/platform/storage"
)

const (
	evaluations  storage.Table[contracts.Evaluation]   = "evaluation"
	trials       storage.Table[[]contracts.Trial]      = "trials"
	hiddenTrials storage.Table[contracts.HiddenTrials] = "hidden_trials"
	// bindings maps a binding's digest to its latest evaluation.
	bindings storage.Table[string] = "binding"

	evaluationRequests storage.Table[answered[string]]            = "evaluation_request"
	rollbackRequests   storage.Table[answered[contracts.Release]] = "rollback_request"
)

// Invoker is the only way in which this package runs code, so every run has a receipt.
type Invoker interface {
	// Invoke reserves and dispatches a call, or replays it, and waits a while for it to end.
	Invoke(ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage, wait time.Duration) (contracts.Receipt, error)
	// Stop asks that a call be cancelled.
	Stop(ctx context.Context, in contracts.Namespace, id string) error
	// Receipt reads a call as it is stored.
	Receipt(ctx context.Context, in contracts.Namespace, id string) (contracts.Receipt, error)
}

// Service is safe for concurrent use. Each method but Run authorises its caller.
type Service struct {
	gate     access.Gate
	store    storage.Store
	registry registry.Registry
	catalog  registry.Catalog
	invoker  Invoker
	wake     chan struct{}
	// shares maps each tenant to its *share.
	shares sync.Map
}

// New returns the service. Evaluations advance only while some server Runs one.
func New(tools registry.Registry, invoker Invoker) *Service {
	return &Service{
		gate: tools.Gate, store: tools.Gate.Store, registry: tools, catalog: tools.Catalog(), invoker: invoker,
		wake: make(chan struct{}, 1),
	}
}

// answered is a request that its caller named, and the answer that it got.
type answered[T any] struct {
	Request digest.Digest `json:"request"`
	Answer  T             `json:"answer"`
}

// recall returns the row for a named request. If it Exists, it holds the answer.
// The ID of another caller's request, or of a different one, is a conflict.
func recall[T any](ctx context.Context, store storage.Store, table storage.Table[answered[T]], permit access.Permit, id string, request ...any) (storage.Row[answered[T]], error) {
	if err := contracts.CheckID(id); err != nil {
		return storage.Row[answered[T]]{}, err
	}
	sum, err := digest.Of(append(request, permit.Caller.Subject))
	if err != nil {
		return storage.Row[answered[T]]{}, contracts.InvalidRequest.Errorf("the request is not valid JSON: %v", err)
	}
	row, err := table.Get(ctx, store, permit.In, id)
	if row.Exists() && row.Value.Request != sum {
		return row, contracts.IdempotencyConflict.Errorf("ID %q was already used for another request", id)
	}
	row.Value.Request = sum
	return row, err
}

// nudge tells this server's runner that an evaluation is due.
func (s *Service) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// shown is an evaluation as a caller may see it. Every one that leaves this package goes through it.
func shown(e contracts.Evaluation, caller contracts.Principal) contracts.Evaluation {
	if caller.Can(contracts.CanAudit) {
		return e
	}
	return decision.Conceal(e)
}
