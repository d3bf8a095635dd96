package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// Call runs a tool's current release, or a draft, at most once under the caller's ID, and
// waits a while for it to end. A repeat returns the same call.
func (g *Gateway) Call(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.CallRequest,
	wait time.Duration,
) (contracts.Receipt, error) {
	action, needs, isDraft := "call", contracts.CanInvoke, request.Draft != ""
	if isDraft {
		action, needs = "call.draft", contracts.CanDevelop
	}
	permit, err := g.gate.InScope(ctx, caller, scope, action, needs)
	if err := cmp.Or(err, contracts.CheckID(id)); err != nil {
		return contracts.Receipt{}, err
	}
	if isDraft && (!request.Draft.Valid() || request.ExpectedRelease != 0 || request.ExpectedArtifact != "") {
		return contracts.Receipt{}, contracts.InvalidRequest.Errorf(
			"a draft is an artifact's whole digest, and goes with no expectation",
		)
	}
	return g.Invoke(ctx, permit.In, id, invocation.Request{
		Caller:           caller.Subject,
		Tool:             request.Tool,
		ExpectedRelease:  request.ExpectedRelease,
		ExpectedArtifact: cmp.Or(request.Draft, request.ExpectedArtifact),
		Draft:            isDraft,
		GeneratedID:      request.GeneratedID,
	}, request.Input, wait)
}

// Status returns a call's receipt, after waiting a while for it to end.
func (g *Gateway) Status(
	ctx context.Context, caller contracts.Principal, scope, id string, wait time.Duration,
) (contracts.Receipt, error) {
	_, v, err := g.find(
		ctx, caller, scope, id, "call.read", contracts.CanRead, contracts.CanResolve, contracts.CanAudit,
	)
	if err != nil {
		return contracts.Receipt{}, err
	}
	return g.await(ctx, v, wait)
}

// Cancel asks that a call stop, and waits a while for its executor to confirm (I7).
func (g *Gateway) Cancel(
	ctx context.Context, caller contracts.Principal, scope, id string, wait time.Duration,
) (contracts.Receipt, error) {
	permit, v, err := g.find(ctx, caller, scope, id, "call.cancel", contracts.CanResolve)
	if err != nil {
		return contracts.Receipt{}, err
	}
	v, err = g.cancel(ctx, v, func(tx *storage.Tx) error {
		if v.Request.Caller != caller.Subject {
			permit.Audit(tx, id, nil)
		}
		return nil
	})
	if err != nil {
		return contracts.Receipt{}, g.unlessLost(ctx, v, err)
	}
	return g.awaitReserved(ctx, v, wait)
}

// Stop is Cancel for a service that has authorised its caller. It does not wait.
func (g *Gateway) Stop(ctx context.Context, in contracts.Namespace, id string) error {
	_, err := g.cancel(ctx, invocation.Invocation{Reservation: invocation.Reservation{Namespace: in, ID: id}}, nil)
	return err
}

func (g *Gateway) cancel(
	ctx context.Context, v invocation.Invocation, also func(*storage.Tx) error,
) (invocation.Invocation, error) {
	v, err := g.record(ctx, v, invocation.Cancel{}, also)
	if err != nil || v.State.Final() {
		return v, err
	}
	// The request must reach the executor even if its maker hangs up.
	return g.reconcile(g.alive, v, inquiry{grace: promptGrace})
}

// Resolve closes a call as abandoned, unless its executor settles it or says that it is running.
func (g *Gateway) Resolve(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.ResolveRequest,
) (contracts.Receipt, error) {
	permit, err := g.gate.InScope(ctx, caller, scope, "call.resolve", contracts.CanResolve)
	if err := cmp.Or(err, contracts.CheckReference(id), contracts.CheckReason(request.Reason)); err != nil {
		return contracts.Receipt{}, err
	}
	v, err := g.visible(ctx, permit, id)
	if err == nil && !v.State.Final() {
		v, err = g.reconcile(ctx, v, inquiry{fence: true, grace: promptGrace})
	}
	var children []invocation.Invocation
	if err == nil {
		children, err = g.children(ctx, v)
	}
	if err == nil {
		v, err = g.record(
			ctx,
			v,
			invocation.Resolve{By: caller.Subject, Reason: request.Reason, Children: children},
			func(tx *storage.Tx) error {
				permit.Audit(tx, id, map[string]string{"reason": request.Reason})
				return nil
			},
		)
	}
	if err != nil {
		return contracts.Receipt{}, err
	}
	return g.awaitReserved(ctx, v, 0)
}

// find loads a call for an act that invoke or develop allows on the caller's own calls,
// and the other capabilities on anyone's.
func (g *Gateway) find(
	ctx context.Context, caller contracts.Principal, scope, id, action string, anyones ...contracts.Capability,
) (access.Permit, invocation.Invocation, error) {
	permit, err := g.gate.InScope(
		ctx,
		caller,
		scope,
		action,
		append([]contracts.Capability{contracts.CanInvoke, contracts.CanDevelop}, anyones...)...)
	if err := cmp.Or(err, contracts.CheckReference(id)); err != nil {
		return permit, invocation.Invocation{}, err
	}
	v, err := g.visible(ctx, permit, id)
	if err == nil && v.Request.Caller != caller.Subject {
		err = g.gate.Require(ctx, permit, anyones...)
	}
	return permit, v, err
}

// visible loads a call. To all but its caller and auditors, a hidden one is
// exactly like none: its ID alone would give a holdout's size away (R6).
func (g *Gateway) visible(ctx context.Context, permit access.Permit, id string) (invocation.Invocation, error) {
	found, err := invocations.Get(ctx, g.store, permit.In, id)
	if err == nil {
		err = checkCall(g.store, found)
	}
	request := found.Value.Request
	if err == nil &&
		(!found.Exists() || (request.Hidden && request.Caller != permit.Caller.Subject && !permit.Caller.Can(contracts.CanAudit))) {
		return invocation.Invocation{}, cmp.Or(g.fleet.Halted(), contracts.NotFound.Errorf("there is no call %q", id))
	}
	return found.Value, err
}

// Exhibit returns a final call with its input, to a caller who may read it, for a change that
// copies them and so must not outlive their erasure. A hidden case is refused even to an auditor (R6).
func (g *Gateway) Exhibit(
	ctx context.Context, tx *storage.Tx, caller contracts.Principal, scope, id string,
) (contracts.Receipt, json.RawMessage, error) {
	_, v, err := g.find(
		ctx, caller, scope, id, "call.read", contracts.CanRead, contracts.CanResolve, contracts.CanAudit,
	)
	switch {
	case err != nil:
	case v.Request.Hidden:
		err = contracts.InvalidRequest.Errorf("call %s ran a hidden case, which no model may see", id)
	case !v.State.Final():
		err = contracts.StillOpen.Errorf("call %s is %s: wait for it to end", id, v.State)
	case v.Recovered:
		err = contracts.InvalidRequest.Errorf("the input of call %s was lost in a restore", id)
	}
	if err != nil {
		return contracts.Receipt{}, nil, err
	}
	receipt, errReceipt := g.receipt(ctx, v)
	input, errInput := inputs.Load(ctx, g.store, v.Namespace, id, v.Request.Input)
	// Read last, so that an erasure in between is not taken for damage.
	current, err := invocations.Find(ctx, g.store, v.Namespace, id)
	if current.Guard(tx); current.Value.Erased {
		err = contracts.InvalidRequest.Errorf("the input of call %s was erased", id)
	}
	return receipt, input, cmp.Or(err, errReceipt, errInput)
}
