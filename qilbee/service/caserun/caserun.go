// Package caserun runs cases as keyed calls, and grades their receipts. After a
// crash, running a case again only replays it.
package caserun

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
)

const (
	receiptWait = 5 * time.Second
	retryPause  = 500 * time.Millisecond
	// patience is how long a case may go without an executor, or without word
	// from it, before its grade is unknown.
	patience = 30 * time.Second
	// maxStarts bounds the IDs under which a case that did not start goes again.
	maxStarts = 5
)

// Invoker is the only way in which a service runs code, so every run has a receipt.
type Invoker interface {
	// Invoke reserves and dispatches a call, or replays it, and waits a while for it to end.
	Invoke(
		ctx context.Context, in contracts.Namespace, id string, request invocation.Request, input json.RawMessage,
		wait time.Duration,
	) (contracts.Receipt, error)
	// Stop asks that a call be cancelled.
	Stop(ctx context.Context, in contracts.Namespace, id string) error
}

// Receipts finds the calls of one scope.
func Receipts(ctx context.Context, calls callstore.Calls, in contracts.Namespace) decision.Receipts {
	return func(id string) (contracts.Receipt, error) { return calls.Receipt(ctx, in, id) }
}

// Runner is one pass through some cases. It is safe for concurrent use.
type Runner struct {
	Invoker Invoker
	Calls   callstore.Calls
	In      contracts.Namespace

	// open holds the IDs of the calls that may be running.
	open sync.Map
	// stranded holds each artifact for which a case has waited in vain for an
	// executor, so that the remaining cases do not each wait as long.
	stranded sync.Map
}

// Grade runs a case on the request's expected artifact, under IDs that start with
// prefix. It also returns the output, if there is one that counts. An error
// means that the platform, not the tool, got in the way.
func (r *Runner) Grade(
	ctx context.Context, prefix string, request invocation.Request, c contracts.Case,
) (contracts.Attempt, json.RawMessage, error) {
	if c.Erased {
		return contracts.Attempt{Grade: contracts.GradeUnknown, Note: "the case was erased"}, nil, nil
	}
	for start := 1; ; start++ {
		id := prefix + strconv.Itoa(start)
		r.open.Store(id, true)
		receipt, err := r.call(ctx, id, request, c.Input)
		if receipt.State.Final() {
			r.open.Delete(id)
		}
		if refusal, refused := errors.AsType[*contracts.Error](err); refused &&
			refusal.Code != contracts.OutcomeUnknown {
			return decision.GradeRefusal(refusal), nil, nil
		}
		if err != nil || receipt.State != contracts.StateNotStarted || start == maxStarts {
			below, errBelow := decision.Descendants(receipt, Receipts(ctx, r.Calls, r.In))
			attempt := decision.Grade(c, request.ExpectedArtifact, receipt, below)
			if receipt.State != contracts.StateSucceeded || attempt.Grade == contracts.GradeUnknown {
				receipt.Output = nil
			}
			return attempt, receipt.Output, cmp.Or(err, errBelow)
		}
	}
}

// StopOpen cancels the calls that the pass has left behind.
func (r *Runner) StopOpen(ctx context.Context) (err error) {
	for id := range r.open.Range {
		if errStop := r.Invoker.Stop(ctx, r.In, fmt.Sprint(id)); !errors.Is(errStop, contracts.NotFound) {
			err = errors.Join(err, errStop)
		}
	}
	return err
}

// call repeats one keyed call until it is final, or patience runs out.
func (r *Runner) call(
	ctx context.Context, id string, request invocation.Request, input json.RawMessage,
) (contracts.Receipt, error) {
	for deadline := time.Now().Add(patience); ctx.Err() == nil; {
		receipt, err := r.Invoker.Invoke(ctx, r.In, id, request, input, receiptWait)
		_, stranded := r.stranded.Load(request.ExpectedArtifact)
		switch expired := time.Now().After(deadline); {
		case errors.Is(err, contracts.NoExecutor) && (expired || stranded || retryAfter(err) > patience):
			r.stranded.Store(request.ExpectedArtifact, true)
			return receipt, err
		case contracts.IsAny(err, contracts.NoExecutor, contracts.Overloaded, contracts.Unavailable, contracts.RestorePending):
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		case err == nil && receipt.State == contracts.StateRunning:
			deadline = time.Now().Add(patience)
		case err != nil || receipt.State.Final() || expired:
			return receipt, err
		}
	}
	return contracts.Receipt{}, ctx.Err()
}

func retryAfter(err error) time.Duration {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return refusal.RetryAfter
	}
	return 0
}
