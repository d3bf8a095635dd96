package evaluation

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/qilbee/service/subscription"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// pass is one server's run through an evaluation. It fills in the results of its Export.
type pass struct {
	service *Service
	contracts.Export
	// recorded stands for the runs of a move's baseline, whose runtime may be gone.
	recorded map[decision.Group][]contracts.CaseResult
	// accepting is the evaluation that accepted any other baseline, if that can be read.
	accepting contracts.Export
	// liveBaseline is whether the baseline has real effects on a case with no http.
	liveBaseline bool
	// dryRunBy is the caller of a dry run, which has no stored evaluation.
	dryRunBy *contracts.Grant

	visibleDone, hiddenDone atomic.Int64
	cases                   *caserun.Runner
}

// runOrCancel cancels an evaluation that rests on a damaged record, since moves and erasures wait for its end.
func (s *Service) runOrCancel(ctx context.Context, job *lease.Lease[contracts.Evaluation]) error {
	err := s.runPass(ctx, job)
	if !storage.IsDamage(err) {
		return err
	}
	const damaged = "an evaluation rests on a damaged record: run qilbeed check"
	s.gate.Log.WarnContext(ctx, damaged, "evaluation", job.Row.Key.ID, "error", err)
	return job.Finish(ctx, func(tx *storage.Tx) (contracts.Evaluation, error) {
		e, err := decision.Cancel(job.Row.Value, "the platform, since a record that it needs is damaged", tx.Now)
		subscription.StageDecision(tx, e)
		return e, err
	})
}

// runPass runs every case and stores the decision. Each run is a keyed call,
// so after a crash it starts over, and what ran before is only replayed.
func (s *Service) runPass(ctx context.Context, job *lease.Lease[contracts.Evaluation]) (err error) {
	e := job.Row.Value
	p := &pass{service: s, cases: &caserun.Runner{Invoker: s.invoker, Store: s.store, In: e.Namespace}}
	if p.Export, err = s.records.Load(ctx, e); err != nil {
		return err
	}
	if err := p.loadRecorded(ctx); err != nil {
		return err
	}
	// Without that record, the baseline runs again.
	if p.accepting, err = p.loadAccepting(ctx); err != nil && !storage.IsDamage(err) {
		return err
	}
	if e.Live() && e.Baseline != "" && e.Move.Decision == "" {
		baseline, err := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Baseline))
		if err != nil {
			return err
		}
		p.liveBaseline = baseline.Tree.Network
	}
	defer p.stopIfCancelled(ctx)
	err = job.Hold(ctx, p.run, func() error {
		job.Row.Value = p.progress()
		return nil
	})
	if err != nil {
		return err
	}
	return job.Finish(ctx, p.conclude)
}

// loadRecorded loads the results that stand for a move's baseline. Other evaluations have none.
func (p *pass) loadRecorded(ctx context.Context) error {
	e := p.Evaluation
	if e.Move.Decision == "" || e.Move.HeldCases {
		return nil
	}
	then, err := p.service.records.LoadDecided(ctx, e.Namespace, e.Move.Decision)
	p.recorded = map[decision.Group][]contracts.CaseResult{
		decision.Visible:     then.Results,
		decision.HiddenCases: then.HiddenResults.Cases,
		decision.HoldoutSet:  then.HiddenResults.Holdout,
	}
	return err
}

func (p *pass) loadAccepting(ctx context.Context) (none contracts.Export, err error) {
	e, s := p.Evaluation, p.service
	if e.Baseline == "" || e.Move.Decision != "" {
		return none, nil
	}
	released, err := s.catalog.History(ctx, e.Namespace, e.Tool)(e.ComparedRelease())
	if err != nil {
		return none, err
	}
	then, err := s.records.LoadDecided(ctx, e.Namespace, released.Decision)
	if err != nil || then.Evaluation.Candidate != e.Baseline {
		return none, err
	}
	return then, nil
}

func (p *pass) progress() contracts.Evaluation {
	e := p.Evaluation
	e.Done = max(e.Done, int(p.visibleDone.Load()))
	if e.Hidden != nil {
		hidden := *e.Hidden
		hidden.Done = max(hidden.Done, int(p.hiddenDone.Load()))
		e.Hidden = &hidden
	}
	return e
}

func (p *pass) conclude(tx *storage.Tx) (contracts.Evaluation, error) {
	e := p.Evaluation
	evalstore.Results.New(e.Namespace, e.ID, p.Results).Put(tx)
	if e.Hidden != nil {
		evalstore.HiddenResults.New(e.Namespace, e.ID, p.HiddenResults).Put(tx)
	}
	e, err := decision.Conclude(e, p.Policy, p.Results, p.HiddenResults, tx.Now)
	approval.StageDecision(tx, e)
	notify.StageReview(tx, e)
	subscription.StageDecision(tx, e)
	return e, err
}

// stopIfCancelled ends the calls that a cancelled evaluation leaves behind. Those
// of one that is only changing hands must go on.
func (p *pass) stopIfCancelled(ctx context.Context) {
	e := p.Evaluation
	row, err := evalstore.Evaluations.Get(ctx, p.service.store, e.Namespace, e.ID)
	if err != nil || row.Value.Decision == nil || row.Value.Decision.Verdict != contracts.VerdictCancelled {
		return
	}
	if err := p.cases.StopOpen(ctx); err != nil {
		p.service.gate.Log.WarnContext(ctx, "stop a cancelled evaluation's calls", "evaluation", e.ID, "error", err)
	}
}

func (p *pass) run(ctx context.Context) (err error) {
	e, hidden, store := p.Evaluation, &p.HiddenResults, p.service.store
	p.Results, err = p.runGroup(ctx, decision.Visible, p.Suite.Cases)
	if err != nil || e.Hidden == nil || decision.Settled(p.Results) {
		return err
	}
	defer caserun.PadDuration(ctx, time.Now())
	if hidden.Cases, err = p.runGroup(ctx, decision.HiddenCases, p.HiddenSuite.Cases); err != nil {
		return err
	}
	if e.Comparison != "" {
		report, err := evalstore.Reports.Load(ctx, store, e.Namespace, e.ID, e.Hidden.Report)
		if err == nil {
			hidden.Holdout, err = decision.Reported(e, report, caserun.Receipts(ctx, store, e.Namespace))
		}
		return err
	}
	if hidden.Holdout, err = p.runGroup(ctx, decision.HoldoutSet, p.Holdout.Cases); err != nil {
		return err
	}
	for i, seen := range decision.Seen(p.Holdout.Cases, p.Suite.Cases) {
		hidden.Holdout[i].Seen = seen
	}
	return nil
}
