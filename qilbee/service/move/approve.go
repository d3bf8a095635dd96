package move

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// verdicts maps a plan's ID to its latest evaluation, so that running a move again reuses the verdict.
	verdicts storage.Table[string] = "move_trial"
	// approvals maps the artifact that a move made to the decision that accepted it.
	// One that only a composite pins has no release to say so.
	approvals storage.Table[string] = "move_approval"
)

// plan is the move of one accepted artifact to a destination.
type plan struct {
	// id leaves out the release's number, so that rolling back and forth draws no second verdict.
	id      string
	code    contracts.Artifact
	to      destination
	release int
	// replaces is release if that is the current one, and otherwise 0.
	replaces  int
	tool      contracts.Tool
	accepting contracts.Evaluation
	policy    contracts.Policy
}

// approve returns the accepted evaluation of a released artifact's counterpart, or says why there is none.
func (m *mover) approve(ctx context.Context, pin contracts.Component) (e contracts.Evaluation, err error) {
	p, err := m.plan(ctx, pin)
	if err != nil {
		return e, err
	}
	evaluate := sync.OnceValues(func() (contracts.Evaluation, error) { return m.evaluate(ctx, p) })
	first, _ := m.evaluated.LoadOrStore([2]any{p.id, p.release}, evaluate)
	evaluate, _ = first.(func() (contracts.Evaluation, error))
	if e, err = evaluate(); err != nil {
		return e, err
	}
	if d := e.Decision; d.Verdict != contracts.VerdictAccepted {
		m.notAccepted = e.ID
		return e, contracts.DecisionNotAccepted.Errorf("decision %s is %s: %s", e.ID, d.Verdict, d.Reason)
	}
	return e, storage.Transact(ctx, m.store, func(tx *storage.Tx) error {
		return approvals.Keep(ctx, m.store, tx, e.Namespace, e.Candidate.Hex(), e.ID)
	})
}

func (m *mover) plan(ctx context.Context, pin contracts.Component) (p plan, err error) {
	in := m.permit.In
	if p.code, err = m.catalog.Artifact(ctx, in, pin.Tool, string(pin.Artifact)); err != nil {
		return p, err
	}
	if p.to, err = m.destinationOf(ctx, p.code, m.movePinned); err != nil {
		return p, err
	}
	tool, err := m.catalog.Tool(ctx, in, pin.Tool)
	if err != nil {
		return p, err
	}
	entry, err := m.catalog.History(ctx, in, pin.Tool)(pin.Release)
	if err != nil {
		return p, err
	}
	approval, err := approvals.Get(ctx, m.store, in, pin.Artifact.Hex())
	if err != nil {
		return p, err
	}
	switch current, err := releaseOf(tool); {
	case err != nil:
		return p, err
	case current.Artifact == pin.Artifact:
		entry, p.replaces = current, current.Number
	case entry.Artifact != pin.Artifact:
		entry.Decision = approval.Value
	}
	accepting, err := evalstore.Evaluations.Find(ctx, m.store, in, entry.Decision)
	if err != nil {
		return p, err
	}
	if p.policy, err = m.catalog.Policy(ctx, nil, in, tool.Value); err != nil {
		return p, err
	}
	identity := []any{in, entry.Decision, p.policy, p.to.profile.Digest}
	for _, child := range p.to.components {
		identity = append(identity, child.Artifact)
	}
	sum, err := digest.Of(identity)
	p.id, p.release, p.tool, p.accepting = sum.Hex(), entry.Number, tool.Value, accepting.Value
	return p, err
}

// evaluate finds or starts a plan's evaluation, and waits for its decision.
func (m *mover) evaluate(ctx context.Context, p plan) (e contracts.Evaluation, err error) {
	_, id, err := m.findVerdict(ctx, p)
	if err == nil && id == "" {
		id, err = m.startEvaluation(ctx, p)
	}
	if err != nil {
		return e, err
	}
	limit := time.Duration(math.MaxInt64)
	if !m.deadline.IsZero() {
		limit = time.Until(m.deadline)
	}
	row, err := wait.Poll(ctx, limit, pollInterval, func() (storage.Row[contracts.Evaluation], bool, error) {
		row, err := evalstore.Evaluations.Find(ctx, m.store, m.permit.In, id)
		return row, row.Value.Decision != nil || row.Due.IsZero(), err
	})
	switch {
	case err != nil || row.Value.Decision != nil:
		return row.Value, err
	case row.Due.IsZero():
		return e, evalstore.LostDecision(id) // nothing will ever run it
	}
	const open = "%s is being evaluated on its new profile, as %s: repeat the request"
	return e, cmp.Or(ctx.Err(), contracts.StillOpen.Retryf(open, p.code.Tool, id))
}

// findVerdict returns a plan's row, and the evaluation, if any, that still answers it.
func (m *mover) findVerdict(ctx context.Context, p plan) (latest storage.Row[string], id string, err error) {
	if latest, err = verdicts.Get(ctx, m.store, m.permit.In, p.id); err != nil || !latest.Exists() {
		return latest, "", err
	}
	row, err := evalstore.Evaluations.Find(ctx, m.store, m.permit.In, latest.Value)
	if err == nil && decision.AnswersMove(row.Value, p.tool, p.replaces) {
		id = row.Value.ID
	}
	return latest, id, err
}

func (m *mover) startEvaluation(ctx context.Context, p plan) (id string, err error) {
	e, spec, err := m.bind(ctx, p)
	if err != nil {
		return "", err
	}
	defer m.evaluations.Wake()
	err = m.retry(ctx, func() error {
		return storage.Transact(ctx, m.store, func(tx *storage.Tx) (err error) {
			var latest storage.Row[string]
			if latest, id, err = m.findVerdict(ctx, p); err != nil || id != "" {
				return err
			}
			id, err = m.evaluations.StageMove(ctx, tx, m.permit, e, spec)
			latest.Value = id
			latest.Put(tx)
			return err
		})
	})
	return id, err
}
