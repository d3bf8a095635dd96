package callplan

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

// chooseEffects fixes whether a call is played back (E6), and reports whether an unreleased one has consent to be
// live. A child is a release, and has been given its root's conditions.
func (p *Planner) chooseEffects(
	ctx context.Context, r *invocation.Reservation, tool contracts.Tool, d *executor.Dispatch,
) (live bool, err error) {
	rules, code := r.Request.Rules(), d.Artifact
	r.Conditions, r.Network = r.Request.Conditions, code.Tree.Network && d.Conditions.HTTP == nil
	switch consent := r.Request.Consent; {
	case !rules.Unreleased || (!r.Network && len(code.Secrets) == 0):
		return false, nil
	case rules.Offline || consent == invocation.NoConsent:
		if r.Network {
			d.Conditions.HTTP, r.Network = []contracts.Exchange{}, false
			r.Conditions, err = d.Conditions.Digest()
		}
		return false, err
	case consent == invocation.ByAdministrator:
		return true, nil
	}
	policy, err := p.Catalog.Policy(ctx, nil, r.Namespace, tool)
	if err == nil && r.Network {
		err = permission.CheckLive(code, policy)
	}
	return policy.LiveEval, err
}

// giveSecrets applies invocation.Rules, the table of purposes, to a call's secrets.
func (p *Planner) giveSecrets(
	ctx context.Context, r invocation.Reservation, granted contracts.Permissions, live bool, d *executor.Dispatch,
) (err error) {
	switch given, code := r.Request.Rules().Secrets, d.Artifact; {
	case d.Conditions.HTTP != nil && len(code.Hosts) > 0:
		bindSecrets(d, granted)
	case given == invocation.RealSecrets, given == invocation.RealIfLiveEval && live:
		d.Secrets, err = p.Secrets.Values(ctx, r.Namespace, code.Secrets)
		bindSecrets(d, granted)
	case given == invocation.Placeholders:
		d.Secrets = map[string]string{}
		for _, name := range code.Secrets {
			d.Secrets[name] = contracts.WithheldSecret
		}
	}
	return err
}

// bindSecrets leaves among a dispatch's Secrets only the raw ones that it has values for (E7).
// The tool gets a placeholder for each of the others.
func bindSecrets(d *executor.Dispatch, granted contracts.Permissions) {
	for _, name := range d.Artifact.Secrets {
		value, hasValue := d.Secrets[name]
		bound := executor.BoundSecret{SecretBinding: permission.BindingOf(granted, d.Artifact, name)}
		if bound.Raw && hasValue {
			continue
		}
		if d.Conditions.HTTP == nil {
			bound.Value = value
		}
		if d.Bound == nil {
			d.Bound = map[string]executor.BoundSecret{}
		}
		d.Bound[name] = bound
		delete(d.Secrets, name)
	}
}
