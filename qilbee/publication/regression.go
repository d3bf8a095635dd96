package publication

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// moveTrials maps a moveTrial's ID to its latest evaluation.
	moveTrials storage.Table[string] = "move_trial"
	// approvals maps the artifact that a move made to the decision that accepted it.
	// One that only a composite pins has no release to say so.
	approvals storage.Table[string] = "move_approval"
)

// moveTrial is the question whether an accepted artifact does as well at a destination.
type moveTrial struct {
	// id leaves out the release's number, so that rolling back and forth draws no second verdict.
	id        string
	code      contracts.Artifact
	to        destination
	release   int
	current   bool
	tool      contracts.Tool
	accepting contracts.Evaluation
	policy    contracts.Policy
}

// approve returns the accepted evaluation of a released artifact's counterpart, or says why there is none.
func (c *carrier) approve(ctx context.Context, pin contracts.Component) (e contracts.Evaluation, err error) {
	trial, err := c.planTrial(ctx, pin)
	if err != nil {
		return e, err
	}
	once, _ := c.judged.LoadOrStore(
		[2]any{trial.id, trial.release},
		sync.OnceValues(func() (contracts.Evaluation, error) { return c.judge(ctx, trial) }),
	)
	judge, _ := once.(func() (contracts.Evaluation, error))
	if e, err = judge(); err != nil {
		return e, err
	}
	if d := e.Decision; d.Verdict != contracts.VerdictAccepted {
		c.obstacle = e.ID
		return e, contracts.DecisionNotAccepted.Errorf("decision %s is %s: %s", e.ID, d.Verdict, d.Reason)
	}
	return e, storage.Transact(ctx, c.store, func(tx *storage.Tx) error {
		return approvals.Keep(ctx, c.store, tx, e.Namespace, e.Candidate.Hex(), e.ID)
	})
}

func (c *carrier) planTrial(ctx context.Context, pin contracts.Component) (t moveTrial, err error) {
	in := c.permit.In
	if t.code, err = c.catalog.Artifact(ctx, in, pin.Tool, string(pin.Artifact)); err != nil {
		return t, err
	}
	if t.to, err = c.destinationOf(ctx, t.code, c.carry); err != nil {
		return t, err
	}
	tool, errTool := c.catalog.Tool(ctx, in, pin.Tool)
	entry, errEntry := c.catalog.Release(ctx, in, pin.Tool, pin.Release)
	approval, errApproval := approvals.Get(ctx, c.store, in, pin.Artifact.Hex())
	current, errCurrent := releaseOf(tool)
	if err := cmp.Or(errTool, errEntry, errApproval, errCurrent); err != nil {
		return t, err
	}
	if t.current = current.Artifact == pin.Artifact; t.current {
		entry = current
	} else if entry.Artifact != pin.Artifact {
		entry.Decision = approval.Value
	}
	accepting, errAccepting := evaluations.Find(ctx, c.store, in, entry.Decision)
	policy, errPolicy := c.catalog.Policy(ctx, nil, in, tool.Value)
	question := []any{in, entry.Decision, policy, t.to.profile.Digest}
	for _, child := range t.to.components {
		question = append(question, child.Artifact)
	}
	sum, errSum := digest.Of(question)
	t.id, t.release, t.tool, t.accepting, t.policy = sum.Hex(), entry.Number, tool.Value, accepting.Value, policy
	return t, cmp.Or(errAccepting, errPolicy, errSum)
}

// judge finds or starts a trial's evaluation, and waits for its decision.
func (c *carrier) judge(ctx context.Context, t moveTrial) (e contracts.Evaluation, err error) {
	_, id, err := c.answering(ctx, t)
	if err == nil && id == "" {
		id, err = c.startTrial(ctx, t)
	}
	for err == nil {
		var row storage.Row[contracts.Evaluation]
		if row, err = evaluations.Find(ctx, c.store, c.permit.In, id); err != nil || row.Value.Decision != nil {
			return row.Value, err
		}
		if row.Due.IsZero() {
			return e, lostDecision(id) // nothing will ever run it
		}
		if !c.deadline.IsZero() && time.Now().After(c.deadline) {
			return e, contracts.StillOpen.Retryf(
				"%s is being evaluated on its new profile, as %s: repeat the request", t.code.Tool, id,
			)
		}
		select {
		case <-time.After(decisionPoll):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return e, err
}

// answering returns a trial's row, and the evaluation, if any, that answers it.
func (c *carrier) answering(ctx context.Context, t moveTrial) (latest storage.Row[string], id string, err error) {
	if latest, err = moveTrials.Get(ctx, c.store, c.permit.In, t.id); err != nil || !latest.Exists() {
		return latest, "", err
	}
	row, err := evaluations.Find(ctx, c.store, c.permit.In, latest.Value)
	e := row.Value
	// An acceptance can be released only over the release that it was bound to (R3).
	stale := t.current && e.BaselineRelease != t.release && e.Decision != nil &&
		e.Decision.Verdict == contracts.VerdictAccepted
	// Cases that stood in for the artifact's own keep it back only while the tool holds them.
	if e.Move.HeldCases && e.Decision != nil && e.Decision.Verdict == contracts.VerdictRejected {
		stale = e.Suite != t.tool.Suite || e.HiddenSuite != t.tool.HiddenSuite
	}
	if err == nil && decision.Holds(e) && !stale {
		id = e.ID
	}
	return latest, id, err
}

func (c *carrier) startTrial(ctx context.Context, t moveTrial) (id string, err error) {
	e, spec, err := c.bindTrial(ctx, t)
	if err != nil {
		return "", err
	}
	permit := c.permit
	permit.Action = "evaluation.start"
	defer c.nudge()
	err = c.patiently(ctx, func() error {
		return storage.Transact(ctx, c.store, func(tx *storage.Tx) error {
			latest, holder, err := c.answering(ctx, t)
			if id = holder; err != nil || id != "" {
				return err
			}
			bound, holder, err := c.holder(ctx, e.Binding)
			id = cmp.Or(holder, e.ID)
			latest.Value, bound.Value = id, id
			if latest.Put(tx); err != nil || holder != "" {
				return err
			}
			bound.Put(tx)
			return cmp.Or(
				specs.Keep(ctx, c.store, tx, permit.In, e.Policy.Spec.Hex(), spec),
				opening{Service: c.Service, tx: tx, permit: permit}.open(ctx, e, spec),
			)
		})
	})
	return id, err
}

// groundsOf loads the very cases on which the artifact was accepted or, if none remains, those that its tool holds.
func (c *carrier) groundsOf(ctx context.Context, t moveTrial) (x contracts.Export, held bool, err error) {
	if x, err = c.materials(ctx, t.accepting); err != nil || hasCases(x) {
		// Damage to the baseline's record must show before an evaluation rests on it.
		return x, false, cmp.Or(err, c.addFindings(ctx, &x))
	}
	x, err = c.materials(ctx, contracts.Evaluation{
		Binding: contracts.Binding{
			Namespace:   c.permit.In,
			Tool:        t.tool.Name,
			Suite:       t.tool.Suite,
			HiddenSuite: t.tool.HiddenSuite,
		},
	})
	if err == nil && !hasCases(x) {
		err = contracts.InvalidCases.Errorf(
			"%s has no case left, and nothing is released without evidence: ship it again with cases", t.tool.Name,
		)
	}
	return x, true, err
}

func hasCases(x contracts.Export) bool {
	return len(x.Suite.Remaining().Cases)+len(x.HiddenSuite.Remaining().Cases)+len(x.Holdout.Remaining().Cases) > 0
}

// bindTrial makes the counterpart, and binds it to its cases.
func (c *carrier) bindTrial(
	ctx context.Context, t moveTrial,
) (e contracts.Evaluation, spec contracts.PolicySpec, err error) {
	then, held, errThen := c.groundsOf(ctx, t)
	inForce, errInForce := c.spec(ctx, c.permit.In, t.policy)
	if err := cmp.Or(errThen, errInForce, permission.CheckLive(t.code.Manifest, t.policy)); err != nil {
		return e, spec, err
	}
	hidden := &contracts.Hidden{Cases: len(then.HiddenSuite.Cases), Holdout: len(then.Holdout.Cases), Seed: rand.Text()}
	if hidden.Cases+hidden.Holdout == 0 {
		hidden = nil
	} else if err := checkSealed(inForce, t.code); err != nil {
		return e, spec, err
	}
	if spec = decision.MoveSpec(then.Policy, inForce); spec.Scorer.Artifact != "" {
		scorer, err := c.carryScorer(ctx, contracts.Component{Tool: spec.Scorer.Tool, Artifact: spec.Scorer.Artifact})
		if spec.Scorer.Artifact = scorer.Artifact; err != nil {
			return e, spec, contracts.Wrap(err, "its scorer")
		}
	}
	moved, errMoved := c.rebuild(ctx, t.code, t.to)
	sum, errSum := digest.Of(spec)
	return contracts.Evaluation{
		ID:          "move-" + strings.ToLower(rand.Text()[:20]),
		Function:    moved.Function,
		Proposer:    moved.PushedBy,
		RequestedBy: c.permit.Caller.Subject,
		Cases:       len(then.Suite.Cases),
		Hidden:      hidden,
		Binding: contracts.Binding{
			Namespace:       c.permit.In,
			Tool:            moved.Tool,
			BaselineRelease: t.release,
			Baseline:        t.code.Digest,
			Candidate:       moved.Digest,
			Suite:           then.Evaluation.Suite,
			HiddenSuite:     then.Evaluation.HiddenSuite,
			Profile:         moved.Profile,
			Harness:         moved.Runtime.Harness,
			Policy:          contracts.Policy{Rule: contracts.RuleMove, Spec: sum, LiveEval: spec.LiveEval},
			Move: contracts.MoveBasis{
				Decision:  t.accepting.ID,
				Scorer:    then.Policy.Scorer.Artifact,
				HeldCases: held,
				Policy:    t.policy,
			},
		},
	}, spec, cmp.Or(errMoved, errSum)
}

// recorded loads the trials that stand for a move's baseline. Other evaluations have none.
func (s *Service) recorded(ctx context.Context, e contracts.Evaluation) (map[decision.Group][]contracts.Trial, error) {
	var then contracts.Export
	if e.Move.Decision != "" && !e.Move.HeldCases {
		accepting, err := evaluations.Find(ctx, s.store, e.Namespace, e.Move.Decision)
		if then.Evaluation = accepting.Value; err == nil {
			err = s.addFindings(ctx, &then)
		}
		if err != nil {
			return nil, err
		}
	}
	return map[decision.Group][]contracts.Trial{
		decision.Visible:     then.Trials,
		decision.HiddenCases: then.HiddenTrials.Cases,
		decision.HoldoutSet:  then.HiddenTrials.Holdout,
	}, nil
}
