package publication

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	evaluationsPerServer = 64

	leaseTerm        = 10 * time.Second
	progressInterval = 500 * time.Millisecond
)

// Run carries out due evaluations, reviews and moves until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() {
		lease.Runner[moveJob]{
			Store:    s.store,
			Table:    moves,
			Term:     leaseTerm,
			Parallel: movesPerServer,
			Work:     s.sweep,
			Log:      s.gate.Log,
		}.Run(ctx)
	})
	others.Go(func() {
		lease.Runner[struct{}]{
			Store:    s.store,
			Table:    stragglers,
			Term:     leaseTerm,
			Parallel: toolsAtOnce,
			Work:     s.moveStraggler,
			Log:      s.gate.Log,
		}.Run(ctx)
	})
	others.Go(func() {
		lease.Runner[reviewJob]{
			Store:    s.store,
			Table:    reviewJobs,
			Term:     leaseTerm,
			Parallel: reviewsPerServer,
			Work:     s.reviewOrDrop,
			Log:      s.gate.Log,
		}.Run(ctx)
	})
	lease.Runner[contracts.Evaluation]{
		Store: s.store, Table: evaluations, Term: leaseTerm, Parallel: evaluationsPerServer,
		Work: s.evaluate, Wake: s.wake, Log: s.gate.Log,
	}.Run(ctx)
}

// pass is one server's run through an evaluation. It fills in the trials of its Export.
type pass struct {
	service *Service
	contracts.Export
	// recorded stands for the runs of a move's baseline, whose runtime may be gone.
	recorded map[decision.Group][]contracts.Trial

	visibleDone, hiddenDone atomic.Int64
	cases                   *caserun.Runner
}

// evaluate cancels an evaluation that rests on a damaged record, since moves and erasures wait for its end.
func (s *Service) evaluate(ctx context.Context, job *lease.Lease[contracts.Evaluation]) error {
	err := s.runPass(ctx, job)
	if !storage.IsDamage(err) {
		return err
	}
	s.gate.Log.WarnContext(
		ctx, "an evaluation rests on a damaged record: run qilbeed check", "evaluation", job.Row.Key.ID, "error", err,
	)
	return job.Finish(ctx, func(tx *storage.Tx) (contracts.Evaluation, error) {
		return decision.Cancel(job.Row.Value, "the platform, since a record that it needs is damaged", tx.Now)
	})
}

// runPass runs every case and stores the decision. Each run is a keyed call,
// so after a crash it starts over, and what ran before is only replayed.
func (s *Service) runPass(ctx context.Context, job *lease.Lease[contracts.Evaluation]) error {
	e := job.Row.Value
	room := s.share(e.Tenant).running
	select {
	case room <- struct{}{}:
		defer func() { <-room }()
	default:
		return job.Postpone(ctx, progressInterval)
	}
	materials, errMaterials := s.materials(ctx, e)
	recorded, errRecorded := s.recorded(ctx, e)
	if err := cmp.Or(errMaterials, errRecorded); err != nil {
		return err
	}
	p := &pass{
		service:  s,
		Export:   materials,
		recorded: recorded,
		cases:    &caserun.Runner{Invoker: s.invoker, Calls: s.calls, In: e.Namespace},
	}
	defer p.stopIfCancelled(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	finished := make(chan error, 1)
	go func() { finished <- p.run(ctx) }()

	for {
		select {
		case <-time.After(progressInterval):
			job.Row.Value = p.progress()
			if err := job.Renew(ctx); err != nil {
				stop()
				return cmp.Or(err, <-finished)
			}
		case err := <-finished:
			if err != nil {
				return err
			}
			return job.Finish(ctx, p.conclude)
		}
	}
}

func (p *pass) progress() contracts.Evaluation {
	e := p.Evaluation
	if e.Done = max(e.Done, int(p.visibleDone.Load())); e.Hidden != nil {
		hidden := *e.Hidden
		hidden.Done = max(hidden.Done, int(p.hiddenDone.Load()))
		e.Hidden = &hidden
	}
	return e
}

func (p *pass) conclude(tx *storage.Tx) (contracts.Evaluation, error) {
	e := p.Evaluation
	if trials.New(e.Namespace, e.ID, p.Trials).Put(tx); e.Hidden != nil {
		hiddenTrials.New(e.Namespace, e.ID, p.HiddenTrials).Put(tx)
	}
	return decision.Conclude(e, p.Policy, p.Trials, p.HiddenTrials, tx.Now)
}

// stopIfCancelled ends the calls that a cancelled evaluation leaves behind. Those
// of one that is only changing hands must go on.
func (p *pass) stopIfCancelled(ctx context.Context) {
	e := p.Evaluation
	row, err := evaluations.Get(ctx, p.service.store, e.Namespace, e.ID)
	if err != nil || row.Value.Decision == nil || row.Value.Decision.Verdict != contracts.VerdictCancelled {
		return
	}
	if err := p.cases.StopOpen(ctx); err != nil {
		p.service.gate.Log.WarnContext(ctx, "stop a cancelled evaluation's calls", "evaluation", e.ID, "error", err)
	}
}

func (p *pass) run(ctx context.Context) (err error) {
	e, hidden := p.Evaluation, &p.HiddenTrials
	p.Trials, err = p.runGroup(ctx, decision.Visible, p.Suite.Cases, "", &p.visibleDone)
	if err != nil || e.Hidden == nil || decision.Settled(p.Trials) {
		return err
	}
	defer padDuration(ctx, time.Now())
	if hidden.Cases, err = p.runGroup(
		ctx, decision.HiddenCases, p.HiddenSuite.Cases, e.Hidden.Seed, &p.hiddenDone,
	); err != nil {
		return err
	}
	if e.Comparison != "" {
		report, err := p.service.report(ctx, e)
		if err == nil {
			hidden.Holdout, err = decision.Reported(e, report, p.service.receipts(ctx, e.Namespace))
		}
		return err
	}
	if hidden.Holdout, err = p.runGroup(
		ctx, decision.HoldoutSet, p.Holdout.Cases, e.Hidden.Seed, &p.hiddenDone,
	); err != nil {
		return err
	}
	for i, seen := range decision.Seen(p.Holdout.Cases, p.Suite.Cases) {
		hidden.Holdout[i].Seen = seen
	}
	return nil
}

func (p *pass) runGroup(
	ctx context.Context, group decision.Group, cases []contracts.Case, seed string, done *atomic.Int64,
) ([]contracts.Trial, error) {
	graded := make([]contracts.Trial, len(cases))
	own, spares := make(chan struct{}, 1), p.service.share(p.Evaluation.Tenant).spares
	together, running := errgroup.WithContext(ctx)
	for _, turn := range decision.Schedule(len(cases), seed) {
		room := own
		select {
		case own <- struct{}{}:
		case spares <- struct{}{}:
			room = spares
		case <-running.Done():
			return nil, cmp.Or(together.Wait(), ctx.Err())
		}
		together.Go(func() error {
			defer func() { <-room }()
			for _, side := range turn.Sides {
				if err := p.attempt(
					running, task{group, turn.Index, side, cases[turn.Index], "run"}, &graded[turn.Index],
				); err != nil {
					return err
				}
			}
			done.Add(1)
			return nil
		})
	}
	if err := together.Wait(); err != nil {
		return nil, err
	}
	return graded, p.rerunCrowded(ctx, group, cases, graded)
}

// rerunCrowded keeps an evaluation's own parallelism from deciding its
// verdict. A timeout that may be due to it, and that could change the verdict,
// runs once more by itself. On a holdout, which measures rates, the candidate
// gets no second draw.
func (p *pass) rerunCrowded(
	ctx context.Context, group decision.Group, cases []contracts.Case, graded []contracts.Trial,
) error {
	failed := func(t contracts.Trial) bool { return t.Candidate.Grade == contracts.GradeFailed }
	mustPass := group != decision.HoldoutSet
	if mustPass &&
		slices.ContainsFunc(
			graded, func(t contracts.Trial) bool { return failed(t) && !decision.Crowded(t.Candidate) },
		) {
		return nil
	}
	for i := range graded {
		trial := &graded[i]
		if mustPass && decision.Crowded(trial.Candidate) {
			if err := p.attempt(ctx, task{group, i, decision.Candidate, cases[i], "alone"}, trial); err != nil {
				return err
			}
			// The candidate cannot be accepted now. But a crowded failure that is left would reject it.
			if failed(*trial) ||
				(trial.Candidate.Grade == contracts.GradeUnknown && !slices.ContainsFunc(graded, failed)) {
				return nil
			}
		}
		// A starved baseline counts as right, so a real fix of an endless loop would never show.
		if !mustPass && trial.Baseline != nil && decision.Crowded(*trial.Baseline) {
			if err := p.attempt(ctx, task{group, i, decision.Baseline, cases[i], "alone"}, trial); err != nil {
				return err
			}
		}
	}
	return nil
}
