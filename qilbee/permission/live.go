package permission

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
)

// CheckLive refuses to run an unreleased artifact that can have effects, unless the policy allows that.
func CheckLive(artifact contracts.Manifest, policy contracts.Policy) error {
	if artifact.Tree.Network && !policy.LiveEval {
		return contracts.NotGranted.Errorf("%s, or a child of it, has network access, so evaluating or trying it "+
			"has real effects; an administrator can allow that with --live-eval", artifact.Tool)
	}
	return nil
}

// CheckHidden refuses to show hidden cases to an artifact that could send them out (R6).
func CheckHidden(artifact contracts.Artifact, spec contracts.PolicySpec) error {
	if artifact.Tree.Network && !spec.HiddenWithNetwork {
		const refused = "artifact %s has network access, and the policy does not let hidden cases run with that"
		return contracts.ReferenceMismatch.Errorf(refused, artifact.Digest.Short())
	}
	return nil
}

// CheckLiveAndHidden is both checks, for a released artifact that is to run hidden cases.
func CheckLiveAndHidden(artifact contracts.Artifact, spec contracts.PolicySpec) error {
	return cmp.Or(CheckLive(artifact.Manifest, contracts.Policy{LiveEval: spec.LiveEval}), CheckHidden(artifact, spec))
}
