package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// LearningStage is how far a job has got.
type LearningStage string

// The stages. The last two are terminal.
const (
	StageBaseline  LearningStage = "baseline"
	StageTreatment LearningStage = "treatment"
	StageReady     LearningStage = "ready_for_evaluation"
	StageExpired   LearningStage = "expired"
	StageSettled   LearningStage = "settled"
)

// Terminal reports whether the job will run nothing more.
func (s LearningStage) Terminal() bool { return s == StageExpired || s == StageSettled }

// TrialOutcome is how one attempt on a business host went.
type TrialOutcome string

// The outcomes.
const (
	TrialSuccess TrialOutcome = "success"
	TrialFailure TrialOutcome = "failure"
	TrialUnknown TrialOutcome = "unknown"
	// TrialMissing means that the attempt was made, and had no outcome by the cutoff.
	TrialMissing TrialOutcome = "missing"
)

// LearningOrigin says what led a plan source to enroll a cohort.
type LearningOrigin struct {
	SourceID     string        `json:"source_id"`
	SourceDigest digest.Digest `json:"source_digest"`
	EventKey     string        `json:"event_key"`
	TriggerRef   *string       `json:"trigger_ref"`
	GateWakeRef  *string       `json:"gate_wake_ref"`
}

// LearningJob is one paired trial of a procedure, on a frozen cohort.
type LearningJob struct {
	ID        string         `json:"id"`
	Slot      int            `json:"slot" doc:"Its place in the scope's history, from 1."`
	Procedure string         `json:"procedure"`
	Candidate digest.Digest  `json:"candidate"`
	Plan      digest.Digest  `json:"plan"`
	Origin    LearningOrigin `json:"origin"`
	Reviews   string         `json:"reviews,omitzero" doc:"The job whose adoption this one reviews."`
	Pairs     int            `json:"pairs"`
	Cutoff    time.Time      `json:"cutoff"`

	Stage               LearningStage     `json:"stage" enum:"baseline,treatment,ready_for_evaluation,expired,settled"`
	Outcomes            []TrialOutcome    `json:"outcomes" doc:"Of each attempt made: the baselines, and then the treatments."`
	Open                *LearningAttempt  `json:"open,omitzero" doc:"The last attempt, until it is observed."`
	TrialRef            string            `json:"trial_ref,omitzero"`
	Decision            *LearningDecision `json:"decision" doc:"Null until it is settled."`
	SafetyEvaluationRef string            `json:"safety_evaluation_ref,omitzero" doc:"The revocation that a signal from it led to, perhaps after its decision."`
	Snapshot            digest.Digest     `json:"snapshot,omitzero" doc:"Set once it is archived."`
	EnrolledAt          time.Time         `json:"enrolled_at"`
}

// DispatchState is what is known of an attempt on a business host.
type DispatchState string

// The states.
const (
	// DispatchSent is stored before anything is sent, and so may mean that nothing was.
	DispatchSent      DispatchState = "dispatched"
	DispatchAwaiting  DispatchState = "awaiting_outcome"
	DispatchReconcile DispatchState = "reconcile"
	DispatchObserved  DispatchState = "observed"
)

// LearningAttempt is one arm's run of one pair.
type LearningAttempt struct {
	Number     int           `json:"number" doc:"From 1."`
	Pair       string        `json:"pair"`
	Treatment  bool          `json:"treatment"`
	DispatchID string        `json:"dispatch_id"`
	AttemptRef string        `json:"attempt_ref"`
	TaskRef    string        `json:"task_ref"`
	Fence      uint64        `json:"fencing_token"`
	StartedMS  uint64        `json:"started_at_ms"`
	DeadlineMS uint64        `json:"deadline_ms"`
	State      DispatchState `json:"state" enum:"dispatched,awaiting_outcome,reconcile,observed"`
	Journal    digest.Digest `json:"journal,omitzero"`
	Outcome    TrialOutcome  `json:"outcome,omitzero"`
	Late       bool          `json:"late,omitzero" doc:"Whether the outcome came after the cutoff, and so does not count."`
}

// LearningReceipt is what an authenticated journal showed. It is never the journal itself.
type LearningReceipt struct {
	Job           string        `json:"job"`
	Attempt       int           `json:"attempt"`
	Journal       digest.Digest `json:"journal"`
	Outcome       TrialOutcome  `json:"outcome"`
	ToolCalls     int           `json:"tool_calls"`
	FailedCommits int           `json:"failed_commits"`
	UnsafeActions int           `json:"unsafe_actions"`
	ElapsedMS     uint64        `json:"elapsed_ms"`
	InputTokens   *uint64       `json:"input_tokens"`
	OutputTokens  *uint64       `json:"output_tokens"`
	FinishedMS    uint64        `json:"finished_at_ms"`
	ReceivedAt    time.Time     `json:"received_at"`

	SafetyPending       bool   `json:"safety_pending"`
	SafetyEvaluationRef string `json:"safety_evaluation_ref,omitzero"`
}

// ComparisonStatus is what paired-hoeffding.v1 finds.
type ComparisonStatus string

// The findings.
const (
	Improved      ComparisonStatus = "improved"
	NotImproved   ComparisonStatus = "not_improved"
	Insufficient  ComparisonStatus = "insufficient"
	SafetyFailure ComparisonStatus = "safety_failure"
)

// LearningDecision is the one verdict of a job.
type LearningDecision struct {
	EvaluationRef string           `json:"evaluation_ref"`
	Rule          string           `json:"rule"`
	Verdict       Verdict          `json:"verdict" enum:"accepted,rejected,incomplete"`
	Status        ComparisonStatus `json:"status" enum:"improved,not_improved,insufficient,safety_failure"`
	Effect        *float64         `json:"effect"`
	Uncertainty   Uncertainty      `json:"uncertainty"`
	DecidedAt     time.Time        `json:"decided_at"`
}

// Uncertainty explains a LearningDecision.
type Uncertainty struct {
	Method             string   `json:"method"`
	Alpha              float64  `json:"alpha"`
	LowerBound         *float64 `json:"lower_bound"`
	Radius             *float64 `json:"radius"`
	Pairs              int      `json:"pairs" doc:"The treatments that were attempted."`
	PlannedPairs       int      `json:"planned_pairs"`
	FailureRate        *float64 `json:"failure_rate,omitzero"`
	MaximumFailureRate *float64 `json:"maximum_failure_rate,omitzero"`
}

// LearningReport is a job, hot or archived, with all its evidence but the journals.
type LearningReport struct {
	LearningJob
	Attempts []LearningAttempt `json:"attempts"`
	Receipts []LearningReceipt `json:"receipts"`
}
