package publication

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

const (
	receiptWait = 5 * time.Second
	// patience is how long a case may go without an executor, or without word
	// from it, before its grade is unknown.
	patience = 30 * time.Second
	// maxStarts bounds the IDs under which a case that did not start goes again.
	maxStarts = 5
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
	artifact, into := e.Candidate, &trial.Candidate
	if t.side == decision.Baseline {
		if e.Baseline == "" {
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
func (p *pass) grade(ctx context.Context, t task, tool string, artifact digest.Digest) (contracts.Attempt, json.RawMessage, error) {
	request := invocation.Request{Caller: invocation.Evaluator, Tool: tool, ExpectedArtifact: artifact, Evaluation: p.Evaluation.ID, Hidden: t.group != decision.Visible}
	for start := 1; ; start++ {
		id := decision.CallPrefix(p.Evaluation.ID, t.group, t.index, t.side) + t.round + strconv.Itoa(start)
		p.open.Store(id, true)
		receipt, err := p.call(ctx, id, request, t.Input)
		if receipt.State.Final() {
			p.open.Delete(id)
		}
		if refusal, refused := errors.AsType[*contracts.Error](err); refused && refusal.Code != contracts.OutcomeUnknown {
			return decision.GradeRefusal(refusal), nil, nil
		}
		if err != nil || receipt.State != contracts.StateNotStarted || start == maxStarts {
			below, errBelow := decision.Descendants(receipt, p.service.receipts(ctx, p.Evaluation.Namespace))
			attempt := decision.Grade(t.Case, artifact, receipt, below)
			if receipt.State != contracts.StateSucceeded || attempt.Grade == contracts.GradeUnknown {
				receipt.Output = nil
			}
			return attempt, receipt.Output, cmp.Or(err, errBelow)
		}
	}
}

// call repeats one keyed call until it is final, or patience runs out.
func (p *pass) call(ctx context.Context, id string, request invocation.Request, input json.RawMessage) (contracts.Receipt, error) {
	for deadline := time.Now().Add(patience); ctx.Err() == nil; {
		receipt, err := p.service.invoker.Invoke(ctx, p.Evaluation.Namespace, id, request, input, receiptWait)
		_, stranded := p.stranded.Load(request.ExpectedArtifact)
		switch expired := time.Now().After(deadline); {
		case errors.Is(err, contracts.NoExecutor) && (expired || stranded || retryAfter(err) > patience):
			p.stranded.Store(request.ExpectedArtifact, true)
			return receipt, err
		case contracts.IsAny(err, contracts.NoExecutor, contracts.Overloaded, contracts.Unavailable):
			select {
			case <-time.After(progressInterval):
			case <-ctx.Done():
			}
		case err == nil && receipt.State == contracts.StateRunning:
			deadline = time.Now().Add(patience)
		case err != nil || receipt.State.Final() || expired:
			return receipt, err
		}
	}
	return contracts.Receipt{}, ctx.Err()
}

func retryAfter(err error) time.Duration {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return refusal.RetryAfter
	}
	return 0
}
