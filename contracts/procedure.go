package contracts

import "time"

// KindProcedure is the kind of an artifact that is text for a host's model to follow. It is never called.
const KindProcedure = "procedure"

// Standing is what trials have shown of a procedure's revision.
type Standing string

// The standings.
const (
	StandingProposed Standing = "proposed"
	StandingTrialed  Standing = "trialed"
	StandingAdopted  Standing = "adopted"
	StandingRevoked  Standing = "revoked"
)

// ReviewReason is why an adoption needs another look, and is not recommended meanwhile.
type ReviewReason string

// The reasons.
const (
	ReasonDeadline                 ReviewReason = "deadline"
	ReasonEnvironmentChanged       ReviewReason = "environment_changed"
	ReasonPreconditionsUnavailable ReviewReason = "preconditions_unavailable"
	ReasonDependenciesChanged      ReviewReason = "dependencies_changed"
	ReasonEvidenceInvalidated      ReviewReason = "evidence_invalidated"
	ReasonSafetySignal             ReviewReason = "safety_signal"
	ReasonInsufficientEvidence     ReviewReason = "insufficient_evidence"
	ReasonNotImproved              ReviewReason = "not_improved"
)

// Procedure is a revision of a procedure, with its recommendation as of now.
type Procedure struct {
	Artifact    Artifact       `json:"artifact"`
	Standing    Standing       `json:"standing" enum:"proposed,trialed,adopted,revoked"`
	Recommended bool           `json:"recommended"`
	ExpiresAt   time.Time      `json:"expires_at,omitzero" doc:"When its review is due."`
	Reasons     []ReviewReason `json:"reasons" doc:"Why an adoption no longer recommends it."`
}

// Basis names the trial and the decision by which a revision was adopted.
type Basis struct {
	RevisionRef   string `json:"revision_ref"`
	TrialRef      string `json:"trial_ref"`
	EvaluationRef string `json:"evaluation_ref"`
}

// ReviewSchedule is the obligation that an adoption leaves.
type ReviewSchedule struct {
	DueAt         string        `json:"due_at"`
	Acquisition   Basis         `json:"acquisition"`
	EvaluationRef string        `json:"evaluation_ref"`
	NextJobID     *string       `json:"next_job_id"`
	Suspended     *ReviewReason `json:"suspended"`
}

// LearningReview is an obligation, and whether it is due.
type LearningReview struct {
	JobID    string         `json:"job_id"`
	Schedule ReviewSchedule `json:"schedule"`
	Due      bool           `json:"due"`
	Reasons  []ReviewReason `json:"reasons"`
}
