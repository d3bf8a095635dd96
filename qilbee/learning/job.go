package learning

import (
	"maps"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Job is one trial. Its attempts are made one at a time: every baseline, and then every treatment.
type Job = contracts.LearningJob

// Snapshot is a job as it was when it was archived.
type Snapshot struct {
	Enrollment Enrollment               `json:"enrollment"`
	Report     contracts.LearningReport `json:"report"`
}

// CanAttempt reports whether the job's next step is an attempt.
func CanAttempt(job Job, now time.Time) bool {
	return !job.Stage.Terminal() && job.Open == nil && len(job.Outcomes) < 2*job.Pairs && now.Before(job.Cutoff)
}

// Dispatch opens the next attempt, which must be stored before anything is sent. The caller
// sets its Fence, references and StartedMS. Its ID follows from the job alone, so no restart can give it another.
func Dispatch(job Job, plan Plan, instance digest.Digest, attempt contracts.LearningAttempt) (Job, error) {
	made := len(job.Outcomes)
	attempt.Number, attempt.Treatment, attempt.State = made+1, made >= job.Pairs, contracts.DispatchSent
	attempt.Pair = slices.Sorted(maps.Keys(plan.Pairs))[made%job.Pairs]
	attempt.DeadlineMS = min(attempt.StartedMS+plan.Execution.Budget.ElapsedMS, Milliseconds(job.Cutoff))
	arm := "baseline:"
	if attempt.Treatment {
		arm = "treatment:"
	}
	sum, err := Digest([]any{instance, job.ID, arm + attempt.Pair})
	attempt.DispatchID = "brain-learning:" + string(sum)
	job.Open, job.Outcomes = &attempt, append(slices.Clip(job.Outcomes), contracts.TrialMissing)
	return job, err
}

// SetDispatchState moves the open attempt to another state.
func SetDispatchState(job Job, state contracts.DispatchState) Job {
	attempt := *job.Open
	attempt.State = state
	job.Open = &attempt
	return job
}

// Observe closes the open attempt on its first valid journal. One that comes
// after the cutoff, or after a verdict, shows what happened and changes no score.
func Observe(job Job, receipt contracts.LearningReceipt) (Job, contracts.LearningAttempt) {
	attempt := *job.Open
	attempt.State, attempt.Journal, attempt.Outcome = contracts.DispatchObserved, receipt.Journal, receipt.Outcome
	attempt.Late = job.Stage.Terminal() || receipt.ReceivedAt.After(job.Cutoff)
	job.Open = nil
	if !attempt.Late {
		job.Outcomes = append(slices.Clone(job.Outcomes[:attempt.Number-1]), receipt.Outcome)
	}
	if !attempt.Late && attempt.Number == 2*job.Pairs {
		job.Stage = contracts.StageReady
	}
	return job, attempt
}

// CanActivate reports whether every baseline has its outcome, and the treatments have not begun.
func CanActivate(job Job, now time.Time) bool {
	return job.Stage == contracts.StageBaseline && len(job.Outcomes) == job.Pairs && CanAttempt(job, now)
}

// Arms splits a job's outcomes.
func Arms(job Job) (baselines, treatments []contracts.TrialOutcome) {
	split := min(job.Pairs, len(job.Outcomes))
	return job.Outcomes[:split], job.Outcomes[split:]
}

// Accounted reports whether all that a job did is known: each attempt is closed
// and has a journal with complete accounting, however late, and no signal is pending.
func Accounted(report contracts.LearningReport) bool {
	known := map[int]bool{}
	for _, receipt := range report.Receipts {
		if receipt.SafetyPending {
			return false
		}
		if receipt.Outcome != contracts.TrialUnknown {
			known[receipt.Attempt] = true
		}
	}
	return report.Open == nil && len(known) == len(report.Outcomes)
}
