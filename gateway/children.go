package gateway

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// serveChildRequests does for a running composite what its executor's verified report asks: it reserves
// the next child, and answers for those that have ended. Any gateway may, at any
// time, since the parent's record settles what becomes of each request.
func (g *Gateway) serveChildRequests(
	ctx context.Context, v invocation.Invocation, report contracts.Report, options askOptions,
) (invocation.Invocation, error) {
	if len(report.Evidence.Waiting) == 0 || v.State.Final() {
		return v, nil
	}
	if request := report.Request; request != nil && request.Number == len(v.Requests)+1 {
		err := g.reserveChild(ctx, v, *request)
		if _, temporary := errors.AsType[*contracts.Error](err); temporary {
			wait.Sleep(ctx, min(options.wait, askAgain))
		} else if err != nil && !errors.Is(err, invocation.ErrNotWanted) {
			return v, err
		}
		find := g.calls.Find
		if err == nil {
			find = g.recall
		}
		current, err := find(ctx, v.Namespace, v.ID)
		if err != nil {
			return v, err
		}
		g.remember(current, nil)
		v = current.Value
	}
	for _, number := range report.Evidence.Waiting {
		if number < 1 || number > len(v.Requests) {
			continue
		}
		if err := g.answerIfEnded(ctx, v, number); err != nil {
			return v, err
		}
	}
	return v, nil
}

// reserveChild records a lasting refusal for the tool to be told. It returns
// one that may pass, and the tool goes on waiting.
func (g *Gateway) reserveChild(ctx context.Context, parent invocation.Invocation, asked contracts.ChildRequest) error {
	components, err := g.planner.Components(ctx, parent.Reservation)
	if err != nil {
		return err
	}
	err = contracts.NotFound.Errorf("%s did not declare this child", parent.Request.Tool)
	at := slices.IndexFunc(components, func(c contracts.Component) bool { return c.Tool == asked.Tool })
	requested := invocation.ChildRequested{Number: asked.Number}
	if at >= 0 {
		requested.Tool = asked.Tool
		request := parent.ChildRequest(asked.Number, components[at])
		if request.Input, err = digest.JSON(asked.Input); err == nil {
			err = g.collectForChild(ctx, parent, asked.Input)
		}
		c := content{Payload: invocation.Payload{Input: asked.Input}}
		if err == nil {
			c.Conditions, c.answered, err = g.calls.TreeConditions(ctx, parent)
		}
		if err == nil {
			_, err = g.reserve(ctx, parent.Namespace, parent.ChildID(asked.Number), request, c)
		}
	}
	refusal, ok := errors.AsType[*contracts.Error](err)
	if ok && refusal.Code != contracts.RestorePending && (refusal.RetryAfter == 0 || refusal.RetryAfter > longPoll) {
		requested.Refusal = contracts.RefusedChild(refusal.Code, refusal.Message).Error
		_, err = g.record(ctx, parent, requested, nil)
	}
	return err
}

// stageChild stages a child's place in its tree, and returns its ancestors as they will be stored. Writing
// the parent is what keeps a child from being reserved once the parent is cancelled or has ended (I11).
func stageChild(
	tx *storage.Tx, descent invocation.Ancestry, find func(id string) (row, error),
) (ancestors []row, err error) {
	events := map[string][]invocation.Event{descent.Parent: {invocation.ChildRequested{Number: descent.Number}}}
	events[descent.Root] = append(events[descent.Root], invocation.DescendantAdded{})
	for _, id := range slices.Compact([]string{descent.Parent, descent.Root}) {
		ancestor, err := find(id)
		if err != nil {
			return nil, err
		}
		for _, event := range events[id] {
			step, err := invocation.Apply(ancestor.Value, event, tx.Now)
			if err != nil {
				return nil, err
			}
			ancestor.Value = step.Next
		}
		ancestor.Put(tx)
		ancestor.Version++
		ancestors = append(ancestors, ancestor)
	}
	return ancestors, nil
}

func (g *Gateway) answerIfEnded(ctx context.Context, parent invocation.Invocation, number int) error {
	if refusal := parent.Requests[number-1].Refusal; refusal != nil {
		g.answer(ctx, parent, number, contracts.ChildAnswer{State: contracts.StateNotStarted, Error: refusal})
		return nil
	}
	id := parent.ChildID(number)
	if g.following(callstore.Key(parent.Namespace, id)) != nil {
		return nil // settling it notifies its parent
	}
	found, err := g.calls.Find(ctx, parent.Namespace, id)
	child := found.Value
	if err == nil && !child.State.Final() {
		child, err = g.reconcile(ctx, child, askOptions{grace: promptGrace})
	}
	if err != nil {
		return err
	}
	return g.answerFor(ctx, parent, child, nil)
}

// answerFor tells a parent of a child, if there is anything to tell. It reads the child's result if that is nil.
func (g *Gateway) answerFor(
	ctx context.Context, parent, child invocation.Invocation, result *contracts.Result,
) (err error) {
	switch {
	case child.Stuck():
		if parent, err = g.record(ctx, parent, invocation.ChildUnknown{}, nil); err != nil {
			return err
		}
	case !child.State.Final():
		return nil
	}
	var receipt contracts.Receipt
	if result != nil {
		receipt = child.Receipt(*result)
	} else if receipt, err = g.calls.ReceiptOf(ctx, child); err != nil {
		return err
	}
	answer := contracts.ChildAnswer{ID: child.ID, State: receipt.State, Output: receipt.Output, Error: receipt.Error}
	answer.Files = receipt.Files
	g.answer(ctx, parent, child.Request.Number, answer)
	return nil
}

// answer may fail unseen: the executor lists the request as waiting until an answer arrives.
func (g *Gateway) answer(ctx context.Context, parent invocation.Invocation, number int, answer contracts.ChildAnswer) {
	ctx, cancel := context.WithTimeout(ctx, promptGrace)
	defer cancel()
	if client, err := g.executors.Client(ctx, parent.Executor); err == nil {
		_ = client.Answer(ctx, executor.Answer{Ticket: parent.Ticket(), Number: number, ChildAnswer: answer})
	}
}

// notifyParent passes a child's end on at once, which otherwise waits for the parent's next reconciliation.
func (g *Gateway) notifyParent(ctx context.Context, child invocation.Invocation, result *contracts.Result) {
	found, err := g.recall(ctx, child.Namespace, child.Request.Parent)
	switch parent := found.Value; {
	case err != nil || parent.State.Final():
	case !parent.Closing():
		err = g.answerFor(ctx, parent, child, result)
	default:
		_, err = g.settleIfChildrenEnded(ctx, parent)
	}
	if err != nil && ctx.Err() == nil {
		g.log.WarnContext(
			ctx, "a parent is left for reconciliation", "operation", child.Ticket().Operation, "error", err,
		)
	}
}

// closeChildren cancels the open children of a call that has ended or is cancelled, and settles it if it can.
func (g *Gateway) closeChildren(
	ctx context.Context, v invocation.Invocation, timeout time.Duration,
) (invocation.Invocation, error) {
	children, err := g.calls.Children(ctx, v)
	if err != nil {
		return v, err
	}
	if !slices.ContainsFunc(children, func(child invocation.Invocation) bool { return !child.State.Final() }) {
		return g.record(ctx, v, invocation.ChildrenRead{Children: children}, nil)
	}
	var cancels errgroup.Group
	for _, child := range children {
		if !child.State.Final() {
			cancels.Go(func() error {
				_, err := g.cancel(ctx, child, nil)
				return err
			})
		}
	}
	if err := cancels.Wait(); err != nil {
		return v, err
	}
	v, err = g.settleIfChildrenEnded(ctx, v)
	if v.State == contracts.StateRunning && v.Ended {
		wait.Sleep(ctx, min(timeout, askAgain)) // there is no executor to hold a question open
	}
	return v, err
}

func (g *Gateway) settleIfChildrenEnded(ctx context.Context, v invocation.Invocation) (invocation.Invocation, error) {
	children, err := g.calls.Children(ctx, v)
	if err != nil {
		return v, err
	}
	return g.record(ctx, v, invocation.ChildrenRead{Children: children}, nil)
}
