package erasure

import (
	"context"
	"errors"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/mediatype"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// These start the IDs of the calls that run cases: for evaluations and reviews, and for developments.
	evaluationCalls, testCalls = "_eval:", "_test:"

	callsPerPage = 200
)

// eraseCall stages the erasure of a final call, and makes it the batch's target. The
// whole of its tree goes too, since parents and children pass their payloads to each other.
func (s *Service) eraseCall(ctx context.Context, b *Batch, permit access.Permit, id string) error {
	v, err := s.gateway.Visible(ctx, permit, id)
	if err != nil {
		return err
	}
	root, err := s.findRoot(ctx, b, v)
	if err == nil && !root.Value.State.Final() {
		err = contracts.StillOpen.Errorf(
			"call %s is %s, and only a final call can be erased: wait for it, or cancel or resolve it", root.Key.ID,
			root.Value.State,
		)
	}
	if err != nil {
		return err
	}
	calls, err := s.eraseRun(ctx, b, root)
	if err != nil {
		return err
	}
	for _, call := range calls {
		b.add(call.Request.Tool, call.Request.Input)
		// A case that was saved from the call has fixtures in place of its inline files.
		input, err := callstore.Inputs.SalvageOne(ctx, s.store, b.In, call.ID)
		if err != nil {
			return err
		}
		if saved, err := digest.JSON(
			casefile.AsFixtures(input.Value, mediatype.Of),
		); err == nil &&
			contracts.IsObject(input.Value) {
			b.add(call.Request.Tool, saved)
		}
	}
	return nil
}

// findRoot is the root of a call's tree, unless that is damaged, or a restore has lost it.
func (s *Service) findRoot(ctx context.Context, b *Batch, v invocation.Invocation) (top callstore.Row, err error) {
	for id := v.ID; id != ""; id = top.Value.Request.Parent {
		above, err := callstore.Invocations.Get(ctx, s.store, v.Namespace, id)
		if err != nil || !above.Exists() {
			return top, b.PassOver(err)
		}
		top = above
	}
	return top, nil
}

// expireCall stages the erasure of a final call with those below it. A child is left to go with its parent.
func (s *Service) expireCall(ctx context.Context, b *Batch, id string) error {
	call, err := callstore.Invocations.Find(ctx, s.store, b.In, id)
	if err != nil {
		return err
	}
	return s.eraseFromTop(ctx, b, call)
}

// allCalls sweeps every call that was reserved before the round began.
func (s *Service) allCalls() Sweep {
	return Over(
		s.store,
		callstore.Invocations,
		"",
		callsPerPage,
		func(ctx context.Context, b *Batch, call callstore.Row) error {
			// caseCalls wait for the open calls of cases.
			if v := call.Value; v.ReservedAt.After(b.Since) ||
				(v.Request.Caller == invocation.Evaluator && !v.State.Final()) {
				return nil
			}
			return s.eraseFromTop(ctx, b, call)
		},
	)
}

// eraseFromTop erases a call's tree, unless that is still for its parent to do. After a restore, a child may have lost its parent, or outlived it.
func (s *Service) eraseFromTop(ctx context.Context, b *Batch, call callstore.Row) error {
	if id := call.Value.Request.Parent; id != "" {
		parent, err := callstore.Invocations.Get(ctx, s.store, b.In, id)
		// A damaged parent erases no child. It may be open, though, so retention keeps off.
		orphan := b.Everything && storage.IsDamage(err)
		if !orphan && (err != nil || (parent.Exists() && !parent.Value.Erased)) {
			return err
		}
	}
	_, err := s.eraseTree(ctx, b, call)
	return err
}

// caseCalls sweep the calls that ran the target's cases, or replayed its inputs.
func (s *Service) caseCalls() []Sweep {
	visit := func(ctx context.Context, b *Batch, call callstore.Row) (err error) {
		request := call.Value.Request
		if request.Rules().Hidden {
			request.Tool = "" // as for its suite, so that the run goes only if the case does
		}
		if b.Covers(request.Tool, request.Input) {
			_, err = s.eraseRun(ctx, b, call)
		}
		return err
	}
	return []Sweep{
		Over(s.store, callstore.Invocations, evaluationCalls, callsPerPage, visit),
		Over(s.store, callstore.Invocations, testCalls, callsPerPage, visit),
		Over(s.store, callstore.Invocations, invocation.Copies, callsPerPage, visit),
	}
}

// eraseRun erases a root's tree. For an evaluation's, it also takes the other calls
// of that side and case, among which a scorer's was given the input and the output.
func (s *Service) eraseRun(
	ctx context.Context, b *Batch, root callstore.Row,
) (calls []invocation.Invocation, err error) {
	roots := []callstore.Row{root}
	if id := root.Key.ID; strings.HasPrefix(id, evaluationCalls) {
		if roots, err = s.siblings(ctx, b, id); err != nil {
			return nil, err
		}
	}
	for _, root := range roots {
		if v := root.Value; !v.State.Final() && (v.State == contracts.StateRunning || !v.Overdue(b.Tx.Now)) {
			b.WaitFor("a call that is running an erased case")
			continue
		}
		tree, err := s.eraseTree(ctx, b, root)
		if err != nil {
			return nil, err
		}
		calls = append(calls, tree...)
	}
	return calls, nil
}

// eraseTree erases a call with all those below it, and returns them. One that is open keeps its children too.
func (s *Service) eraseTree(ctx context.Context, b *Batch, call callstore.Row) ([]invocation.Invocation, error) {
	v := call.Value
	if v.ID != call.Key.ID { // or it would erase another call's payloads
		return nil, b.PassOver(storage.ErrCorrupt)
	}
	step, err := invocation.Apply(v, invocation.Erase{}, b.Tx.Now)
	if errors.Is(err, contracts.StillOpen) {
		b.leaveOpen(v.ID, v.Request.Rules().Hidden)
		return nil, nil
	}
	b.ranAt(v.Executor)
	if step.Changed && b.takeCall(v.ID, v.Request.Rules().Hidden) {
		callstore.Stage(b.Tx, call, step)
		if err := s.blankPayloads(ctx, b, v); err != nil {
			return nil, err
		}
	}
	if err == nil && v.Request.Root == "" {
		err = s.releaseTree(ctx, b, v)
	}
	if err == nil && b.expiring && v.Copies > 0 {
		err = s.expireCopies(ctx, b, v)
	}
	tree := []invocation.Invocation{v}
	if err != nil || !v.Composite {
		return tree, err
	}
	// By their IDs, since a parent that was recovered from a journal does not list its children.
	children, err := s.siblings(ctx, b, v.ChildID(1))
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		below, err := s.eraseTree(ctx, b, child)
		if err != nil {
			return nil, err
		}
		tree = append(tree, below...)
	}
	return tree, nil
}

// expireCopies erases the calls that replayed one. If they do not all fit in the batch, the call is visited again.
func (s *Service) expireCopies(ctx context.Context, b *Batch, v invocation.Invocation) error {
	query := storage.Query{Tenant: b.In.Tenant, Scope: b.In.Scope, Prefix: v.CopyPrefix(), Limit: v.Copies}
	copies, err := callstore.Invocations.Salvage(ctx, s.store, query)
	for _, call := range copies {
		switch {
		case call.Damage != nil:
			b.damaged = true
		case call.Value.Erased:
		case b.weight >= 2*batchCalls:
			b.WaitFor("more copies of a call")
		default:
			if _, err := s.eraseRun(ctx, b, call.Row); err != nil {
				return err
			}
		}
	}
	return err
}

func (s *Service) blankPayloads(ctx context.Context, b *Batch, v invocation.Invocation) error {
	if err := meter.NoteErasure(ctx, s.store, b.Tx, v); err != nil {
		return err
	}
	if v.StoresConditions() {
		if err := callstore.Conditions.Blank(ctx, s.store, b.Tx, b.In, v.ID); err != nil {
			return err
		}
	}
	if err := callstore.Inputs.Blank(ctx, s.store, b.Tx, b.In, v.ID); err != nil {
		return err
	}
	return callstore.Results.Blank(ctx, s.store, b.Tx, b.In, v.ID)
}

// siblings finds the calls whose IDs differ from one of the platform's only after its last colon.
func (s *Service) siblings(ctx context.Context, b *Batch, id string) ([]callstore.Row, error) {
	prefix := id[:strings.LastIndex(id, ":")+1]
	query := storage.Query{Tenant: b.In.Tenant, Scope: b.In.Scope, Prefix: prefix, Limit: contracts.MaxChildren}
	found, err := callstore.Invocations.Salvage(ctx, s.store, query)
	intact := storage.Undamaged(found)
	b.damaged = b.damaged || len(intact) < len(found)
	return intact, err
}
