package contracts

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// DevelopmentState is where a request for a tool or a repair stands.
type DevelopmentState string

// The states. The last three are final.
const (
	DevelopmentRequested  DevelopmentState = "requested"
	DevelopmentRunning    DevelopmentState = "running"
	DevelopmentCancelling DevelopmentState = "cancellation_requested"
	DevelopmentUnknown    DevelopmentState = "pending_or_unknown"
	DevelopmentSucceeded  DevelopmentState = "succeeded"
	DevelopmentFailed     DevelopmentState = "failed"
	DevelopmentCancelled  DevelopmentState = "cancelled"
)

// Final reports whether the development can never change.
func (s DevelopmentState) Final() bool {
	return s == DevelopmentSucceeded || s == DevelopmentFailed || s == DevelopmentCancelled
}

// Budget bounds a development. In a request, a part left out takes its default.
type Budget struct {
	Attempts int   `json:"attempts,omitzero" doc:"5 by default, and at most 100."`
	Tokens   int64 `json:"tokens,omitzero" doc:"400,000 by default."`
	TimeMS   int64 `json:"time_ms,omitzero" doc:"From the first claim: an hour by default, and at most a day."`
}

// DefaultBudget has room for every attempt to be a long reply from a model that thinks.
func DefaultBudget() Budget {
	return Budget{Attempts: 5, Tokens: 400_000, TimeMS: time.Hour.Milliseconds()}
}

// Or fills in each part that was left out.
func (b Budget) Or(other Budget) Budget {
	return Budget{
		Attempts: cmp.Or(b.Attempts, other.Attempts),
		Tokens:   cmp.Or(b.Tokens, other.Tokens),
		TimeMS:   cmp.Or(b.TimeMS, other.TimeMS),
	}
}

// CandidateOptions are as in a push. They add to what candidates inherit from their parent.
type CandidateOptions PushOptions

// DevelopmentRequest asks for a candidate that meets an objective, or that repairs a call.
type DevelopmentRequest struct {
	Tool      string          `json:"tool"`
	Objective string          `json:"objective,omitzero"`
	Language  string          `json:"language,omitzero" doc:"For a new tool: python, which is the default, typescript or javascript. A revision keeps its parent's."`
	From      string          `json:"from,omitzero" doc:"ID of the call to repair. Its input becomes a case."`
	Expected  json.RawMessage `json:"expected,omitzero" doc:"What that call should have returned."`
	Cases     []Case          `json:"cases,omitzero" doc:"Visible ones, added to those that the tool holds."`
	Budget    Budget          `json:"budget,omitzero"`
	NoInherit bool            `json:"no_inherit,omitzero" doc:"Keep only what the parent's source declares."`
	Ship      bool            `json:"ship,omitzero" doc:"Refuse a repair whose candidate would undo a release. A repeat may differ in this."`
	// KeepAnswers is implied by From.
	KeepAnswers bool `json:"keep_answers,omitzero" doc:"Fail a candidate that changes the answer to a recent call, as a repair does."`
	CandidateOptions
	// Conditions are those of the case that From becomes. By default, they are those of a case with its input.
	Conditions
}

// Repair is the evidence of the failure that a revision was made to fix.
type Repair struct {
	Invocation string        `json:"invocation"`
	Input      digest.Digest `json:"input"`
	Result     digest.Digest `json:"result" doc:"As its executor signed it."`
	Code       FailureCode   `json:"code,omitzero" doc:"Left out if the call gave a wrong answer."`

	Group string   `json:"group,omitzero" doc:"ID of the failure group, if the platform started the repair."`
	Calls []string `json:"calls,omitzero" doc:"IDs of the group's calls on which candidates are tested. The first is invocation."`
}

// AutoRepairer is the requester of the repairs that the platform starts (R9). No key can have this subject.
const AutoRepairer = "_repair"

// RepairDecision is what came of evaluating the candidate of a repair that the platform started.
type RepairDecision struct {
	ID      string  `json:"id,omitzero"`
	Verdict Verdict `json:"verdict,omitzero" enum:"accepted,rejected,incomplete,cancelled,unknown_consumption"`
	Refusal string  `json:"refusal,omitzero" doc:"In place of the others: why the candidate could not be evaluated."`
}

// Development is the receipt of a request. Its attempts and its history only grow.
type Development struct {
	ID string `json:"id"`
	Namespace
	Tool        string        `json:"tool"`
	Objective   string        `json:"objective,omitzero"`
	Parent      digest.Digest `json:"parent,omitzero" doc:"The revision to change."`
	Repairs     Repair        `json:"repairs,omitzero"`
	Inherited   Inheritance   `json:"inherited,omitzero" doc:"What its candidates keep of an earlier push's options."`
	Cases       int           `json:"cases"`
	Budget      Budget        `json:"budget"`
	RequestedBy string        `json:"requested_by"`
	KeepAnswers bool          `json:"keep_answers,omitzero" doc:"Whether its candidates are replayed on recent calls."`
	HideReplays bool          `json:"hide_replays,omitzero" doc:"Whether its requester may not read calls, so that a replay tells only whether answers changed."`

	State           DevelopmentState `json:"state" enum:"requested,running,cancellation_requested,pending_or_unknown,succeeded,failed,cancelled"`
	Reason          string           `json:"reason,omitzero"`
	Revision        int              `json:"revision" doc:"Counts the changes, but for renewals of the lease."`
	Candidate       digest.Digest    `json:"candidate,omitzero" doc:"Of a success. It is not released."`
	Undoes          int              `json:"undoes,omitzero" doc:"The release that publishing its candidate would undo now. Left out in lists."`
	CancelRequested bool             `json:"cancel_requested"`
	Unattended      bool             `json:"unattended,omitzero" doc:"Whether it waits for a first claim while no worker is asking for work."`
	Progress        string           `json:"progress,omitzero" doc:"Its worker's last word."`
	Lease           Lease            `json:"lease,omitzero" doc:"The latest."`
	Deadline        time.Time        `json:"deadline,omitzero"`
	PayloadErased   bool             `json:"payload_erased,omitzero" doc:"Whether an erasure took some of its cases, or its failed call, and with them its workers' messages."`

	Decision *RepairDecision `json:"decision,omitzero" doc:"Set a while after a repair that the platform started has succeeded."`

	Attempts []DevelopmentAttempt `json:"attempts"`
	Usage    TokenUsage           `json:"usage"`
	History  []DevelopmentEvent   `json:"history"`
}

// Lease is one worker's hold on a development.
type Lease struct {
	Worker string    `json:"worker"`
	Fence  int       `json:"fence" doc:"Rises with each claim."`
	TermMS int64     `json:"term_ms"`
	Until  time.Time `json:"until,omitzero" doc:"Left out once it has ended."`
}

// AttemptState is where one attempt stands.
type AttemptState string

// The states. The first two are open.
const (
	AttemptGenerating AttemptState = "generating"
	AttemptTesting    AttemptState = "testing"
	AttemptPassed     AttemptState = "passed"
	AttemptFailed     AttemptState = "failed"
	AttemptCancelled  AttemptState = "cancelled"
)

// The codes of a failed attempt, beside those of a refused push. An outside worker may have others.
const (
	AttemptCasesFailed FailureCode = "cases_failed"
	AttemptLostReply   FailureCode = "lost_reply"
	AttemptWorkerLost  FailureCode = "worker_lost"
	AttemptCutOff      FailureCode = "cut_off"
	AttemptPromptCut   FailureCode = "prompt_cut"
	AttemptRefusal     FailureCode = "refusal"
	AttemptNoCode      FailureCode = "no_code"
	AttemptRejected    FailureCode = "provider_rejected"

	// These follow a replay of a candidate that passed its cases.
	AttemptAnswersChanged   FailureCode = "answers_changed"
	AttemptBugRemains       FailureCode = "bug_remains"
	AttemptReplayIncomplete FailureCode = "replay_incomplete"
)

// DevelopmentAttempt is one model call, and what came of it.
type DevelopmentAttempt struct {
	Number    int           `json:"number"`
	State     AttemptState  `json:"state" enum:"generating,testing,passed,failed,cancelled"`
	Worker    string        `json:"worker"`
	Fence     int           `json:"fence"`
	Model     string        `json:"model,omitzero"`
	MaxTokens *int64        `json:"max_tokens" doc:"What was reserved; null if there is no ceiling."`
	Tokens    *int64        `json:"tokens" doc:"Null if unknown."`
	Candidate digest.Digest `json:"candidate,omitzero"`
	Tests     *Tally        `json:"tests,omitzero" doc:"Testing stops after some failures, and the rest count as unknown."`
	Failure   *Failure      `json:"failure,omitzero"`
	StartedAt time.Time     `json:"started_at"`
	EndedAt   time.Time     `json:"ended_at,omitzero"`
}

// TokenUsage sums a development's attempts (I8).
type TokenUsage struct {
	Tokens  *int64 `json:"tokens" doc:"Null if any attempt's is unknown."`
	AtLeast int64  `json:"at_least" doc:"The sum of what is known."`
	Charged *int64 `json:"charged" doc:"With each unknown at its ceiling; null if one has none."`
}

// DevelopmentEvent is a claim, an expired lease, a cancel, or another change that is not an attempt's.
type DevelopmentEvent struct {
	At   time.Time `json:"at"`
	By   string    `json:"by,omitzero"`
	What string    `json:"what"`
}
