package trialrun

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

const (
	blockedAttempt    = "learning_drive_requires_recovery_or_current_authority"
	blockedSettlement = "learning_fixed_cutoff_settlement_blocked"
)

// trial is the active job, with all that a step of it needs.
type trial struct {
	job     trialstore.JobRow
	plan    learning.Plan
	record  storage.Row[learning.Record]
	signals storage.Row[int]
}

func (s *scheduler) loadTrial(ctx context.Context, job trialstore.JobRow) (trial, error) {
	enrollment, err := s.store.Enrollment(ctx, job.Value)
	t := trial{job: job, plan: enrollment.Plan}
	if err == nil {
		t.record, err = s.store.Standing(ctx, job.Value.Procedure, job.Value.Candidate)
	}
	if err == nil {
		t.signals, err = s.store.SignalCount(ctx, job.Value.Candidate)
	}
	return t, err
}

// advance takes the active job's next step.
func (s *scheduler) advance(ctx context.Context) error {
	job, err := s.activeJob(ctx)
	if err != nil || !job.Exists() || !s.Enabled {
		return err
	}
	t, err := s.loadTrial(ctx, job)
	if err != nil {
		return err
	}
	switch now, err := storage.Now(ctx, s.gate.Store); {
	case err != nil:
		return err
	case !now.Before(job.Value.Cutoff):
		return s.settle(ctx, t)
	case !learning.CanAttempt(job.Value, now) || !s.mayAttempt(job.Value):
		return nil
	case s.probed.Fault != "" || t.signals.Value > 0 || !t.plan.Fits(s.Identity):
		s.blockIf(true, blockedAttempt)
		return nil
	case learning.CanActivate(job.Value, now):
		return s.activate(ctx, t)
	}
	return s.attempt(ctx, t)
}

// mayAttempt reads the switch for the job's kind. With it off, the job still ends at its cutoff, and frees the scope.
func (s *scheduler) mayAttempt(job learning.Job) bool {
	if job.Reviews != "" {
		return s.Automation.Reviews
	}
	return s.Automation.Trials
}

func (s *scheduler) activate(ctx context.Context, t trial) error {
	s.done.Driven++
	return s.commit(ctx, func(tx *storage.Tx) error {
		t.job.Value.Stage, t.job.Value.TrialRef = contracts.StageTreatment, s.ref("X")
		t.job.Put(tx)
		t.signals.Guard(tx)
		trialstore.PutStanding(tx, t.record, t.record.Value.Activated())
		return nil
	})
}

// attempt stores the next attempt, and only then sends it. Whatever comes of that, it is never sent again.
func (s *scheduler) attempt(ctx context.Context, t trial) error {
	procedure, err := registry.Catalog{Store: s.gate.Store}.Procedure(ctx, s.Namespace, t.job.Value.Candidate)
	if errors.Is(err, contracts.ArtifactRevoked) {
		s.block(ctx, blockedAttempt, err)
		return nil
	}
	if err != nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	err = s.commit(ctx, func(tx *storage.Tx) (err error) {
		t.job.Value, err = learning.Dispatch(t.job.Value, t.plan, s.instance, contracts.LearningAttempt{
			Fence:      s.state().Fence,
			AttemptRef: s.ref("X"),
			TaskRef:    s.ref("C"),
			StartedMS:  learning.Milliseconds(tx.Now),
		})
		t.job.Put(tx)
		t.signals.Guard(tx)
		return err
	})
	if err != nil {
		return err
	}
	t.job.Version++
	s.done.Driven++

	attempt, state := *t.job.Value.Open, contracts.DispatchAwaiting
	run := sender{scheduler: s, header: t.plan.Header(attempt), candidate: t.job.Value.Candidate}
	if attempt.Treatment {
		run.procedure = &procedure.Source
	}
	if err := run.send(ctx, attempt); err != nil {
		s.block(ctx, blockedAttempt, err)
		s.cancel(ctx, run.header)
		state = contracts.DispatchReconcile
	}
	return s.setDispatchState(ctx, t.job, state)
}

func (s *scheduler) setDispatchState(ctx context.Context, job trialstore.JobRow, state contracts.DispatchState) error {
	return s.commit(ctx, func(tx *storage.Tx) error {
		job.Value = learning.SetDispatchState(job.Value, state)
		job.Put(tx)
		return nil
	})
}

// settle ends a job at its cutoff, and never before: stopping early, on a good run, would void the bound.
func (s *scheduler) settle(ctx context.Context, t trial) error {
	job := &t.job.Value
	if t.signals.Value > 0 || s.observerFault != nil {
		s.blockIf(true, blockedSettlement)
		return nil
	}
	s.done.Settled++
	return s.commit(ctx, func(tx *storage.Tx) error {
		t.signals.Guard(tx)
		if job.TrialRef != "" {
			verdict, err := t.plan.Comparison(*job).Judge(learning.Arms(*job))
			s.stageVerdict(tx, t, verdict)
			return err
		}
		job.Stage = contracts.StageExpired
		t.job.Put(tx)
		if job.Reviews != "" {
			trialstore.PutStanding(tx, t.record, t.record.Value.ReviewExpired(job.ID))
		}
		s.store.Audit(tx, "learning.expire", job.Procedure, map[string]string{"job": job.ID})
		return nil
	})
}

// stageVerdict settles a job, and returns its decision's reference.
func (s *scheduler) stageVerdict(tx *storage.Tx, t trial, verdict contracts.LearningDecision) string {
	job := &t.job.Value
	verdict.EvaluationRef, verdict.DecidedAt = s.ref("X"), tx.Now
	job.Stage, job.Decision = contracts.StageSettled, &verdict
	if verdict.Status == contracts.SafetyFailure {
		job.SafetyEvaluationRef = verdict.EvaluationRef
	}
	t.job.Put(tx)
	next := t.record.Value.Judged(*job, t.plan)
	trialstore.PutStanding(tx, t.record, next)
	s.store.Audit(tx, "learning.settle", job.Procedure, map[string]string{
		"job":      job.ID,
		"artifact": string(job.Candidate),
		"status":   string(verdict.Status),
		"standing": string(next.Standing),
	})
	return verdict.EvaluationRef
}
