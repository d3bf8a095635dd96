package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
)

// requestGrants makes an administrator's push grant what its flags name, and applies --live-eval.
func (a *app) requestGrants(ctx context.Context, push *pushFlags) error {
	if r := push.request; len(r.Hosts)+len(r.Secrets) == 0 && r.Profile == "" && !push.liveEval {
		return nil
	}
	me, err := a.client.Me(ctx)
	if err != nil {
		return err
	}
	push.request.Grant = me.Can(contracts.CanPolicyAdmin)
	if !push.liveEval {
		return nil
	}
	push.request.GrantCalls = push.request.Grant
	return a.allowLiveEval(ctx, *push)
}

// allowLiveEval turns live evaluation on in a tool's policy, unless it is on already.
func (a *app) allowLiveEval(ctx context.Context, push pushFlags) error {
	tool, administrator := push.name, push.request.Grant
	policy, err := a.client.Policy(ctx, tool)
	if errors.Is(err, contracts.NotFound) {
		policy, err = a.client.Policy(ctx, "")
	}
	switch {
	case errors.Is(err, contracts.Forbidden) && !administrator:
		return nil // it may be allowed already, and the server decides
	case err != nil || policy.Parameters.LiveEval:
		return err
	case !administrator:
		return contracts.NotGranted.Errorf("the policy of %s does not allow live evaluation: "+
			"ask someone with policy_admin to add --live-eval to it", tool)
	}
	// The push goes first, so that a refused file changes no policy.
	if _, err := a.client.Push(ctx, tool, push.request); err != nil {
		return push.explain(err)
	}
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
}
