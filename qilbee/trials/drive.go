package trials

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

const (
	blockedDrive      = "learning_drive_requires_recovery_or_current_authority"
	blockedSettlement = "learning_fixed_cutoff_settlement_blocked"
)

// trial is the active job, with all that a step of it needs.
type trial struct {
	job    storage.Row[learning.Job]
	plan   learning.Plan
	record storage.Row[learning.Record]
	alarm  storage.Row[int]
}

func (p *pass) open(ctx context.Context, job storage.Row[learning.Job]) (trial, error) {
	enrollment, errPlan := p.enrollment(ctx, p.Namespace, job.Value)
	record, errRecord := p.record(ctx, p.Namespace, job.Value.Procedure, job.Value.Candidate)
	alarm, errAlarm := alarms.Get(ctx, p.store, p.Namespace, job.Value.Candidate.Hex())
	return trial{job, enrollment.Plan, record, alarm}, cmp.Or(errPlan, errRecord, errAlarm)
}

// drive takes one step of the active job.
func (p *pass) drive(ctx context.Context) error {
	job, err := p.active(ctx)
	if err != nil || !job.Exists() || !p.Enabled {
		return err
	}
	t, errOpen := p.open(ctx, job)
	now, errNow := storage.Now(ctx, p.store)
	switch err := cmp.Or(errOpen, errNow); {
	case err != nil:
		return err
	case !now.Before(job.Value.Cutoff):
		return p.settle(ctx, t)
	case !learning.CanAttempt(job.Value, now) || !p.mayAttempt(job.Value):
		return nil
	case p.found.Fault != "" || t.alarm.Value > 0 || !t.plan.Fits(p.Identity):
		p.blockIf(true, blockedDrive)
		return nil
	case learning.CanActivate(job.Value, now):
		return p.activate(ctx, t)
	}
	return p.attempt(ctx, t)
}

// mayAttempt applies a job's own switch. With that off the job still ends at its cutoff, and so frees the scope for the other kind.
func (p *pass) mayAttempt(job learning.Job) bool {
	if job.Reviews != "" {
		return p.Automation.Reviews
	}
	return p.Automation.Trials
}

func (p *pass) activate(ctx context.Context, t trial) error {
	p.done.Driven++
	return p.commit(ctx, func(tx *storage.Tx) error {
		t.job.Value.Stage, t.job.Value.TrialRef = contracts.StageTreatment, p.ref("X")
		t.job.Put(tx)
		t.alarm.Guard(tx)
		putRecord(tx, t.record, t.record.Value.Activated())
		return nil
	})
}

// attempt stores the next attempt, and only then sends it. Whatever comes of that, it is never sent again.
func (p *pass) attempt(ctx context.Context, t trial) error {
	procedure, err := registry.Catalog{Store: p.store}.Procedure(ctx, p.Namespace, t.job.Value.Candidate)
	if errors.Is(err, contracts.ArtifactRevoked) {
		p.block(ctx, blockedDrive, err)
		return nil
	}
	if err != nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	err = p.commit(ctx, func(tx *storage.Tx) (err error) {
		t.job.Value, err = learning.Dispatch(
			t.job.Value, t.plan, p.instance, p.desk().Fence, p.ref("X"), p.ref("C"), tx.Now,
		)
		t.job.Put(tx)
		t.alarm.Guard(tx)
		return err
	})
	if err != nil {
		return err
	}
	t.job.Version++
	p.done.Driven++

	attempt, state := *t.job.Value.Open, contracts.DispatchAwaiting
	run := errand{pass: p, header: t.plan.Header(attempt), candidate: t.job.Value.Candidate}
	if attempt.Treatment {
		run.procedure = &procedure.Source
	}
	if err := run.perform(ctx, attempt); err != nil {
		p.block(ctx, blockedDrive, err)
		p.cancel(ctx, run.header)
		state = contracts.DispatchReconcile
	}
	return p.await(ctx, t.job, state)
}

func (p *pass) await(ctx context.Context, job storage.Row[learning.Job], state contracts.DispatchState) error {
	return p.commit(ctx, func(tx *storage.Tx) error {
		job.Value = learning.Await(job.Value, state)
		job.Put(tx)
		return nil
	})
}

// settle ends a job at its cutoff, and never before: stopping early, on a good run, would void the bound.
func (p *pass) settle(ctx context.Context, t trial) error {
	job := &t.job.Value
	if t.alarm.Value > 0 || p.found.observerFault != nil {
		p.blockIf(true, blockedSettlement)
		return nil
	}
	p.done.Settled++
	return p.commit(ctx, func(tx *storage.Tx) error {
		t.alarm.Guard(tx)
		if job.TrialRef != "" {
			verdict, err := rule(t).Judge(learning.Arms(*job))
			p.stageVerdict(tx, t, verdict)
			return err
		}
		job.Stage = contracts.StageExpired
		if t.job.Put(tx); job.Reviews != "" {
			putRecord(tx, t.record, t.record.Value.Returned(job.ID))
		}
		p.audit(tx, "learning.expire", job.Procedure, map[string]string{"job": job.ID})
		return nil
	})
}

func rule(t trial) decision.Hoeffding {
	return decision.Hoeffding{
		Alpha:              t.plan.Alpha,
		MinimumEffect:      t.plan.MinimumEffect,
		MaximumFailureRate: t.plan.Execution.MaximumFailureRate,
		Pairs:              t.job.Value.Pairs,
	}
}

// stageVerdict settles a job, and returns its decision's reference.
func (p *pass) stageVerdict(tx *storage.Tx, t trial, verdict contracts.LearningDecision) string {
	job := &t.job.Value
	verdict.EvaluationRef, verdict.DecidedAt = p.ref("X"), tx.Now
	if job.Stage, job.Decision = contracts.StageSettled, &verdict; verdict.Status == contracts.SafetyFailure {
		job.SafetyEvaluationRef = verdict.EvaluationRef
	}
	t.job.Put(tx)
	next := t.record.Value.Judged(*job, t.plan)
	putRecord(tx, t.record, next)
	p.audit(tx, "learning.settle", job.Procedure, map[string]string{
		"job":      job.ID,
		"artifact": string(job.Candidate),
		"status":   string(verdict.Status),
		"standing": string(next.Standing),
	})
	return verdict.EvaluationRef
}
