package evaluation

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

const noteNotRun = "it was not run, since that would have real effects"

// caseRun is one side's run of one case. Its round keeps a second run's ID apart from the first's.
type caseRun struct {
	group decision.Group
	index int
	side  decision.Side
	contracts.Case
	round string
}

// runGroup runs both sides on each case of a group, as many at once as the tenant's spares allow.
func (p *pass) runGroup(
	ctx context.Context, group decision.Group, cases []contracts.Case,
) ([]contracts.CaseResult, error) {
	seed, done := "", &p.visibleDone
	if group != decision.Visible {
		seed, done = p.Evaluation.Hidden.Seed, &p.hiddenDone
	}
	results := make([]contracts.CaseResult, len(cases))
	places := p.service.spares.Places(p.Evaluation.Tenant, p.Policy)
	passes := decision.PassesOnRecord(group, cases, p.accepting)
	together, running := errgroup.WithContext(ctx)
	for _, turn := range decision.Schedule(len(cases), seed) {
		giveBack := places.Take(running)
		if giveBack == nil {
			return nil, cmp.Or(together.Wait(), ctx.Err())
		}
		together.Go(func() error {
			defer giveBack()
			result := &results[turn.Index]
			run := caseRun{group: group, index: turn.Index, Case: cases[turn.Index], round: "run"}
			if err := p.runCase(running, run, turn.Sides, passes[turn.Index], result); err != nil {
				return err
			}
			places.Note(*result)
			done.Add(1)
			return nil
		})
	}
	if err := together.Wait(); err != nil {
		return nil, err
	}
	return results, p.rerunStarved(ctx, group, cases, results)
}

// runCase runs the sides in order. But on a case that must pass, the baseline's grade decides nothing,
// so its pass on record may stand for it, and it is never worth a real effect.
func (p *pass) runCase(
	ctx context.Context, run caseRun, sides [2]decision.Side, onRecord *contracts.CaseRun, result *contracts.CaseResult,
) error {
	hasEffects := p.liveBaseline && run.group != decision.HoldoutSet && run.HTTP == nil
	if hasEffects || onRecord != nil {
		sides = [2]decision.Side{decision.Candidate, decision.Baseline}
	}
	for _, run.side = range sides {
		// Where the candidate did not pass, only a fresh run shows whether the baseline still would.
		stands := onRecord != nil && result.Candidate.Grade == contracts.GradePassed
		if run.side == decision.Baseline && (stands || hasEffects) {
			result.Baseline = cmp.Or(onRecord, &contracts.CaseRun{Grade: contracts.GradeUnknown, Note: noteNotRun})
		} else if err := p.gradeSide(ctx, run, result); err != nil {
			return err
		}
	}
	return nil
}

// rerunStarved keeps an evaluation's own parallelism from deciding its
// verdict. A timeout that may be due to it, and that could change the verdict,
// runs once more by itself. On a holdout, which measures rates, the candidate
// gets no second draw.
func (p *pass) rerunStarved(
	ctx context.Context, group decision.Group, cases []contracts.Case, results []contracts.CaseResult,
) error {
	failed := func(r contracts.CaseResult) bool { return r.Candidate.Grade == contracts.GradeFailed }
	mustPass := group != decision.HoldoutSet
	failedAnyway := func(r contracts.CaseResult) bool { return failed(r) && !decision.StarvedWhileComputing(r.Candidate) }
	if mustPass && slices.ContainsFunc(results, failedAnyway) {
		return nil
	}
	for i := range results {
		result := &results[i]
		if mustPass && decision.StarvedWhileComputing(result.Candidate) {
			if err := p.gradeSide(ctx, caseRun{group, i, decision.Candidate, cases[i], "alone"}, result); err != nil {
				return err
			}
			// The candidate cannot be accepted now. But a crowded failure that is left would reject it.
			if failed(*result) ||
				(result.Candidate.Grade == contracts.GradeUnknown && !slices.ContainsFunc(results, failed)) {
				return nil
			}
		}
		// A starved baseline counts as right, so a real fix of an endless loop would never show.
		if !mustPass && result.Baseline != nil && decision.StarvedWhileComputing(*result.Baseline) {
			if err := p.gradeSide(ctx, caseRun{group, i, decision.Baseline, cases[i], "alone"}, result); err != nil {
				return err
			}
		}
	}
	return nil
}

// gradeSide fills in one side of a case's result. An error means that the platform, not the tool, got in the way.
func (p *pass) gradeSide(ctx context.Context, run caseRun, result *contracts.CaseResult) error {
	e, scorer := p.Evaluation, p.Policy.Scorer
	result.Erased = run.Erased && e.Move.Decision != ""
	artifact, into := e.Candidate, &result.Candidate
	if run.side == decision.Baseline {
		if e.Baseline == "" {
			return nil
		}
		if e.Move.HeldCases {
			result.Baseline = &contracts.CaseRun{Grade: contracts.GradeUnknown}
			return nil
		}
		if e.Move.Decision != "" {
			result.Baseline = &p.recorded[run.group][run.index].Candidate
			return nil
		}
		result.Baseline = new(contracts.CaseRun)
		artifact, into = e.Baseline, result.Baseline
	}
	attempt, output, err := p.grade(
		ctx,
		run,
		invocation.Request{Tool: e.Tool, ExpectedArtifact: artifact, Consent: p.consent()},
	)
	*into = attempt
	if err != nil || output == nil || run.group != decision.HoldoutSet || scorer.Artifact == "" {
		return err
	}
	input, err := decision.ScorerInput(run.Case, output)
	if err != nil {
		return err
	}
	run.Case, run.round = contracts.Case{Input: input, Succeeds: true}, run.round+"-score"
	// A scorer has no exchanges, so only its own policy can let it use the network.
	scoring, score, err := p.grade(ctx, run, invocation.Request{Tool: scorer.Tool, ExpectedArtifact: scorer.Artifact})
	*into = decision.Score(attempt, scoring, score, run.side.Unscored())
	return err
}

func (p *pass) consent() invocation.Consent {
	if p.Evaluation.LiveEval {
		return invocation.ByAdministrator
	}
	return invocation.ConsentOf(p.Evaluation.Policy.LiveEval)
}

// grade runs a case on the request's artifact. It also returns the output, if the call succeeded.
func (p *pass) grade(
	ctx context.Context, run caseRun, request invocation.Request,
) (contracts.CaseRun, json.RawMessage, error) {
	request.Caller, request.Purpose = invocation.Evaluator, invocation.Evaluation
	request.Job, request.CeilingMS = p.Evaluation.ID, p.Policy.MaxP95WallMS
	if run.group != decision.Visible {
		request.Purpose = invocation.HiddenEvaluation
	}
	if p.dryRunBy != nil {
		request.Purpose, request.Job = invocation.DryRun, ""
		request.Caller, request.Key = p.dryRunBy.Subject, p.dryRunBy
	}
	return p.cases.Grade(
		ctx, decision.CallPrefix(p.Evaluation.ID, run.group, run.index, run.side)+run.round, request, run.Case,
	)
}
