package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// awaitSent takes a call's receipt from the commit that settled it, with nothing to read back.
func (g *Gateway) awaitSent(ctx context.Context, sent *sentCall, timeout time.Duration) (contracts.Receipt, error) {
	deadline := time.Now().Add(timeout)
	switch done := wait.Signal(ctx, min(timeout, longPoll), sent.done); {
	case !done:
		return g.awaitReserved(ctx, sent.reserved, time.Until(deadline))
	case sent.receipt == nil:
		return g.awaitReserved(ctx, sent.last, time.Until(deadline))
	}
	return *sent.receipt, nil
}

// awaitReserved is await for a request that has changed something. It keeps a
// failure from passing for a refusal, which would tell the caller that nothing ran.
func (g *Gateway) awaitReserved(
	ctx context.Context, v invocation.Invocation, timeout time.Duration,
) (contracts.Receipt, error) {
	receipt, err := g.await(ctx, v, timeout)
	_, isRefusal := errors.AsType[*contracts.Error](err)
	if errors.Is(err, storage.ErrUnavailable) || (isRefusal && !errors.Is(err, contracts.OutcomeUnknown)) {
		unknown := contracts.OutcomeUnknown.Retryf(
			"call %s is reserved, but its outcome cannot be read now; ask again", v.ID,
		)
		return receipt, errors.Join(unknown, err)
	}
	return receipt, err
}

// await returns a call's receipt once it is final or the wait is over. An open
// call that this gateway is not following is always asked after, because a
// stored "running" may date from before a crash.
func (g *Gateway) await(
	ctx context.Context, first invocation.Invocation, timeout time.Duration,
) (contracts.Receipt, error) {
	v, key := first, callstore.Key(first.Namespace, first.ID)
	for deadline := time.Now().Add(timeout); !v.State.Final(); {
		longest := min(max(time.Until(deadline), 0), longPoll)
		var err error
		if sent := g.following(key); sent != nil {
			if wait.Signal(ctx, longest, sent.done) && sent.receipt != nil && sent.reserved.Ticket() == first.Ticket() {
				return *sent.receipt, nil
			}
			var current row
			current, err = g.calls.Find(ctx, v.Namespace, v.ID)
			v = current.Value
		} else {
			v, err = g.reconcile(ctx, v, askOptions{wait: longest, grace: promptGrace})
			if v.State == contracts.StateUnknown {
				wait.Sleep(ctx, min(time.Until(deadline), askAgain))
			}
		}
		if err != nil {
			return contracts.Receipt{}, g.unlessLost(ctx, first, err)
		}
		if v.Replay(first.Request) != nil {
			return contracts.Receipt{}, lostInRestore(first)
		}
		if !time.Now().Before(deadline) || g.alive.Err() != nil {
			break
		}
	}
	return g.calls.ReceiptOf(ctx, v)
}

// unlessLost returns err, unless that would say of a call which was there that there is none.
func (g *Gateway) unlessLost(ctx context.Context, v invocation.Invocation, err error) error {
	if !errors.Is(err, contracts.NotFound) {
		return err
	}
	// First, so that the caller's retry finds new calls stopped.
	return errors.Join(lostInRestore(v), g.haltIfLost(context.WithoutCancel(ctx), v))
}

func lostInRestore(v invocation.Invocation) error {
	return contracts.OutcomeUnknown.Retryf(
		"call %s was reserved and may have run, but the database has lost a record of it, as in a restore; ask again",
		v.ID,
	)
}

// haltIfLost stops new calls if a reservation is gone, which only a restore can cause.
func (g *Gateway) haltIfLost(ctx context.Context, v invocation.Invocation) error {
	if found, err := callstore.Invocations.Get(ctx, g.store, v.Namespace, v.ID); err != nil || found.Exists() {
		return err
	}
	return g.executors.Halt(ctx, "the database lost a call while a server was following it")
}
