package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// approvalTimeout ends the context of a host's hook, which holds one of the tenant's places meanwhile.
const approvalTimeout = 10 * time.Second

// NewCall is a call that is about to be reserved.
type NewCall struct {
	contracts.Namespace
	ID, Tool string
	// Caller is a subject.
	Caller string
	// Purpose is invocation.Live, Draft, Recording, DryRun or Comparison: those that count against a tenant's limits.
	Purpose invocation.Purpose
	// Input is JSON that the tool's schema has not checked yet. It must not be changed, or kept.
	Input json.RawMessage
}

// needsApproval leaves out children, since refusing one would fail a call that was approved and may
// have had effects, and the platform's own calls, since refusing those would decide evaluations.
func (g *Gateway) needsApproval(request invocation.Request) bool {
	return g.BeforeCall != nil && request.Rules().Quota
}

// approve asks the host, and fails closed. Only a refusal that is meant for the caller is passed on: any other
// error may hold the host's secrets, or have a code that says something untrue of this call.
func (g *Gateway) approve(ctx context.Context, call NewCall) error {
	err := g.askHost(ctx, call)
	if err == nil {
		return nil
	}
	given, ok := errors.AsType[*contracts.Error](err)
	if !ok {
		given = new(contracts.Error)
		given.Code, _ = errors.AsType[contracts.Code](err)
	}
	refusal := &contracts.Error{
		Code: given.Code, Message: cmp.Or(given.Message, "the host declined this call"), RetryAfter: given.RetryAfter,
	}
	switch refusal.Code {
	case contracts.CallDeclined:
		return refusal
	case contracts.Overloaded, contracts.Unavailable:
		refusal.RetryAfter = max(refusal.RetryAfter, time.Second)
		return refusal
	default:
		if ctx.Err() == nil {
			g.log.ErrorContext(ctx, "BeforeCall failed, so the call was refused", "tenant", call.Tenant, "error", err)
		}
		return contracts.Unavailable.Retryf("the host could not approve this call; its log has the cause")
	}
}

func (g *Gateway) askHost(ctx context.Context, call NewCall) (err error) {
	ctx, cancel := context.WithTimeout(ctx, approvalTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	err = g.BeforeCall(ctx, call)
	if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal == nil {
		return errors.New("it returned a nil *contracts.Error, which is not a nil error")
	}
	return err
}
