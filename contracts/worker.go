package contracts

import "encoding/json"

// ClaimRequest asks for the oldest development that is waiting in the key's scopes.
type ClaimRequest struct {
	Scope   string `json:"scope,omitzero" doc:"Look only here."`
	LeaseMS int64  `json:"lease_ms,omitzero" doc:"From 1000 to 600000; 30000 by default."`
	WaitMS  int64  `json:"wait_ms,omitzero" doc:"How long to wait for one."`
}

// Claim answers a ClaimRequest.
type Claim struct {
	Development *Development `json:"development" doc:"Null if none was waiting, which leaves the claim's ID unused."`
	Fence       int          `json:"fence"`
}

// RenewalRequest starts a lease's term again.
type RenewalRequest struct {
	Fence int `json:"fence"`
}

// Brief is all that a worker needs to know of a request. It holds no hidden case and no secret.
type Brief struct {
	Cases   []Case           `json:"cases"`
	Added   int              `json:"added" doc:"How many of them, at the end, came with the request."`
	Options CandidateOptions `json:"options" doc:"Those of every candidate."`
	File    string           `json:"file,omitzero" doc:"With no parent, the name of a candidate's file, whose extension gives its language. It is left out for Python."`
	Parent  *Artifact        `json:"parent,omitzero"`
	Failure *FailedCall      `json:"failure,omitzero"`

	OtherFailures []FailedCall `json:"other_failures,omitzero" doc:"More calls of a failure group. An erasure takes them away, so read the brief again for each prompt."`
}

// FailedCall is the call that a repair is for.
type FailedCall struct {
	Input json.RawMessage `json:"input"`
	Result
}

// AttemptDetail is what an attempt wrote, and how that did.
type AttemptDetail struct {
	Source   string       `json:"source"`
	Modules  Modules      `json:"modules,omitzero" doc:"Those that it changed."`
	Receipts []string     `json:"receipts" doc:"IDs of the calls that tested it."`
	Failures []CaseReport `json:"failures" doc:"The first few cases that it did not pass."`

	Replay *ReplayFindings `json:"replay,omitzero" doc:"Only for a key that may read any call, and the worker that holds the lease. If the attempt failed, its failed are those that still meet a bug."`
}

// ReportKind is what a worker reports.
type ReportKind string

// The kinds.
const (
	// ReportReserve opens an attempt, before its model call is sent.
	ReportReserve ReportKind = "reserve"
	// ReportCandidate gives the open attempt a source, which the platform pushes and tests.
	ReportCandidate ReportKind = "candidate"
	// ReportFailure ends the open attempt with no source.
	ReportFailure ReportKind = "failure"
	// ReportProgress gives a message, or an attempt's usage.
	ReportProgress ReportKind = "progress"
	// ReportCancelled confirms that the worker has stopped, as it was asked to.
	ReportCancelled ReportKind = "cancelled"
)

// WorkerReport is one step of a worker's.
type WorkerReport struct {
	Kind     ReportKind `json:"kind" enum:"reserve,candidate,failure,progress,cancelled"`
	Fence    int        `json:"fence"`
	Revision int        `json:"revision" doc:"The development's, as the worker last saw it."`

	Model     string `json:"model,omitzero" doc:"For reserve."`
	MaxTokens *int64 `json:"max_tokens,omitzero" doc:"For reserve: the most that the call can use, in and out."`

	Source  string      `json:"source,omitzero" doc:"For candidate."`
	Modules Modules     `json:"modules,omitzero" doc:"For candidate: those that it changes. It keeps its parent's others."`
	Code    FailureCode `json:"code,omitzero" doc:"For failure."`
	Message string      `json:"message,omitzero" doc:"For failure and progress."`
	GiveUp  bool        `json:"give_up,omitzero" doc:"For failure: end the development too."`

	Tokens  *int64 `json:"tokens,omitzero" doc:"All that an attempt used. It never decreases."`
	Attempt int    `json:"attempt,omitzero" doc:"Which one the tokens are for; the latest by default."`
}
