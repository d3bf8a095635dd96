package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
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
) (*flight, error) {
	leave, err := g.admit(ctx, in, request)
	if err != nil {
		return nil, err
	}
	var call departure
	if err = g.fleet.Standstill(ctx); err == nil {
		call, err = g.prepare(ctx, invocation.Reservation{Namespace: in, ID: id, Request: request}, input)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return g.dispatch(ctx, call, leave), nil
}

// admit waits for the tenant's turn (I9). Drain waits until leave is called.
func (g *Gateway) admit(
	ctx context.Context, in contracts.Namespace, request invocation.Request,
) (leave func(), err error) {
	done := func() {}
	// Evaluations are paced by whoever runs them, and leave the tenant's turns to its callers.
	// A child goes on the turn of its root, which may hold the last one.
	if request.Caller != invocation.Evaluator && request.Parent == "" {
		if done, err = g.quota.Admit(ctx, in.Tenant); err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.draining && g.flights[keyOf(in, request.Parent)] == nil {
		done()
		return nil, contracts.Unavailable.Retryf("this gateway is shutting down")
	}
	g.flying.Add(1)
	return func() {
		done()
		g.flying.Done()
	}, nil
}

// departure is a committed reservation, and all that its dispatch needs.
type departure struct {
	reserved row
	seat     fleet.Seat
	message  executor.Dispatch
}

// readTool is a tool's record, and when it was read.
type readTool struct {
	storage.Row[contracts.Tool]
	at time.Time
}

// prepare first trusts the tool as it was last read, and has the commit check that. Failing that it reads the
// tool afresh. Either way, a call sees every rollback, revocation and withdrawal acknowledged before it (I10).
func (g *Gateway) prepare(ctx context.Context, r invocation.Reservation, input json.RawMessage) (departure, error) {
	name := named{Namespace: r.Namespace, tool: r.Request.Tool}
	if known, ok := g.tools.Get(name); ok && r.Request.Parent == "" && known.at.After(g.fleet.Doubted()) {
		if call, err := g.book(
			ctx, r, known.Value, input, known.Guard,
		); err == nil || errors.Is(err, storage.ErrUnknown) ||
			errors.Is(err, contracts.Overloaded) {
			return call, err
		}
	}
	began := time.Now()
	tool, err := g.catalog.Tool(ctx, r.Namespace, r.Request.Tool)
	if err != nil {
		return departure{}, err
	}
	g.tools.Put(name, readTool{tool, began}, (2+len(tool.Value.Revoked))<<10)
	return g.book(ctx, r, tool.Value, input, func(*storage.Tx) {})
}

func (g *Gateway) book(
	ctx context.Context, r invocation.Reservation, tool contracts.Tool, input json.RawMessage, guard func(*storage.Tx),
) (call departure, err error) {
	if call.message, err = g.plan(ctx, &r, tool, input); err != nil {
		return call, err
	}
	seat := g.fleet.Seat
	if call.message.Child {
		seat = g.fleet.SeatChild
	}
	if call.seat, err = seat(ctx, call.message.Profile); err != nil {
		return call, err
	}
	r.Placement = call.seat.Placement
	if err = g.claimInput(ctx, &call, r.Tenant); err == nil {
		call.reserved, err = g.commit(ctx, r, input, guard)
	}
	if err != nil {
		call.seat.Release()
	}
	call.message.Ticket = call.reserved.Value.Ticket()
	return call, err
}

// claimInput counts a large dispatch as its executor will, until its seat is released. It then waits, or
// is refused, before it has used its ID. A child is left to the executor, since its parent may hold the room.
func (g *Gateway) claimInput(ctx context.Context, call *departure, tenant string) error {
	size := call.message.Size()
	if size <= transfer.Small || call.message.Child {
		return nil
	}
	g.mu.Lock()
	if g.held[call.seat.Executor] == nil {
		g.held[call.seat.Executor] = new(transfer.Budget)
	}
	claim, end := g.held[call.seat.Executor].Open(ctx, tenant)
	g.mu.Unlock()
	release := call.seat.Release
	call.seat.Release = func() {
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
		if err == nil && r.Request.Parent != "" {
			err = g.adopt(ctx, tx, r.Namespace, r.Request.Descent)
		}
		if err != nil {
			return row{}, err
		}
		reserved := invocations.New(r.Namespace, r.ID, invocation.Reserve(r, tx.Now))
		reserved.Due, reserved.Rank = tx.Now.Add(firstCheck), invocation.Shelf(r.Request.Hidden)+storage.Rank(tx.Now)
		reserved.Put(tx)
		reserved.Version++
		guard(tx)
		inputs.New(r.Namespace, r.ID, input).Put(tx)
		// Only a child can conflict with anything but a twin: its ancestors' records have other writers.
		if err := tx.Commit(ctx, g.store); r.Request.Parent == "" || !errors.Is(err, storage.ErrConflict) {
			return reserved, err
		}
	}
}
