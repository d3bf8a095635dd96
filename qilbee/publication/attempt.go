package publication

import (
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// task is one side's run of one case. Its round keeps a second run's ID apart from the first's.
type task struct {
	group decision.Group
	index int
	side  decision.Side
	contracts.Case
	round string
}

// attempt grades one side of a trial. An error means that the platform, not the tool, got in the way.
func (p *pass) attempt(ctx context.Context, t task, trial *contracts.Trial) error {
	e, scorer := p.Evaluation, p.Policy.Scorer
	trial.Erased = t.Erased && e.Move.Decision != ""
	artifact, into := e.Candidate, &trial.Candidate
	if t.side == decision.Baseline {
		if e.Baseline == "" {
			return nil
		}
		if e.Move.HeldCases {
			trial.Baseline = &contracts.Attempt{Grade: contracts.GradeUnknown}
			return nil
		}
		if e.Move.Decision != "" {
			trial.Baseline = &p.recorded[t.group][t.index].Candidate
			return nil
		}
		trial.Baseline = new(contracts.Attempt)
		artifact, into = e.Baseline, trial.Baseline
	}
	attempt, output, err := p.grade(ctx, t, e.Tool, artifact)
	if *into = attempt; err != nil || output == nil || t.group != decision.HoldoutSet || scorer.Artifact == "" {
		return err
	}
	input, err := decision.ScorerInput(t.Case, output)
	if err != nil {
		return err
	}
	t.Case, t.round = contracts.Case{Input: input, Succeeds: true}, t.round+"-score"
	scoring, score, err := p.grade(ctx, t, scorer.Tool, scorer.Artifact)
	*into = decision.Score(attempt, scoring, score, t.side.Unscored())
	return err
}

// grade runs a case on an artifact. It also returns the output, if the call succeeded.
func (p *pass) grade(
	ctx context.Context, t task, tool string, artifact digest.Digest,
) (contracts.Attempt, json.RawMessage, error) {
	request := invocation.Request{
		Caller:           invocation.Evaluator,
		Tool:             tool,
		ExpectedArtifact: artifact,
		Purpose:          invocation.Evaluation,
		Job:              p.Evaluation.ID,
	}
	if t.group != decision.Visible {
		request.Purpose = invocation.HiddenEvaluation
	}
	request.CeilingMS = p.Policy.MaxP95WallMS
	return p.cases.Grade(ctx, decision.CallPrefix(p.Evaluation.ID, t.group, t.index, t.side)+t.round, request, t.Case)
}
