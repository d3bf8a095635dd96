package decision

import "github.com/qilbee-tools/platform/contracts"

// JudgeVisible gives the verdict of the visible cases alone, under a policy's ceilings. It is no decision.
func JudgeVisible(policy contracts.PolicySpec, visible []contracts.CaseResult) (_ contracts.Verdict, reason string) {
	policy.Rule = contracts.RuleSuite
	judged := judge(contracts.Evaluation{}, policy, visible, contracts.HiddenResults{})
	return judged.verdict, judged.reason
}
