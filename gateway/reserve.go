package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// firstCheck is how long a call is left to its own gateway before any may reconcile it.
const firstCheck = 2 * time.Second

// Invoke is Call for a service that has authorised its caller. It fills in request.Input.
func (g *Gateway) Invoke(ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage, wait time.Duration) (contracts.Receipt, error) {
	var err error
	if request.Input, err = digest.JSON(input); err != nil {
		return contracts.Receipt{}, cmp.Or(strictjson.Check("the input", input), err)
	}
	found, err := invocations.Get(ctx, g.store, in, id)
	if err != nil {
		return contracts.Receipt{}, err
	}
	if !found.Exists() {
		sent, refusal := g.reserve(ctx, in, id, request, input)
		if refusal == nil {
			return g.awaitFlight(ctx, sent, wait)
		}
		// Shedding load must be cheap, and its caller comes back with the same ID.
		if errors.Is(refusal, storage.ErrUnknown) || errors.Is(refusal, contracts.Overloaded) {
			return contracts.Receipt{}, refusal
		}
		// A twin may have reserved the ID meanwhile, and replay comes before any refusal (I3).
		if found, err = invocations.Get(ctx, g.store, in, id); err != nil || !found.Exists() {
			return contracts.Receipt{}, cmp.Or(err, refusal)
		}
	}
	if err := found.Value.Replay(request); err != nil {
		return contracts.Receipt{}, err
	}
	return g.awaitReserved(ctx, found.Value, wait)
}

// awaitFlight takes a quick call's receipt from the commit that settled it, with nothing to read back.
func (g *Gateway) awaitFlight(ctx context.Context, sent *flight, wait time.Duration) (contracts.Receipt, error) {
	deadline := time.Now().Add(wait)
	switch landed := pause(ctx, min(wait, longPoll), sent.landed); {
	case !landed:
		return g.awaitReserved(ctx, sent.reserved, time.Until(deadline))
	case sent.receipt == nil:
		return g.awaitReserved(ctx, sent.last, time.Until(deadline))
	}
	return *sent.receipt, nil
}

// awaitReserved keeps a failure to read the outcome from passing for a refusal,
// which would tell the caller that nothing ran.
func (g *Gateway) awaitReserved(ctx context.Context, v invocation.Invocation, wait time.Duration) (contracts.Receipt, error) {
	receipt, err := g.await(ctx, v, wait)
	if errors.Is(err, storage.ErrUnavailable) {
		err = errors.Join(contracts.OutcomeUnknown.Retryf("call %s is reserved, but its outcome cannot be read now; ask again", v.ID), err)
	}
	return receipt, err
}

// reserve commits a reservation and then dispatches it. It is the only caller
// of dispatch, and calls it only once the store has said that this very attempt
// committed (I1, I2). If the store cannot say, nothing is sent, and the
// reservation, should it exist, is fenced in time.
func (g *Gateway) reserve(ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage) (*flight, error) {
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
func (g *Gateway) admit(ctx context.Context, in contracts.Namespace, request invocation.Request) (leave func(), err error) {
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
		if call, err := g.book(ctx, r, known.Value, input, known.Guard); err == nil || errors.Is(err, storage.ErrUnknown) {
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

func (g *Gateway) book(ctx context.Context, r invocation.Reservation, tool contracts.Tool, input json.RawMessage, guard func(*storage.Tx)) (call departure, err error) {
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
	if call.reserved, err = g.commit(ctx, r, input, guard); err != nil {
		call.seat.Release()
	}
	call.message.Ticket = call.reserved.Value.Ticket()
	return call, err
}

func (g *Gateway) commit(ctx context.Context, r invocation.Reservation, input json.RawMessage, guard func(*storage.Tx)) (row, error) {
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
