package replay

import "github.com/qilbee-tools/platform/contracts"

// WhySkipped says why a candidate cannot be replayed beside the current release, which is
// nil if none answers calls. It is empty if the candidate can be.
func WhySkipped(policy contracts.PolicySpec, current *contracts.Tree, candidate contracts.Tree) string {
	switch {
	case current == nil:
		return "it has no release that answers calls"
	case policy.NoReplay:
		return "its policy turns replay off"
	case candidate.Network || current.Network:
		return "it or a tool that it calls has network access, which a replay never has"
	case candidate.Secrets || current.Secrets:
		return "it or a tool that it calls has secrets, which a replay never gets"
	}
	return ""
}
