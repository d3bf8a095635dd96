package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage"
)

// firstCheck is how long a call is left to its own gateway before any may reconcile it.
const firstCheck = 2 * time.Second

// reserve commits a reservation and then dispatches it. It is the only caller
// of dispatch, and calls it only once the store has said that this very attempt
// committed (I1, I2). If the store cannot say, nothing is sent, and the
// reservation, should it exist, is fenced in time.
func (g *Gateway) reserve(
	ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage,
) (*sentCall, error) {
	finish, err := g.admit(ctx, in, request)
	if err != nil {
		return nil, err
	}
	var call reservation
	if err = g.executors.CheckRestorePending(ctx); err == nil {
		call, err = g.prepare(ctx, invocation.Reservation{Namespace: in, ID: id, Request: request}, input)
	}
	if err != nil {
		finish()
		return nil, err
	}
	return g.dispatch(ctx, call, finish), nil
}

// admit waits for the tenant's turn (I9). Drain waits until finish is called.
func (g *Gateway) admit(
	ctx context.Context, in contracts.Namespace, request invocation.Request,
) (finish func(), err error) {
	done := func() {}
	if request.Rules().Quota {
		if done, err = g.quota.Admit(ctx, in.Tenant); err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.draining && g.followed[callstore.Key(in, request.Parent)] == nil {
		done()
		return nil, contracts.Unavailable.Retryf("this gateway is shutting down")
	}
	g.inFlight.Add(1)
	return func() {
		done()
		g.inFlight.Done()
	}, nil
}

// reservation is a call that is committed, with all that its dispatch needs.
type reservation struct {
	reserved row
	slot     placement.Slot
	message  executor.Dispatch
}

type toolKey struct {
	contracts.Namespace
	name string
}

// cachedTool is a tool's record, and when it was read.
type cachedTool struct {
	storage.Row[contracts.Tool]
	at time.Time
}

// prepare first trusts the tool as it was last read, and has the commit check that. Failing that it reads the
// tool again. Either way, a call sees every rollback, revocation and withdrawal acknowledged before it (I10).
func (g *Gateway) prepare(ctx context.Context, r invocation.Reservation, input json.RawMessage) (reservation, error) {
	name := toolKey{r.Namespace, r.Request.Tool}
	known, ok := g.tools.Get(name)
	if ok && r.Request.Purpose != invocation.Child && known.at.After(g.executors.ViewSince()) {
		call, err := g.reserveWithTool(ctx, r, known.Value, input, known.Guard)
		if err == nil || errors.Is(err, storage.ErrUnknown) || errors.Is(err, contracts.Overloaded) {
			return call, err
		}
	}
	began := time.Now()
	tool, err := g.planner.Catalog.Tool(ctx, r.Namespace, r.Request.Tool)
	if err != nil {
		return reservation{}, err
	}
	g.tools.Put(name, cachedTool{tool, began}, (2+len(tool.Value.Revoked))<<10)
	return g.reserveWithTool(ctx, r, tool.Value, input, func(*storage.Tx) {})
}

func (g *Gateway) reserveWithTool(
	ctx context.Context, r invocation.Reservation, tool contracts.Tool, input json.RawMessage, guard func(*storage.Tx),
) (call reservation, err error) {
	if call.message, err = g.planner.Plan(ctx, &r, tool, input); err != nil {
		return call, err
	}
	acquire := g.executors.Acquire
	if call.message.Child {
		acquire = g.executors.AcquireForChild
	}
	if call.slot, err = acquire(ctx, call.message.Profile); err != nil {
		return call, err
	}
	r.Placement = call.slot.Placement
	if err = g.claimInput(ctx, &call, r.Tenant); err == nil {
		call.reserved, err = g.commit(ctx, r, input, guard)
	}
	if err != nil {
		call.slot.Release()
	}
	call.message.Ticket = call.reserved.Value.Ticket()
	return call, err
}

// claimInput counts a large dispatch as its executor will, until its slot is released. It then waits, or
// is refused, before it has used its ID. A child is left to the executor, since its parent may hold the room.
func (g *Gateway) claimInput(ctx context.Context, call *reservation, tenant string) error {
	size := call.message.Size()
	if size <= transfer.Small || call.message.Child {
		return nil
	}
	g.mu.Lock()
	if g.held[call.slot.Executor] == nil {
		g.held[call.slot.Executor] = new(transfer.Budget)
	}
	claim, end := g.held[call.slot.Executor].Open(ctx, tenant)
	g.mu.Unlock()
	release := call.slot.Release
	call.slot.Release = func() {
		end()
		release()
	}
	return transfer.Resize(claim, size)
}

func (g *Gateway) commit(
	ctx context.Context, r invocation.Reservation, input json.RawMessage, guard func(*storage.Tx),
) (row, error) {
	for {
		tx, err := storage.Begin(ctx, g.store)
		if err == nil && r.Request.Purpose == invocation.Child {
			err = g.stageChild(ctx, tx, r.Namespace, r.Request.Ancestry)
		}
		if err != nil {
			return row{}, err
		}
		reserved := callstore.NewRow(invocation.Reserve(r, tx.Now), tx.Now.Add(firstCheck))
		reserved.Put(tx)
		reserved.Version++
		guard(tx)
		callstore.Inputs.New(r.Namespace, r.ID, input).Put(tx)
		// Only a child can conflict with anything but another request under its ID:
		// its ancestors' records have other writers.
		err = tx.Commit(ctx, g.store)
		if r.Request.Purpose != invocation.Child || !errors.Is(err, storage.ErrConflict) {
			return reserved, err
		}
	}
}
