// Package caserun runs cases as keyed calls, and grades their receipts. After a
// crash, running a case again only replays it.
package caserun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

const (
	receiptWait = 5 * time.Second
	retryPause  = 500 * time.Millisecond
	// maxSilence is how long a case may go without an executor, or without an answer
	// from it, before its grade is unknown.
	maxSilence = 30 * time.Second
	// maxStarts bounds the IDs under which a case that did not start goes again.
	maxStarts = 5
)

// Invoker is the only way in which a service runs code, so every run has a receipt.
type Invoker interface {
	// Invoke reserves and dispatches a call, or replays it, and waits a while for it to end.
	Invoke(
		ctx context.Context, in contracts.Namespace, id string, request invocation.Request, payload invocation.Payload,
		timeout time.Duration,
	) (contracts.Receipt, error)
	// Stop asks that a call be cancelled.
	Stop(ctx context.Context, in contracts.Namespace, id string) error
}

// Receipts finds the calls of one scope.
func Receipts(ctx context.Context, store storage.Store, in contracts.Namespace) decision.Receipts {
	return func(id string) (contracts.Receipt, error) { return callstore.Calls{Store: store}.Receipt(ctx, in, id) }
}

// Runner is one pass through some cases. It is safe for concurrent use.
type Runner struct {
	Invoker Invoker
	Store   storage.Store
	In      contracts.Namespace

	// open holds the IDs of the calls that may be running.
	open sync.Map
	// unplaced holds each artifact for which a case has waited in vain for an
	// executor, so that the remaining cases do not each wait as long.
	unplaced sync.Map
}

// Grade runs a case on the request's expected artifact, under IDs that start with
// prefix. It also returns the output, if there is one that counts. An error
// means that the platform, not the tool, got in the way.
func (r *Runner) Grade(
	ctx context.Context, prefix string, request invocation.Request, c contracts.Case,
) (contracts.CaseRun, json.RawMessage, error) {
	if c.Erased {
		return contracts.CaseRun{Grade: contracts.GradeUnknown, Note: "the case was erased"}, nil, nil
	}
	receipt, err := r.Call(ctx, prefix, request, invocation.Payload{Input: c.Input, Conditions: c.Conditions})
	switch refusal, refused := errors.AsType[*contracts.Error](err); {
	case refused && refusal.Code != contracts.OutcomeUnknown:
		return decision.GradeRefusal(refusal), nil, nil
	case err != nil:
		return contracts.CaseRun{}, nil, err
	}
	below, err := decision.Descendants(receipt, Receipts(ctx, r.Store, r.In))
	attempt := decision.Grade(c, request.ExpectedArtifact, receipt, below)
	if !decision.OutputCounts(attempt, receipt) {
		receipt.Output = nil
	}
	return attempt, receipt.Output, err
}

// Call makes one call under IDs that start with prefix: under the next, if the last did not start.
func (r *Runner) Call(
	ctx context.Context, prefix string, request invocation.Request, payload invocation.Payload,
) (contracts.Receipt, error) {
	for start := 1; ; start++ {
		id := prefix + strconv.Itoa(start)
		r.open.Store(id, true)
		receipt, err := r.call(ctx, id, request, payload)
		if receipt.State.Final() {
			r.open.Delete(id)
		}
		if err != nil || receipt.State != contracts.StateNotStarted || start == maxStarts {
			return receipt, err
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

// call repeats one keyed call until it is final, or maxSilence has passed.
func (r *Runner) call(
	ctx context.Context, id string, request invocation.Request, payload invocation.Payload,
) (contracts.Receipt, error) {
	for deadline := time.Now().Add(maxSilence); ctx.Err() == nil; {
		receipt, err := r.Invoker.Invoke(ctx, r.In, id, request, payload, receiptWait)
		_, unplaced := r.unplaced.Load(request.ExpectedArtifact)
		switch expired := time.Now().After(deadline); {
		case errors.Is(err, contracts.NoExecutor) && (expired || unplaced || HasNoRuntime(err)):
			r.unplaced.Store(request.ExpectedArtifact, true)
			return receipt, err
		case contracts.IsAny(err, contracts.NoExecutor, contracts.Overloaded),
			contracts.IsAny(err, contracts.Unavailable, contracts.RestorePending):
			wait.Sleep(ctx, retryPause)
		case err == nil && receipt.State == contracts.StateRunning:
			deadline = time.Now().Add(maxSilence)
		case err != nil || receipt.State.Final() || expired:
			return receipt, err
		}
	}
	return contracts.Receipt{}, ctx.Err()
}

// HasNoRuntime reports whether a call was refused for lack of an executor that waiting will not bring.
func HasNoRuntime(err error) bool {
	refusal, ok := errors.AsType[*contracts.Error](err)
	return ok && refusal.Code == contracts.NoExecutor && refusal.RetryAfter > maxSilence
}

// PadDuration returns once the time since start is 2, 4, 8... seconds, or ctx ends. A tool chooses
// how long it takes on hidden cases, and could spell them out that way (R6). Holding back the verdict
// itself leaves nothing finer to see in a wait, a list, a cancel, a publish or the queue behind it.
func PadDuration(ctx context.Context, start time.Time) {
	padded := 2 * time.Second
	for taken := time.Since(start); padded < taken; {
		padded *= 2
	}
	wait.Sleep(ctx, time.Until(start.Add(padded)))
}
