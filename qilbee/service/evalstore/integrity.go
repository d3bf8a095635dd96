package evalstore

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check. recompute checks a decision against its evidence.
func RecordKinds(recompute func(integrity.Exam, contracts.Evaluation) error) []integrity.Kind {
	hidden := func(v contracts.Evaluation) *contracts.Hidden { return cmp.Or(v.Hidden, new(contracts.Hidden)) }
	return []integrity.Kind{
		integrity.Of(Evaluations, func(e integrity.Exam, v contracts.Evaluation) {
			e.Named(v.ID)
			e.Within(v.Namespace)
			verifyBinding(e, v)
			switch {
			case e.Failed():
			case v.Decision == nil:
				// A comparison waits for its report.
				e.Scheduled(v.Comparison == "" || v.Hidden.Report != "")
			case v.Decision.Verdict != contracts.VerdictCancelled || v.Decision.Results != "":
				err := recompute(e, v)
				e.Want(err == nil, "its decision does not follow from its evidence: %w", err)
			}
		}),
		partOfEvaluation(Results, func(v contracts.Evaluation) digest.Digest {
			return cmp.Or(v.Decision, new(contracts.Decision)).Results
		}),
		partOfEvaluation(HiddenResults, func(v contracts.Evaluation) digest.Digest { return hidden(v).Results }),
		partOfEvaluation(Reports, func(v contracts.Evaluation) digest.Digest { return hidden(v).Report }),
		integrity.Of(Bindings, func(e integrity.Exam, id string) {
			sum, err := digest.Of(integrity.Read(e, Evaluations, id).Binding)
			e.Want(err == nil && sum.Hex() == e.ID, "evaluation %q has another binding", id)
		}),
		integrity.Of(Requests, func(e integrity.Exam, asked access.Answered[string]) {
			integrity.Need(e, Evaluations, asked.Answer)
		}),
		integrity.Of(Specs, func(e integrity.Exam, spec contracts.PolicySpec) {
			integrity.Digests(e, spec, e.ID)
			suite.NeedHidden(e, spec.Holdout)
			suite.NeedHidden(e, spec.Review.Suite)
			registry.NeedArtifact(e, spec.Scorer.Tool, spec.Scorer.Artifact)
		}),
	}
}

// partOfEvaluation is a kind that has its evaluation's ID, and a digest that its evaluation holds.
func partOfEvaluation[T any](table storage.Table[T], bound func(contracts.Evaluation) digest.Digest) integrity.Kind {
	return integrity.Of(table, func(e integrity.Exam, part T) {
		integrity.Remains(e, part, bound(integrity.Read(e, Evaluations, e.ID)))
	})
}

func verifyBinding(e integrity.Exam, v contracts.Evaluation) {
	sum, err := digest.Of(v.Binding)
	e.Check(err)
	holder := integrity.Read(e, Bindings, sum.Hex())
	e.Want(holder == v.ID || !decision.Holds(v), "evaluation %q holds its binding too", holder)
	registry.NeedArtifact(e, v.Tool, v.Candidate)
	NeedPolicy(e, v.Policy)
	suite.NeedVisible(e, v.Tool, v.Suite)
	suite.NeedHidden(e, v.HiddenSuite)
	if v.Comparison != "" {
		integrity.Digests(e, v.Hidden.Comparison, v.Comparison)
	}
	if v.Baseline == "" {
		return
	}
	if v.Move.Decision != "" {
		NeedAccepted(e, v.Move.Decision, v.Baseline)
	}
	registry.NeedRelease(e, v.Tool, v.ComparedRelease(), v.Baseline)
}

// NeedDecision wants a release to rest on a decision that accepted it in its turn.
func NeedDecision(e integrity.Exam, entry contracts.Release) {
	v := NeedAccepted(e, entry.Decision, entry.Artifact)
	moved := v.Move.Decision != ""
	e.Want(moved == (entry.MovedFrom > 0), "it and its decision %q disagree on whether it was moved", entry.Decision)
	inTurn := v.BaselineRelease == cmp.Or(entry.Restores, entry.Number)-1 || (moved && entry.Restores > 0)
	e.Want(inTurn, "its decision %q was made against another release", entry.Decision)
}

// NeedAccepted reads an evaluation, and wants it to have accepted an artifact.
func NeedAccepted(e integrity.Exam, id string, code digest.Digest) contracts.Evaluation {
	v := integrity.Read(e, Evaluations, id)
	accepted := v.Decision != nil && v.Decision.Verdict == contracts.VerdictAccepted
	e.Want(accepted, "its decision %q is not an accepted one", id)
	e.Want(v.Candidate.Hex() == code.Hex(), "its decision %q is about another artifact", id)
	return v
}

// NeedPolicy wants a policy's parameters.
func NeedPolicy(e integrity.Exam, policy contracts.Policy) {
	if policy.Spec == "" {
		e.Want(policy.Rule == contracts.RuleSuite, "its policy %q has no parameters", policy.Rule)
		return
	}
	spec := integrity.Read(e, Specs, policy.Spec.Hex())
	same := spec.Rule == policy.Rule && spec.LiveEval == policy.LiveEval
	e.Want(same, "its policy is not the one that its parameters give")
}
