package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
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
	root, err := g.topmost(ctx, b, v)
	if err == nil && !root.Value.State.Final() {
		err = contracts.StillOpen.Errorf(
			"call %s is %s, and only a final call can be erased: wait for it, or cancel or resolve it", root.Key.ID,
			root.Value.State,
		)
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

// topmost is the root of a call's tree, unless that is damaged, or a restore has lost it.
func (g *Gateway) topmost(ctx context.Context, b *erasure.Batch, v invocation.Invocation) (top row, err error) {
	for id := v.ID; id != ""; id = top.Value.Request.Parent {
		above, err := invocations.Get(ctx, g.store, v.Namespace, id)
		if err != nil || !above.Exists() {
			return top, b.PassOver(err)
		}
		top = above
	}
	return top, nil
}

// ExpireCall stages the erasure of a final call with those below it. A child is left to go with its parent.
func (g *Gateway) ExpireCall(ctx context.Context, b *erasure.Batch, id string) error {
	call, err := invocations.Find(ctx, g.store, b.In, id)
	if err != nil {
		return err
	}
	return g.eraseFromTop(ctx, b, call)
}

// AllCalls sweeps every call that was reserved before the round began.
func (g *Gateway) AllCalls() erasure.Sweep {
	return erasure.Over(
		g.store,
		invocations,
		"",
		callsPerPage,
		func(ctx context.Context, b *erasure.Batch, call row) error {
			// CaseCalls wait for the open calls of cases.
			if v := call.Value; v.ReservedAt.After(b.Since) ||
				(v.Request.Caller == invocation.Evaluator && !v.State.Final()) {
				return nil
			}
			return g.eraseFromTop(ctx, b, call)
		},
	)
}

// eraseFromTop erases a call's tree, unless that is still for its parent to do. After a restore, a child may have lost its parent, or outlived it.
func (g *Gateway) eraseFromTop(ctx context.Context, b *erasure.Batch, call row) error {
	if id := call.Value.Request.Parent; id != "" {
		parent, err := invocations.Get(ctx, g.store, b.In, id)
		// A damaged parent erases no child. It may be open, though, so retention keeps off.
		orphan := b.Everything && storage.IsDamage(err)
		if !orphan && (err != nil || (parent.Exists() && !parent.Value.Erased)) {
			return err
		}
	}
	_, err := g.eraseTree(ctx, b, call)
	return err
}

// CaseCalls sweep the calls that ran the target's cases.
func (g *Gateway) CaseCalls() []erasure.Sweep {
	visit := func(ctx context.Context, b *erasure.Batch, call row) (err error) {
		request := call.Value.Request
		if request.Hidden {
			request.Tool = "" // as for its suite, so that the run goes only if the case does
		}
		if b.Covers(request.Tool, request.Input) {
			_, err = g.eraseRun(ctx, b, call)
		}
		return err
	}
	return []erasure.Sweep{
		erasure.Over(g.store, invocations, evaluationCalls, callsPerPage, visit),
		erasure.Over(g.store, invocations, testCalls, callsPerPage, visit),
	}
}

// Collect has an executor drop the next page of results that the store has. It
// returns "" after the last, and fails if the executor keeps one of an erased call.
func (g *Gateway) Collect(ctx context.Context, executor, after string) (last string, err error) {
	if last, err = g.collectPage(ctx, executor, after); err != nil || last == "" {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, backgroundGrace)
	defer cancel()
	client, err := g.fleet.Reach(ctx, executor)
	if err != nil {
		return "", err
	}
	kept, err := client.Unacknowledged(ctx, after)
	for _, ticket := range kept {
		switch call, err := locate(ctx, g.store, ticket); {
		case errors.Is(err, storage.ErrUnavailable):
			return "", err
		case call.Value.Erased && ticket.Operation <= last:
			return "", errors.New("the executor still has the result of an erased call")
		}
	}
	return last, err
}

// eraseRun erases a root's tree. For an evaluation's, it also takes the other calls
// of that side and case, among which a scorer's was given the input and the output.
func (g *Gateway) eraseRun(ctx context.Context, b *erasure.Batch, root row) (calls []invocation.Invocation, err error) {
	roots := []row{root}
	if id := root.Key.ID; strings.HasPrefix(id, evaluationCalls) {
		roots, err = g.siblings(ctx, b, id)
	}
	for _, root := range roots {
		if v := root.Value; !v.State.Final() && (v.State == contracts.StateRunning || !v.Overdue(b.Tx.Now)) {
			b.WaitFor("a call that is running an erased case")
			continue
		}
		tree, errTree := g.eraseTree(ctx, b, root)
		calls, err = append(calls, tree...), cmp.Or(err, errTree)
	}
	return calls, err
}

// eraseTree erases a call with all those below it, and returns them. One that is open keeps its children too.
func (g *Gateway) eraseTree(ctx context.Context, b *erasure.Batch, call row) ([]invocation.Invocation, error) {
	v := call.Value
	if v.ID != call.Key.ID { // or it would erase another call's payloads
		return nil, b.PassOver(storage.ErrCorrupt)
	}
	step, err := invocation.Apply(v, invocation.Erase{}, b.Tx.Now)
	if errors.Is(err, contracts.StillOpen) {
		b.LeaveOpen(v.ID, v.Request.Hidden)
		return nil, nil
	}
	if b.RanAt(v.Executor); step.Changed && b.TakeCall(v.ID, v.Request.Hidden) {
		stage(b.Tx, call, step)
		err = cmp.Or(inputs.Blank(ctx, g.store, b.Tx, b.In, v.ID), results.Blank(ctx, g.store, b.Tx, b.In, v.ID))
	}
	tree := []invocation.Invocation{v}
	if err != nil || !v.Composite {
		return tree, err
	}
	// By their IDs, since a parent that was recovered from a journal does not list its children.
	children, err := g.siblings(ctx, b, v.ChildID(1))
	for _, child := range children {
		below, errBelow := g.eraseTree(ctx, b, child)
		tree, err = append(tree, below...), cmp.Or(err, errBelow)
	}
	return tree, err
}

// siblings finds the calls whose IDs differ from one of the platform's only after its last colon.
func (g *Gateway) siblings(ctx context.Context, b *erasure.Batch, id string) (whole []row, err error) {
	found, err := invocations.Salvage(ctx, g.store, storage.Query{
		Tenant: b.In.Tenant,
		Scope:  b.In.Scope,
		Prefix: id[:strings.LastIndex(id, ":")+1],
		Limit:  contracts.MaxChildren,
	})
	for _, call := range found {
		if err = cmp.Or(err, b.PassOver(call.Damage)); call.Damage == nil {
			whole = append(whole, call.Row)
		}
	}
	return whole, err
}

// receiptIfErased keeps a result that was erased after its call was read from passing for a damaged one.
func (g *Gateway) receiptIfErased(
	ctx context.Context, v invocation.Invocation, fault error,
) (contracts.Receipt, error) {
	if errors.Is(fault, storage.ErrCorrupt) {
		if current, err := invocations.Find(ctx, g.store, v.Namespace, v.ID); err == nil && current.Value.Erased {
			return current.Value.Receipt(contracts.Result{}), nil
		}
	}
	return contracts.Receipt{}, storage.ReportDamage(g.store, fault)
}
