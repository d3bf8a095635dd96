package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// readers may read anyone's calls.
var readers = contracts.CallReaders()

// Call runs a tool's current release, or a draft, at most once under the caller's ID, and
// waits a while for it to end. A repeat returns the same call.
func (g *Gateway) Call(
	ctx context.Context, caller contracts.Principal, scope, id string,
	request contracts.CallRequest, timeout time.Duration,
) (contracts.Receipt, error) {
	purpose, action, needs := invocation.Live, "call", contracts.CanInvoke
	switch {
	case request.Record:
		purpose, action, needs = invocation.Recording, "call.record", contracts.CanDevelop
	case request.Draft != "":
		purpose, action, needs = invocation.Draft, "call.draft", contracts.CanDevelop
	}
	permit, err := g.gate.InScope(ctx, caller, scope, action, needs)
	if err == nil && request.Record {
		err = g.gate.Require(ctx, permit, contracts.CanPolicyAdmin)
	}
	if err != nil {
		return contracts.Receipt{}, err
	}
	if err := checkCall(id, request); err != nil {
		return contracts.Receipt{}, err
	}
	asked := invocation.Request{
		Purpose: purpose, Caller: caller.Subject, Tool: request.Tool, GeneratedID: request.GeneratedID,
		Key:             &caller.Grant,
		ExpectedRelease: request.ExpectedRelease, ExpectedArtifact: cmp.Or(request.Draft, request.ExpectedArtifact),
	}
	c := content{Payload: invocation.Payload{Input: request.Input}}
	if request.Record {
		detail := map[string]string{"call": id, "artifact": string(request.Draft)}
		asked.Consent, c.audit = invocation.ByAdministrator, func(tx *storage.Tx) { permit.Audit(tx, asked.Tool, detail) }
	}
	return g.invoke(ctx, permit.In, id, asked, c, timeout)
}

func checkCall(id string, request contracts.CallRequest) error {
	if err := contracts.CheckID(id); err != nil {
		return err
	}
	switch expects := request.ExpectedRelease != 0 || request.ExpectedArtifact != ""; {
	case request.Record && request.Draft == "":
		return contracts.InvalidRequest.Errorf(`"record" goes with "draft", the digest of the artifact to run`)
	case request.Draft != "" && (!request.Draft.Valid() || expects):
		return contracts.InvalidRequest.Errorf("a draft is an artifact's whole digest, and goes with no expectation")
	}
	return nil
}

// Open lists a scope's calls that are not final, as they are stored.
func (g *Gateway) Open(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.Receipt], error) {
	if _, err := g.gate.InScope(ctx, caller, scope, "call.list", readers...); err != nil {
		return contracts.Page[contracts.Receipt]{}, err
	}
	return g.calls.Open(ctx, caller, scope, page)
}

// Status returns a call's receipt, after waiting a while for it to end.
func (g *Gateway) Status(
	ctx context.Context, caller contracts.Principal, scope, id string, timeout time.Duration,
) (contracts.Receipt, error) {
	_, v, err := g.find(ctx, caller, scope, id, "call.read", readers...)
	if err != nil {
		return contracts.Receipt{}, err
	}
	return g.await(ctx, v, timeout)
}

// Cancel asks that a call stop, and waits a while for its executor to confirm (I7).
func (g *Gateway) Cancel(
	ctx context.Context, caller contracts.Principal, scope, id string, timeout time.Duration,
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
	return g.awaitReserved(ctx, v, timeout)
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
	return g.reconcile(g.alive, v, askOptions{grace: promptGrace})
}

// Resolve closes a call as abandoned, unless its executor settles it or says that it is running.
func (g *Gateway) Resolve(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.ResolveRequest,
) (contracts.Receipt, error) {
	permit, err := g.gate.InScope(ctx, caller, scope, "call.resolve", contracts.CanResolve)
	if err != nil {
		return contracts.Receipt{}, err
	}
	if err := cmp.Or(contracts.CheckReference(id), contracts.CheckReason(request.Reason)); err != nil {
		return contracts.Receipt{}, err
	}
	v, err := g.Visible(ctx, permit, id)
	if err == nil && !v.State.Final() {
		v, err = g.reconcile(ctx, v, askOptions{fence: true, grace: promptGrace})
	}
	var children []invocation.Invocation
	if err == nil {
		children, err = g.calls.Children(ctx, v)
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
	ctx context.Context, caller contracts.Principal, scope, id, action string, onAnyCall ...contracts.Capability,
) (access.Permit, invocation.Invocation, error) {
	permit, err := g.gate.InScope(
		ctx, caller, scope, action,
		append([]contracts.Capability{contracts.CanInvoke, contracts.CanDevelop}, onAnyCall...)...,
	)
	if err == nil {
		err = contracts.CheckReference(id)
	}
	if err != nil {
		return permit, invocation.Invocation{}, err
	}
	v, err := g.Visible(ctx, permit, id)
	if err == nil && v.Request.Caller != caller.Subject {
		err = g.gate.Require(ctx, permit, onAnyCall...)
	}
	return permit, v, err
}

// Visible loads a call. To all but its caller and auditors, a hidden one is
// exactly like none: its ID alone would give a holdout's size away (R6).
func (g *Gateway) Visible(ctx context.Context, permit access.Permit, id string) (invocation.Invocation, error) {
	found, err := g.calls.Get(ctx, permit.In, id)
	request, caller := found.Value.Request, permit.Caller
	hidden := request.Rules().Hidden && request.Caller != caller.Subject && !caller.Can(contracts.CanAudit)
	if err == nil && (!found.Exists() || hidden) {
		return invocation.Invocation{}, cmp.Or(
			g.executors.Halted(), contracts.NotFound.Errorf("there is no call %q", id),
		)
	}
	return found.Value, err
}

// CallWithInput returns a final call with its input, to a caller who may read it, for a change that
// copies them and so must not outlive their erasure. A hidden case is refused even to an auditor (R6).
func (g *Gateway) CallWithInput(
	ctx context.Context, tx *storage.Tx, caller contracts.Principal, scope, id string,
) (contracts.Receipt, json.RawMessage, error) {
	_, v, err := g.find(ctx, caller, scope, id, "call.read", readers...)
	switch {
	case err != nil:
	case v.Request.Rules().Hidden:
		err = contracts.InvalidRequest.Errorf("call %s ran a hidden case, which no model may see", id)
	case !v.State.Final():
		err = contracts.StillOpen.Errorf("call %s is %s: wait for it to end", id, v.State)
	default:
		err = checkHasInput(v)
	}
	if err != nil {
		return contracts.Receipt{}, nil, err
	}
	receipt, unread := g.calls.ReceiptOf(ctx, v)
	var input json.RawMessage
	if unread == nil {
		input, unread = callstore.Inputs.Load(ctx, g.store, v.Namespace, id, v.Request.Input)
	}
	// Read last, so that an erasure in between is not taken for damage.
	current, err := g.calls.Find(ctx, v.Namespace, id)
	current.Guard(tx)
	if err != nil {
		return receipt, nil, err
	}
	return receipt, input, cmp.Or(checkHasInput(current.Value), unread)
}

// Input returns what a call was given, to whoever may read its receipt.
func (g *Gateway) Input(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (none contracts.CallInput, _ error) {
	_, v, err := g.find(ctx, caller, scope, id, "call.read", readers...)
	if err != nil {
		return none, err
	}
	if err := checkHasInput(v); err != nil {
		return none, err
	}
	// An input's size is not known until it has been read.
	if err := transfer.Resize(ctx, contracts.MaxPayloadBytes); err != nil {
		return none, err
	}
	input, unread := callstore.Inputs.Load(ctx, g.store, v.Namespace, id, v.Request.Input)
	if unread != nil { // it may have been erased since the call was read
		current, err := g.calls.Find(ctx, v.Namespace, id)
		if err != nil {
			return none, err
		}
		return none, cmp.Or(checkHasInput(current.Value), unread)
	}
	return contracts.CallInput{ID: id, Tool: v.Request.Tool, Input: input, Hidden: v.Request.Rules().Hidden}, nil
}

func checkHasInput(v invocation.Invocation) error {
	switch {
	case v.Recovered:
		return contracts.InvalidRequest.Errorf("the input of call %s was lost in a restore", v.ID)
	case v.Erased:
		return contracts.InvalidRequest.Errorf("the input of call %s was erased", v.ID)
	}
	return nil
}
