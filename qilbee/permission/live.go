package permission

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// CheckLive refuses to run an unreleased artifact that can have effects, unless the policy allows that.
// It is for a call that cannot be played back.
func CheckLive(artifact contracts.Manifest, policy contracts.Policy) error {
	if artifact.Tree.Network && !policy.LiveEval {
		return contracts.NotGranted.Errorf("%s, or a child of it, has network access, so running it without recorded "+
			"exchanges has real effects; an administrator can record a case with qilbee try --record, "+
			"or allow that with --live-eval", artifact.Tool)
	}
	return nil
}

// CheckHidden refuses to show hidden cases to an artifact that could send them out (R6).
// It is for cases that are not played back.
func CheckHidden(artifact contracts.Artifact, spec contracts.PolicySpec) error {
	if artifact.Tree.Network && !spec.HiddenWithNetwork {
		const refused = "artifact %s has network access, and the policy does not let hidden cases run with that"
		return contracts.ReferenceMismatch.Errorf(refused, artifact.Digest.Short())
	}
	return nil
}

// LacksExchanges reports whether any of the cases has no http, and so would be live under live_eval (E6).
func LacksExchanges(cases []contracts.Case) bool {
	return slices.ContainsFunc(cases, func(c contracts.Case) bool { return !c.Erased && c.HTTP == nil })
}

// Rerun is a run of a tool's cases on one of its artifacts.
type Rerun struct {
	Artifact        contracts.Artifact
	Visible, Hidden []contracts.Case
	// NeedsLive is whether the cases with no http may need the network, so that playing them back would be unfair.
	NeedsLive bool
	// Harness is whether an outside harness makes hidden calls too. Those cannot be played back.
	Harness bool
}

// Check refuses a run that could send hidden cases out, or that could fail only for want of the network.
func (r Rerun) Check(spec contracts.PolicySpec) error {
	switch hidden := r.Harness || LacksExchanges(r.Hidden); {
	case spec.LiveEval && hidden:
		return CheckHidden(r.Artifact, spec)
	case r.Harness, r.NeedsLive && (hidden || LacksExchanges(r.Visible)):
		return CheckLive(r.Artifact.Manifest, contracts.Policy{LiveEval: spec.LiveEval})
	}
	return nil
}
