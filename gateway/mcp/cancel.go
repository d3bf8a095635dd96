package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// send makes a call. On the bridge, notifications/cancelled cancels it, and hanging up does not (I3).
//
// Over HTTP nothing does. With no session, a notification's request ID could be that of any client
// with this key, and a stream that was closed to cancel looks like one that broke.
func (s Server) send(ctx context.Context, id string, request contracts.CallRequest) (contracts.Receipt, error) {
	if !s.bridged || ctx.Err() != nil {
		return s.Client.Call(ctx, id, request)
	}
	// The request stays open meanwhile. Dropping it would not keep the call from being reserved later.
	waiting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		defer stop()
		// The SDK gives any other cause when a stream ends.
		if errors.Is(context.Cause(ctx), context.Canceled) {
			s.cancelOnceReserved(waiting, id, request)
		}
	})()
	return s.Client.Call(waiting, id, request)
}

// cancelOnceReserved reports nothing, since a client reads no answer to a request that it has cancelled.
func (s Server) cancelOnceReserved(ctx context.Context, id string, request contracts.CallRequest) {
	_, err := s.Client.Status(ctx, id, 0)
	for errors.Is(err, contracts.NotFound) {
		time.Sleep(50 * time.Millisecond)
		_, err = s.Client.Status(ctx, id, 0)
	}
	if err != nil {
		return
	}
	// The ID is in use, so this starts nothing. It is refused if the ID is another call's.
	request.WaitMS = new(int64)
	if _, err := s.Client.Call(ctx, id, request); err == nil {
		_, _ = s.Client.Cancel(ctx, id)
	}
}

func (s Server) cancel(ctx context.Context, a idArguments) (any, error) {
	receipt, err := s.status(ctx, a.ID, 0)
	if err == nil {
		receipt, err = s.Client.Cancel(ctx, a.ID)
	}
	if leavesUnknown(err) {
		return unknownCall(a.ID, err, "The call may still be running. Repeat cancel_call with this invocation_id."), nil
	}
	o := outcomeOf(receipt)
	if receipt.State == contracts.StateRunning {
		o.Next = "It was asked to stop, and has not yet. Ask get_receipt with this invocation_id."
	}
	r := o.reply(receipt)
	r.isError = receipt.State != contracts.StateCancelled || receipt.PayloadErased
	return r, err
}
