package publication

import (
	"cmp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records and the registry's, for integrity.Check. calls reads the receipts in a store.
func RecordKinds(calls func(storage.Store) caserun.Invoker) []integrity.Kind {
	return append(
		append(registry.RecordKinds(grounds{}), moveKinds()...),
		integrity.Of(
			evaluations,
			func(e integrity.Exam, v contracts.Evaluation) error { return verifyEvaluation(e, calls(e.Store), v) },
		),
		partOfEvaluation(
			trials,
			func(v contracts.Evaluation) digest.Digest { return cmp.Or(v.Decision, new(contracts.Decision)).Trials },
		),
		partOfEvaluation(
			hiddenTrials,
			func(v contracts.Evaluation) digest.Digest { return cmp.Or(v.Hidden, new(contracts.Hidden)).Trials },
		),
		partOfEvaluation(
			reports,
			func(v contracts.Evaluation) digest.Digest { return cmp.Or(v.Hidden, new(contracts.Hidden)).Report },
		),
		integrity.Of(bindings, func(e integrity.Exam, id string) error {
			v, err := integrity.Read(e, evaluations, id)
			return cmp.Or(
				err, integrity.Want(integrity.Digests(v.Binding, e.ID) == nil, "evaluation %q has another binding", id),
			)
		}),
		integrity.Of(places, func(e integrity.Exam, p place) error {
			return integrity.Need(
				e.At(contracts.Namespace{Tenant: e.In.Tenant, Scope: p.Scope}), evaluations, p.Evaluation,
			)
		}),
		// The call itself is reserved later, if at all.
		integrity.Of(comparisonCalls, func(e integrity.Exam, call string) error {
			return cmp.Or(e.Named(firstPart(e.ID)+"/"+call), integrity.Need(e, evaluations, firstPart(e.ID)))
		}),
		integrity.Of(budgets, func(e integrity.Exam, attempts int) error {
			return cmp.Or(integrity.Want(attempts > 0, "it counts no attempt"), registry.NeedTool(e, firstPart(e.ID)))
		}),
		integrity.Of(specs, func(e integrity.Exam, spec contracts.PolicySpec) error {
			return cmp.Or(
				integrity.Digests(spec, e.ID),
				needHidden(e, spec.Holdout),
				needHidden(e, spec.Review.Suite),
				registry.NeedArtifact(e, spec.Scorer.Tool, spec.Scorer.Artifact),
			)
		}),
		integrity.Of(suites, func(e integrity.Exam, suite contracts.Suite) error {
			_, sum, _ := strings.Cut(e.ID, "/")
			return integrity.Remains(e, suite, sum)
		}),
		integrity.Of(hiddenSuites, func(e integrity.Exam, suite contracts.Suite) error {
			salt, err := integrity.Read(e, salts, "")
			return cmp.Or(
				integrity.Remains(e, suite, e.ID),
				err,
				integrity.Want(strings.HasPrefix(suite.Salt, salt), "its salt is not its scope's"),
			)
		}),
		integrity.Of(holdouts, func(e integrity.Exam, info contracts.SuiteInfo) error {
			return cmp.Or(e.Named(info.Digest.Hex()), needHidden(e, info.Digest))
		}),
		integrity.Of(salts, nil),
		integrity.Of(attached, nil),
		integrity.Of(reviews, func(e integrity.Exam, review contracts.Review) error {
			return cmp.Or(
				integrity.Want(review.Tool == firstPart(e.ID), "it is another tool's"),
				registry.NeedRelease(e, review.Tool, review.Release, review.Artifact),
				grounds{}.Policy(e, review.Policy),
			)
		}),
		integrity.Of(reviewJobs, func(e integrity.Exam, job reviewJob) error {
			return cmp.Or(registry.NeedTool(e, e.ID), e.Scheduled(job.Open.ID != ""))
		}),
		integrity.Of(evaluationRequests, func(e integrity.Exam, asked access.Answered[string]) error {
			return integrity.Need(e, evaluations, asked.Answer)
		}),
		integrity.Of(rollbackRequests, func(e integrity.Exam, asked access.Answered[contracts.Release]) error {
			return registry.NeedEntry(e, asked.Answer)
		}),
		integrity.Of(signalRequests, verifySignal),
		integrity.Of(renewalRequests, nil),
	)
}

func moveKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(moves, func(e integrity.Exam, job moveJob) error {
			return cmp.Or(e.Named(job.ID), e.Scheduled(job.FinishedAt.IsZero()))
		}),
		integrity.Of(moveOutcomes, func(e integrity.Exam, outcome contracts.MoveOutcome) error {
			address := registry.Address{Namespace: outcome.Namespace, Tool: outcome.Tool}
			return cmp.Or(e.Named(firstPart(e.ID)+"/"+address.String()), integrity.Need(e, moves, firstPart(e.ID)))
		}),
		integrity.Of(moveTrials, func(e integrity.Exam, id string) error { return integrity.Need(e, evaluations, id) }),
		integrity.Of(approvals, func(e integrity.Exam, id string) error {
			_, err := accepting(e, id, digest.Digest(e.ID))
			return err
		}),
		integrity.Of(stragglers, func(e integrity.Exam, _ struct{}) error { return registry.NeedTool(e, e.ID) }),
	}
}

func firstPart(id string) string {
	first, _, _ := strings.Cut(id, "/")
	return first
}

// partOfEvaluation is a kind that has its evaluation's ID, and a digest that its evaluation holds.
func partOfEvaluation[T any](table storage.Table[T], bound func(contracts.Evaluation) digest.Digest) integrity.Kind {
	return integrity.Of(table, func(e integrity.Exam, part T) error {
		v, err := integrity.Read(e, evaluations, e.ID)
		return cmp.Or(err, integrity.Remains(e, part, bound(v)))
	})
}

func needHidden(e integrity.Exam, sum digest.Digest) error {
	if sum == "" {
		return nil
	}
	return integrity.Need(e, hiddenSuites, sum.Hex())
}

func verifySignal(e integrity.Exam, asked access.Answered[contracts.Signal]) error {
	signal := asked.Answer
	tool, err := registry.Catalog{Store: e.Store}.Tool(e.Ctx, e.In, signal.Tool)
	err = cmp.Or(
		e.Named(signal.ID),
		err,
		integrity.Want(tool.Value.Revocation(signal.Artifact) != nil, "its artifact is not revoked"),
	)
	if err != nil || signal.Fallback == nil {
		return err
	}
	return registry.NeedEntry(e, *signal.Fallback)
}

// grounds implements registry.Grounds.
type grounds struct{}

func (grounds) Decision(e integrity.Exam, entry contracts.Release) error {
	v, err := accepting(e, entry.Decision, entry.Artifact)
	moved := v.Move.Decision != ""
	inTurn := v.BaselineRelease == cmp.Or(entry.Restores, entry.Number)-1 || (moved && entry.Restores > 0)
	return cmp.Or(
		err,
		integrity.Want(
			moved == (entry.MovedFrom > 0), "it and its decision %q disagree on whether it was moved", entry.Decision,
		),
		integrity.Want(inTurn, "its decision %q was made against another release", entry.Decision),
	)
}

// accepting reads an evaluation, and is a fault unless that accepted an artifact.
func accepting(e integrity.Exam, id string, code digest.Digest) (contracts.Evaluation, error) {
	v, err := integrity.Read(e, evaluations, id)
	return v, cmp.Or(
		err,
		integrity.Want(
			v.Decision != nil && v.Decision.Verdict == contracts.VerdictAccepted,
			"its decision %q is not an accepted one", id,
		),
		integrity.Want(v.Candidate.Hex() == code.Hex(), "its decision %q is about another artifact", id),
	)
}

func (grounds) Policy(e integrity.Exam, policy contracts.Policy) error {
	if policy.Spec == "" {
		return integrity.Want(policy.Rule == contracts.RuleSuite, "its policy %q has no parameters", policy.Rule)
	}
	spec, err := integrity.Read(e, specs, policy.Spec.Hex())
	return cmp.Or(
		err,
		integrity.Want(
			spec.Rule == policy.Rule && spec.LiveEval == policy.LiveEval,
			"its policy is not the one that its parameters give",
		),
	)
}

func (grounds) Cases(e integrity.Exam, tool contracts.Tool) error {
	if tool.Suite == "" {
		return integrity.Want(tool.Release == nil, "it has a release, and no cases")
	}
	return cmp.Or(integrity.Need(e, suites, suiteID(tool.Name, tool.Suite)), needHidden(e, tool.HiddenSuite))
}
