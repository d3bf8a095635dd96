package publication

import (
	"cmp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records and the registry's, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return append(
		append(registry.RecordKinds(grounds{}), moveKinds()...),
		integrity.Of(evaluations, verifyEvaluation),
		partOfEvaluation(trials, func(v contracts.Evaluation) digest.Digest {
			return cmp.Or(v.Decision, new(contracts.Decision)).Trials
		}),
		partOfEvaluation(hiddenTrials, func(v contracts.Evaluation) digest.Digest {
			return cmp.Or(v.Hidden, new(contracts.Hidden)).Trials
		}),
		partOfEvaluation(reports, func(v contracts.Evaluation) digest.Digest {
			return cmp.Or(v.Hidden, new(contracts.Hidden)).Report
		}),
		integrity.Of(bindings, func(e integrity.Exam, id string) {
			sum, err := digest.Of(integrity.Read(e, evaluations, id).Binding)
			e.Want(err == nil && sum.Hex() == e.ID, "evaluation %q has another binding", id)
		}),
		integrity.Of(places, func(e integrity.Exam, p place) {
			integrity.Need(e.At(contracts.Namespace{Tenant: e.In.Tenant, Scope: p.Scope}), evaluations, p.Evaluation)
		}),
		// The call itself is reserved later, if at all.
		integrity.Of(comparisonCalls, func(e integrity.Exam, call string) {
			e.Named(firstPart(e.ID) + "/" + call)
			integrity.Need(e, evaluations, firstPart(e.ID))
		}),
		integrity.Of(budgets, func(e integrity.Exam, attempts int) {
			e.Want(attempts > 0, "it counts no attempt")
			registry.NeedTool(e, firstPart(e.ID))
		}),
		integrity.Of(specs, func(e integrity.Exam, spec contracts.PolicySpec) {
			integrity.Digests(e, spec, e.ID)
			needHidden(e, spec.Holdout)
			needHidden(e, spec.Review.Suite)
			registry.NeedArtifact(e, spec.Scorer.Tool, spec.Scorer.Artifact)
		}),
		integrity.Of(suites, func(e integrity.Exam, suite contracts.Suite) {
			_, sum, _ := strings.Cut(e.ID, "/")
			integrity.Remains(e, suite, sum)
		}),
		integrity.Of(hiddenSuites, func(e integrity.Exam, suite contracts.Suite) {
			integrity.Remains(e, suite, e.ID)
			e.Want(strings.HasPrefix(suite.Salt, integrity.Read(e, salts, "")), "its salt is not its scope's")
		}),
		integrity.Of(holdouts, func(e integrity.Exam, info contracts.SuiteInfo) {
			e.Named(info.Digest.Hex())
			needHidden(e, info.Digest)
		}),
		integrity.Of(salts, nil),
		integrity.Of(attached, nil),
		integrity.Of(reviews, func(e integrity.Exam, review contracts.Review) {
			e.Want(review.Tool == firstPart(e.ID), "it is another tool's")
			registry.NeedRelease(e, review.Tool, review.Release, review.Artifact)
			grounds{}.Policy(e, review.Policy)
		}),
		integrity.Of(reviewJobs, func(e integrity.Exam, job reviewJob) {
			registry.NeedTool(e, e.ID)
			e.Scheduled(job.Open.ID != "")
		}),
		integrity.Of(evaluationRequests, func(e integrity.Exam, asked access.Answered[string]) {
			integrity.Need(e, evaluations, asked.Answer)
		}),
		integrity.Of(rollbackRequests, func(e integrity.Exam, asked access.Answered[contracts.Release]) {
			registry.NeedEntry(e, asked.Answer)
		}),
		integrity.Of(signalRequests, verifySignal),
		integrity.Of(renewalRequests, nil),
	)
}

func moveKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(moves, func(e integrity.Exam, job moveJob) {
			e.Named(job.ID)
			e.Scheduled(job.FinishedAt.IsZero())
		}),
		integrity.Of(moveOutcomes, func(e integrity.Exam, outcome contracts.MoveOutcome) {
			address := registry.Address{Namespace: outcome.Namespace, Tool: outcome.Tool}
			e.Named(firstPart(e.ID) + "/" + address.String())
			integrity.Need(e, moves, firstPart(e.ID))
		}),
		integrity.Of(moveTrials, func(e integrity.Exam, id string) { integrity.Need(e, evaluations, id) }),
		integrity.Of(approvals, func(e integrity.Exam, id string) { needAccepted(e, id, digest.Digest(e.ID)) }),
		integrity.Of(stragglers, func(e integrity.Exam, _ struct{}) { registry.NeedTool(e, e.ID) }),
	}
}

func firstPart(id string) string {
	first, _, _ := strings.Cut(id, "/")
	return first
}

// partOfEvaluation is a kind that has its evaluation's ID, and a digest that its evaluation holds.
func partOfEvaluation[T any](table storage.Table[T], bound func(contracts.Evaluation) digest.Digest) integrity.Kind {
	return integrity.Of(table, func(e integrity.Exam, part T) {
		integrity.Remains(e, part, bound(integrity.Read(e, evaluations, e.ID)))
	})
}

func needHidden(e integrity.Exam, sum digest.Digest) {
	if sum != "" {
		integrity.Need(e, hiddenSuites, sum.Hex())
	}
}

func verifySignal(e integrity.Exam, asked access.Answered[contracts.Signal]) {
	signal := asked.Answer
	e.Named(signal.ID)
	tool, err := registry.Catalog{Store: e.Store}.Tool(e.Ctx, e.In, signal.Tool)
	e.Check(err)
	e.Want(tool.Value.Revocation(signal.Artifact) != nil, "its artifact is not revoked")
	if signal.Fallback != nil {
		registry.NeedEntry(e, *signal.Fallback)
	}
}

// grounds implements registry.Grounds.
type grounds struct{}

func (grounds) Decision(e integrity.Exam, entry contracts.Release) {
	v := needAccepted(e, entry.Decision, entry.Artifact)
	moved := v.Move.Decision != ""
	e.Want(moved == (entry.MovedFrom > 0), "it and its decision %q disagree on whether it was moved", entry.Decision)
	inTurn := v.BaselineRelease == cmp.Or(entry.Restores, entry.Number)-1 || (moved && entry.Restores > 0)
	e.Want(inTurn, "its decision %q was made against another release", entry.Decision)
}

// needAccepted reads an evaluation, and wants it to have accepted an artifact.
func needAccepted(e integrity.Exam, id string, code digest.Digest) contracts.Evaluation {
	v := integrity.Read(e, evaluations, id)
	accepted := v.Decision != nil && v.Decision.Verdict == contracts.VerdictAccepted
	e.Want(accepted, "its decision %q is not an accepted one", id)
	e.Want(v.Candidate.Hex() == code.Hex(), "its decision %q is about another artifact", id)
	return v
}

func (grounds) Policy(e integrity.Exam, policy contracts.Policy) {
	if policy.Spec == "" {
		e.Want(policy.Rule == contracts.RuleSuite, "its policy %q has no parameters", policy.Rule)
		return
	}
	spec := integrity.Read(e, specs, policy.Spec.Hex())
	same := spec.Rule == policy.Rule && spec.LiveEval == policy.LiveEval
	e.Want(same, "its policy is not the one that its parameters give")
}

func (grounds) Cases(e integrity.Exam, tool contracts.Tool) {
	if tool.Suite == "" {
		e.Want(tool.Release == nil, "it has a release, and no cases")
		return
	}
	integrity.Need(e, suites, suiteID(tool.Name, tool.Suite))
	needHidden(e, tool.HiddenSuite)
}
