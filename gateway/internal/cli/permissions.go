package cli

import (
	"context"
	"errors"
	"fmt"

	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// requestGrants makes an administrator's push grant what its flags name, and applies --live-eval at once.
func (a *app) requestGrants(ctx context.Context, push *pushFlags) error {
	if err := a.markGrants(ctx, push); err != nil {
		return err
	}
	policy, changes, err := a.policyToMakeLive(ctx, *push)
	if err != nil || !changes {
		return err
	}
	// The push goes first, so that a refused file changes no policy.
	if _, err := a.client.Push(ctx, push.name, push.request); err != nil {
		return push.explain(err)
	}
	return a.allowLiveEval(ctx, push.name, policy)
}

// markGrants is requestGrants without the change of policy.
func (a *app) markGrants(ctx context.Context, push *pushFlags) error {
	if r := push.request; len(r.Hosts)+len(r.Secrets) == 0 && r.Profile == "" && !push.liveEval {
		return nil
	}
	me, err := a.client.Me(ctx)
	push.request.Grant = me.Can(contracts.CanPolicyAdmin)
	push.request.GrantCalls = push.request.Grant && push.liveEval
	return err
}

// policyToMakeLive reports whether --live-eval is to change the tool's policy, and if so returns that.
func (a *app) policyToMakeLive(
	ctx context.Context, push pushFlags,
) (policy contracts.PolicyStatus, changes bool, err error) {
	if !push.liveEval {
		return policy, false, nil
	}
	tool, administrator := push.name, push.request.Grant
	policy, err = a.client.Policy(ctx, tool)
	if errors.Is(err, contracts.NotFound) {
		policy, err = a.client.Policy(ctx, "")
	}
	switch {
	case errors.Is(err, contracts.Forbidden) && !administrator:
		return policy, false, nil // it may be allowed already, and the server decides
	case err != nil || policy.Parameters.LiveEval:
		return policy, false, err
	case !administrator:
		return policy, false, contracts.NotGranted.Errorf("the policy of %s does not allow live evaluation: "+
			"ask someone with policy_admin to add --live-eval to it", tool)
	}
	return policy, true, nil
}

// keepLiveEval makes --live-eval part of the policy, once a ship has released the tool.
func (a *app) keepLiveEval(ctx context.Context, push pushFlags) error {
	policy, changes, err := a.policyToMakeLive(ctx, push)
	if changes {
		err = a.allowLiveEval(ctx, push.name, policy)
	}
	return contracts.Wrap(err, push.name+" was released, but its policy may not have changed")
}

func (a *app) allowLiveEval(ctx context.Context, tool string, policy contracts.PolicyStatus) error {
	policy.Parameters.LiveEval = true
	if _, err := a.client.SetPolicy(ctx, tool, policy.Parameters); err != nil {
		return fmt.Errorf("--live-eval: %w", err)
	}
	a.note("the policy of %s now allows live evaluation: its unreleased revisions can have real effects", tool)
	if policy.Inherited {
		a.note("%s now has its own copy of the scope's policy, and will not follow changes to that", tool)
	}
	return nil
}

// noteGranted says what a tool has after a push that granted it what it needs.
func (a *app) noteGranted(ctx context.Context, push pushFlags) {
	if !push.request.Grant {
		return
	}
	if tool, err := a.client.Tool(ctx, push.name); err == nil {
		a.note("%s is granted %s", tool.Name, permissions(tool.Granted))
	} else {
		a.note("%s is granted what the flags name", push.name)
	}
	if len(push.request.Secrets) == 0 {
		return
	}
	stored, err := client.Collect(a.client.Secrets(ctx))
	for _, name := range push.request.Secrets {
		if err == nil &&
			!slices.ContainsFunc(stored, func(s contracts.Secret) bool { return s.Name == name && !s.Removed }) {
			a.note("warning: the secret %s is not set, so calls will be refused: run qilbee secret set %[1]s", name)
		}
	}
}
