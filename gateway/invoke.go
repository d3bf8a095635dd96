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
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// Invoke is Call for a service that has authorised its caller. It fills in the request's digests of the payload.
func (g *Gateway) Invoke(
	ctx context.Context, in contracts.Namespace, id string, request invocation.Request, payload invocation.Payload,
	timeout time.Duration,
) (contracts.Receipt, error) {
	return g.invoke(ctx, in, id, request, content{Payload: payload}, timeout)
}

// content is what a reservation needs beside its request.
type content struct {
	invocation.Payload
	// answered is as in a child's dispatch.
	answered []int
	// audit, if set, stages an entry in the commit that reserves the call.
	audit func(*storage.Tx)
}

func (g *Gateway) invoke(
	ctx context.Context, in contracts.Namespace, id string, request invocation.Request, c content,
	timeout time.Duration,
) (contracts.Receipt, error) {
	input, size := c.Input, len(c.Input)
	if size > strictjson.LargeBytes {
		if err := g.checkSize(ctx, in, id, request, input); err != nil {
			return contracts.Receipt{}, err
		}
	}
	var err error
	if request.Input, err = digest.JSON(input); err != nil {
		return contracts.Receipt{}, cmp.Or(strictjson.Check("the input", input), err)
	}
	if request.Conditions, err = c.Conditions.Digest(); err != nil {
		return contracts.Receipt{}, err
	}
	var found row
	lookUp := g.mustLookUp(in, id, request, input)
	if lookUp {
		if found, err = g.calls.Get(ctx, in, id); err != nil {
			return contracts.Receipt{}, err
		}
	}
	if !found.Exists() {
		sent, refusal := g.reserve(ctx, in, id, request, c)
		if refusal == nil {
			if size > transfer.Small {
				// The input counts against the request until it has left, and not while the tool runs.
				<-sent.dispatched
				_ = transfer.Resize(ctx, 0)
			}
			return g.awaitSent(ctx, sent, timeout)
		}
		// Shedding load must be cheap, and its caller comes back with the same ID.
		overloaded := errors.Is(refusal, contracts.Overloaded)
		if errors.Is(refusal, storage.ErrUnknown) || (overloaded && lookUp) {
			return contracts.Receipt{}, refusal
		}
		// Another request may have reserved the ID, and replay comes before any refusal (I3).
		if found, err = g.calls.Get(ctx, in, id); err != nil || !found.Exists() {
			return contracts.Receipt{}, cmp.Or(err, refusal)
		}
		if request.Rules().Quota && !overloaded {
			g.quota.Refund(in.Tenant)
		}
	}
	if err := found.Value.Replay(request); err != nil {
		return contracts.Receipt{}, err
	}
	_ = transfer.Resize(ctx, 0)
	return g.awaitReserved(ctx, found.Value, timeout)
}

// mustLookUp reports whether to read a call's ID before trying to reserve it. Most IDs are new, and the commit finds
// one that is not. But a replay must not wait for a turn, for room, for its files to be sent, for secrets,
// or for the host.
func (g *Gateway) mustLookUp(
	in contracts.Namespace, id string, request invocation.Request, input json.RawMessage,
) bool {
	tool, known := g.recallTool(in, request.Tool)
	return !known || len(tool.Value.Granted.Secrets) > 0 || len(input) > transfer.Small ||
		len(contracts.FindFiles(input)) > 0 || request.Conditions != "" || g.needsApproval(request) ||
		(request.Rules().Quota && !g.quota.HasRoom(in.Tenant)) || g.following(callstore.Key(in, id)) != nil
}

// checkSize refuses an input that its tool cannot take, before anything has parsed it.
func (g *Gateway) checkSize(
	ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage,
) error {
	limit, refusal := g.planner.InputLimit(ctx, in, request)
	if refusal == nil {
		refusal = contracts.CheckSize("the input", len(input), limit)
	}
	if refusal == nil {
		return nil
	}
	// Replay comes before any refusal (I3).
	found, err := g.calls.Get(ctx, in, id)
	if err != nil {
		return err
	}
	if !found.Exists() {
		if err := g.executors.CheckRestorePending(ctx); err != nil {
			return err
		}
		return refusal
	}
	// The first input fitted its limit, so one that cannot be spelt within that is another.
	if g.planner.TooLargeFor(ctx, found.Value.Reservation, input) {
		return found.Value.Replay(request)
	}
	return nil
}
