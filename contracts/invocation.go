package contracts

import (
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// State is what is known of an invocation.
type State string

// The states. The first two are open, and the rest are final.
const (
	// StateRunning means that the executor is known to hold the call.
	StateRunning State = "running"
	// StateUnknown means that it may have run, be running, or never have started.
	StateUnknown   State = "pending_or_unknown"
	StateSucceeded State = "succeeded"
	StateFailed    State = "failed"
	StateCancelled State = "cancelled"
	// StateNotStarted means that it never ran and never will: a new ID is safe.
	StateNotStarted State = "not_started"
	// StateAbandoned means that it was closed with its effects and usage unknown.
	StateAbandoned State = "abandoned"
)

// Final reports whether the state can never change.
func (s State) Final() bool {
	switch s {
	case StateSucceeded, StateFailed, StateCancelled, StateNotStarted, StateAbandoned:
		return true
	default:
		return false
	}
}

// FailureCode says why a call gave no output.
type FailureCode string

// The codes of a call that ran and failed.
const (
	FailException      FailureCode = "exception"
	FailTimeout        FailureCode = "timeout"
	FailMemoryLimit    FailureCode = "memory_limit"
	FailInvalidOutput  FailureCode = "invalid_output"
	FailOutputLimit    FailureCode = "output_limit"
	FailCrashed        FailureCode = "crashed"
	FailSecretInOutput FailureCode = "secret_in_output"
	// FailInvalidInput is the caller's mistake: the input fits the schema, but the tool's own validation refused it.
	FailInvalidInput FailureCode = "invalid_input"
	// FailChildUnfinished means that the tool returned although a call below it was cancelled, or unknown to it (I11).
	FailChildUnfinished FailureCode = "child_unfinished"
	// FailStarved means that the time limit passed while other work, or a pause of the executor, delayed the tool.
	FailStarved FailureCode = "starved"
	// FailKilled means that the tool failed after one of its processes was killed from outside its sandbox.
	FailKilled FailureCode = "killed"
	// FailStorage means that the executor's disk did not take a file that the tool made.
	FailStorage FailureCode = "storage_failed"
)

// The codes of a call that did not start.
const (
	FailNotReceived      FailureCode = "not_received"
	FailArtifactMismatch FailureCode = "artifact_mismatch"
	FailInputMismatch    FailureCode = "input_mismatch"
	FailProfileMismatch  FailureCode = "profile_mismatch"
	FailExecutorBusy     FailureCode = "executor_busy"
	FailSandbox          FailureCode = "sandbox_unavailable"
	FailDiskFull         FailureCode = "disk_full"
	FailPackages         FailureCode = "packages_unavailable"
	FailFiles            FailureCode = "files_unavailable"
)

// Outside reports whether the code blames the executor's machine, and so says nothing of the tool.
func (c FailureCode) Outside() bool { return c == FailStarved || c == FailKilled || c == FailStorage }

// Raised reports whether a failure with this code names an exception, which a case may expect.
func (c FailureCode) Raised() bool { return c == FailException || c == FailInvalidInput }

// Failure is why a call gave no output.
type Failure struct {
	Code      FailureCode `json:"code"`
	Message   string      `json:"message"`
	Exception []string    `json:"exception,omitzero" doc:"The exception's class, then its bases."`
	Traceback string      `json:"traceback,omitzero"`
}

// Usage is what a call consumed. A figure that was not measured is nil (I8).
type Usage struct {
	WallMS      *int64 `json:"wall_ms"`
	CPUMS       *int64 `json:"cpu_ms"`
	MaxRSSBytes *int64 `json:"max_rss_bytes"`
	DelayMS     int64  `json:"delay_ms,omitzero" doc:"Of a graded call: the part of its time in which other work, or a pause of the executor, kept it from running. Left out if small, unless the call may have broken a ceiling on latency."`
}

// Known reports whether every figure was measured.
func (u Usage) Known() bool { return u.WallMS != nil && u.CPUMS != nil && u.MaxRSSBytes != nil }

// Result is what a call produced. It is stored apart from the call's record,
// so that it can be erased alone (S3).
type Result struct {
	Output        json.RawMessage `json:"output"`
	Error         *Failure        `json:"error"`
	Logs          string          `json:"logs"`
	LogsTruncated bool            `json:"logs_truncated,omitzero"`
	Files         []File          `json:"files,omitzero" doc:"The files that the output names, in order."`
	Hosts         *Traffic        `json:"hosts,omitzero" doc:"Left out under a profile with no hosts."`
	Playback      *Playback       `json:"playback,omitzero" doc:"Of a call that ran under a case's http or now."`
	Recording     *Conditions     `json:"recording,omitzero" doc:"Of a call that was recorded: its own exchanges, without its children's."`
	ProcessKilled bool            `json:"process_killed,omitzero" doc:"Of a graded call: whether it gave its output although one of its processes was killed from outside."`
}

// CallRequest asks for one call of a tool's current release.
type CallRequest struct {
	Tool             string          `json:"tool"`
	Input            json.RawMessage `json:"input" doc:"An object of keyword arguments."`
	ExpectedRelease  int             `json:"expected_release,omitzero"`
	ExpectedArtifact digest.Digest   `json:"expected_artifact,omitzero"`
	Draft            digest.Digest   `json:"draft,omitzero" doc:"Run this artifact, released or not, with no secrets. Needs develop in place of invoke."`
	Record           bool            `json:"record,omitzero" doc:"With draft: run it with its hosts and secrets, and put its exchanges in the receipt. Needs policy_admin too."`
	GeneratedID      bool            `json:"generated_id,omitzero" doc:"Whether the ID was made up for this one try, so that a retry would have another. A tool with network access is then refused. Not part of the request's identity."`
	WaitMS           *int64          `json:"wait_ms,omitzero" doc:"How long to wait for a final state; 30000 by default. Not part of the request's identity."`
}

// Receipt is the durable record of one invocation.
type Receipt struct {
	ID               string        `json:"id"`
	State            State         `json:"state" enum:"running,pending_or_unknown,succeeded,failed,cancelled,not_started,abandoned"`
	Reason           string        `json:"reason,omitzero" doc:"Why the outcome is unknown, or the call was abandoned."`
	Tool             string        `json:"tool"`
	Release          *int          `json:"release" doc:"Null for a call of a draft, or one that serves an evaluation or a development."`
	Parent           string        `json:"parent,omitzero" doc:"ID of the call that made this one."`
	Evaluation       string        `json:"evaluation,omitzero"`
	Development      string        `json:"development,omitzero"`
	Replay           bool          `json:"replay,omitzero" doc:"Whether a replay made it, or the call above it."`
	Canary           string        `json:"canary,omitzero" doc:"ID of the canary that served it in place of its release."`
	Hidden           bool          `json:"hidden,omitzero" doc:"Whether it ran a hidden case, which no model or proposer may see."`
	Caller           string        `json:"caller"`
	ArtifactDigest   digest.Digest `json:"artifact_digest"`
	InputDigest      digest.Digest `json:"input_digest"`
	ProfileDigest    digest.Digest `json:"profile_digest"`
	ConditionsDigest digest.Digest `json:"conditions_digest,omitzero" doc:"Of the http and now that it ran under, if any."`
	Result
	PayloadErased   bool            `json:"payload_erased,omitzero" doc:"Whether the output, error and logs are empty because they were erased."`
	Recovered       bool            `json:"recovered,omitzero" doc:"Whether a restore lost its record, which was then rebuilt, without the input, from its executor's journal."`
	CancelRequested bool            `json:"cancel_requested"`
	Children        []string        `json:"children" doc:"IDs of the calls that this one made."`
	RefusedChildren []ChildRefusal  `json:"refused_children,omitzero" doc:"Calls that it asked for, and that the server refused."`
	Usage           Usage           `json:"usage"`
	TreeUsage       *TreeUsage      `json:"tree_usage,omitzero" doc:"Of a final call that has children."`
	Executor        string          `json:"executor"`
	ExecutorKey     string          `json:"executor_key"`
	Evidence        *SignedEvidence `json:"evidence,omitzero"`
	Late            *Report         `json:"late,omitzero" doc:"What the executor reported after the call was abandoned."`
	ResolvedBy      string          `json:"resolved_by,omitzero"`
	ReservedAt      time.Time       `json:"reserved_at"`
	SettledAt       time.Time       `json:"settled_at,omitzero"`
}

// ResolveRequest closes a call whose outcome is unknown.
type ResolveRequest struct {
	Reason string `json:"reason"`
}
