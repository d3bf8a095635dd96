package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/erasure"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// These start the IDs of the calls that run cases: for evaluations and reviews, and for developments.
	evaluationCalls, testCalls = "_eval:", "_test:"

	callsPerPage = 200
)

// EraseCall stages the erasure of a final call, and makes it the batch's target. The
// whole of its tree goes too, since parents and children pass their payloads to each other.
func (g *Gateway) EraseCall(ctx context.Context, b *erasure.Batch, permit access.Permit, id string) error {
	v, err := g.visible(ctx, permit, id)
	if err != nil {
		return err
	}
	root, err := invocations.Find(ctx, g.store, b.In, cmp.Or(v.Request.Root, id))
	if err == nil && !root.Value.State.Final() {
		err = contracts.StillOpen.Errorf("call %s is %s, and only a final call can be erased: wait for it, or cancel or resolve it", root.Key.ID, root.Value.State)
	}
	if err != nil {
		return err
	}
	calls, err := g.eraseRun(ctx, b, root)
	for _, call := range calls {
		b.Add(call.Request.Tool, call.Request.Input)
	}
	return err
}

// ExpireCall stages the erasure of a final call with those below it.
func (g *Gateway) ExpireCall(ctx context.Context, b *erasure.Batch, id string) error {
	root, err := invocations.Find(ctx, g.store, b.In, id)
	if err == nil {
		_, err = g.eraseTree(ctx, b, root)
	}
	return err
}

// AllCalls sweeps every call that was reserved before the round began.
func (g *Gateway) AllCalls() erasure.Sweep {
	return erasure.Over(g.store, invocations, "", callsPerPage, func(ctx context.Context, b *erasure.Batch, call row) (err error) {
		switch v := call.Value; {
		case v.Request.Parent != "" || v.ReservedAt.After(b.Since):
		case v.State.Final():
			_, err = g.eraseTree(ctx, b, call)
		case v.Request.Caller != invocation.Evaluator: // CaseCalls wait for those
			b.LeaveOpen(v.ID, v.Request.Hidden)
		}
		return err
	})
}

// CaseCalls sweep the calls that ran the target's cases.
func (g *Gateway) CaseCalls() []erasure.Sweep {
	visit := func(ctx context.Context, b *erasure.Batch, call row) (err error) {
		if request := call.Value.Request; b.Covers(request.Tool, request.Input) {
			_, err = g.eraseRun(ctx, b, call)
		}
		return err
	}
	return []erasure.Sweep{erasure.Over(g.store, invocations, evaluationCalls, callsPerPage, visit), erasure.Over(g.store, invocations, testCalls, callsPerPage, visit)}
}

// Collect has an executor drop the next page of results that the store has. It returns "" after the last.
func (g *Gateway) Collect(ctx context.Context, executor, after string) (last string, err error) {
	return g.collectPage(ctx, executor, after)
}

// eraseRun erases a root's tree. For an evaluation's, it also takes the other calls
// of that side and case, among which a scorer's was given the input and the output.
func (g *Gateway) eraseRun(ctx context.Context, b *erasure.Batch, root row) (calls []invocation.Invocation, err error) {
	roots := []row{root}
	if id := root.Key.ID; strings.HasPrefix(id, evaluationCalls) {
		roots, err = invocations.Scan(ctx, g.store, storage.Query{Tenant: b.In.Tenant, Scope: b.In.Scope, Prefix: id[:strings.LastIndex(id, ":")+1], Limit: callsPerPage})
	}
	for _, root := range roots {
		switch v := root.Value; {
		case v.State.Final():
			tree, errTree := g.eraseTree(ctx, b, root)
			calls, err = append(calls, tree...), cmp.Or(err, errTree)
		case v.State == contracts.StateRunning || !v.Overdue(b.Tx.Now):
			b.WaitFor("a call that is running an erased case")
		default:
			b.LeaveOpen(v.ID, v.Request.Hidden)
		}
	}
	return calls, err
}

// eraseTree returns a final call with all those below it, which are final too (I11).
func (g *Gateway) eraseTree(ctx context.Context, b *erasure.Batch, call row) ([]invocation.Invocation, error) {
	v := call.Value
	step, err := invocation.Apply(v, invocation.Erase{}, b.Tx.Now)
	if b.RanAt(v.Executor); step.Changed && b.TakeCall(v.ID, v.Request.Hidden) {
		stage(b.Tx, call, step)
		err = cmp.Or(inputs.Blank(ctx, g.store, b.Tx, b.In, v.ID), results.Blank(ctx, g.store, b.Tx, b.In, v.ID))
	}
	if err != nil {
		return nil, err
	}
	tree := []invocation.Invocation{v}
	for _, id := range v.ChildIDs() {
		child, err := invocations.Find(ctx, g.store, b.In, id)
		if err != nil {
			return nil, err
		}
		below, err := g.eraseTree(ctx, b, child)
		if err != nil {
			return nil, err
		}
		tree = append(tree, below...)
	}
	return tree, nil
}

// receiptIfErased keeps a result that was erased after its call was read from passing for a damaged one.
func (g *Gateway) receiptIfErased(ctx context.Context, v invocation.Invocation, fault error) (contracts.Receipt, error) {
	if errors.Is(fault, storage.ErrCorrupt) {
		if current, err := invocations.Find(ctx, g.store, v.Namespace, v.ID); err == nil && current.Value.Erased {
			return current.Value.Receipt(contracts.Result{}), nil
		}
	}
	return contracts.Receipt{}, fault
}
