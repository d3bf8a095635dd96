package release

import "github.com/qilbee-tools/platform/contracts"

// checkNotStale refuses a stale decision (R3). A decision holds only for the baseline,
// the policy and the cases under which it was made, so it is stale once any has changed:
//
//   - the tool has had another release, by a publish, a rollback, a fallback or a move;
//   - it is a move's decision, and the artifact that it moved is revoked or is not the current one;
//   - it is a paired decision that took a revoked release for no tool, where it now needs a baseline or a floor;
//   - a policy has been set since, even if the earlier parameters were then set again;
//   - a case has been added since, which publishing would drop (R5). A move leaves the tool's cases as they are.
//
// A move that finds its own work outdated uses the same code (package move).
// Time alone never makes a decision stale. tool.Policy must be the policy in force.
func checkNotStale(tool contracts.Tool, e contracts.Evaluation) error {
	isMove, policy := e.Move.Decision != "", e.Policy
	if isMove {
		policy = e.Move.Policy
	}
	const again = "; evaluate the candidate again"
	stale, id := contracts.DecisionStale, e.Decision.ID
	switch {
	case e.BaselineRelease != Number(tool) || (isMove && e.Baseline != Baseline(tool)):
		return stale.Errorf("%s has moved to release %d since decision %s was made"+again, tool.Name, Number(tool), id)
	case policy.Rule == contracts.RulePaired && e.BaselineRelease > 0 && e.Baseline == "" && !e.AfterRevocation:
		return stale.Errorf("decision %s only compared its candidate with no tool"+again, id)
	case policy != tool.Policy:
		return stale.Errorf("the policy of %s has changed since decision %s was made"+again, tool.Name, id)
	case !isMove && e.CasesAdded != tool.CasesAdded:
		return stale.Errorf("a case was added to %s since decision %s was made"+again, tool.Name, id)
	}
	return nil
}
