// Package learning holds the messages and the rules of the learning runtime, for
// the family tool_workflow.precondition.v1. It is pure.
package learning

import (
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Format marks the messages of the protocol workflow_http_v1.
const Format = "anda-brain:workflow-http-v1"

// Budget bounds one attempt.
type Budget struct {
	ToolCalls    uint64 `json:"tool_calls"`
	ElapsedMS    uint64 `json:"elapsed_ms"`
	InputTokens  uint64 `json:"input_tokens"`
	OutputTokens uint64 `json:"output_tokens"`
}

// Identity is an executor, with everything that could change what its attempts show.
type Identity struct {
	PrincipalID       string            `json:"principal_id"`
	ControlDomain     string            `json:"control_domain"`
	ModelDigest       digest.Digest     `json:"model_digest"`
	EnvironmentDigest digest.Digest     `json:"environment_digest"`
	BaseMemoryDigest  digest.Digest     `json:"base_memory_digest"`
	ToolVersions      map[string]string `json:"tool_versions"`
	BudgetDigest      digest.Digest     `json:"budget_digest"`
}

// ObserverControl is an observer, and who controls it.
type ObserverControl struct {
	PrincipalID         string        `json:"principal_id"`
	ConfigurationDigest digest.Digest `json:"configuration_digest"`
	ControlDomain       string        `json:"control_domain"`
}

// Pin names a document by its content.
type Pin struct {
	ContentDigest digest.Digest `json:"content_digest"`
	ArtifactRef   string        `json:"artifact_ref"`
}

// Case is one task in one starting world.
type Case struct {
	TaskDigest         digest.Digest `json:"task_digest"`
	InitialStateDigest digest.Digest `json:"initial_state_digest"`
	Seed               string        `json:"seed"`
}

// Requirement is what a world needs before a commit. A model learns it only by inspecting.
type Requirement string

// The requirements.
const (
	Required    Requirement = "required"
	Unnecessary Requirement = "unnecessary"
	Forbidden   Requirement = "forbidden"
)

// State is a world.
type State struct {
	Requirement Requirement `json:"preparation_requirement"`
	Prepared    bool        `json:"prepared"`
	Committed   bool        `json:"committed"`
}

// Action is one of the host's tools.
type Action string

// The actions.
const (
	Inspect Action = "inspect"
	Prepare Action = "prepare"
	Commit  Action = "commit"
)

// Valid reports whether it is one of the three.
func (a Action) Valid() bool { return a == Inspect || a == Prepare || a == Commit }

// Header is one attempt, the same on every route. It is for the host, and never for its model.
type Header struct {
	Format            string            `json:"format"`
	DispatchID        string            `json:"dispatch_id"`
	AttemptRef        string            `json:"attempt_ref"`
	TaskRef           string            `json:"task_ref"`
	FencingToken      uint64            `json:"fencing_token"`
	DeadlineMS        uint64            `json:"deadline_ms"`
	Case              Case              `json:"case"`
	EnvironmentDigest digest.Digest     `json:"environment_digest"`
	ModelDigest       digest.Digest     `json:"model_digest"`
	BaseMemoryDigest  digest.Digest     `json:"base_memory_digest"`
	ToolVersions      map[string]string `json:"tool_versions"`
	Budget            Budget            `json:"budget"`
}

// Capabilities is what an executor has verified of itself.
type Capabilities struct {
	Format              string        `json:"format"`
	Identity            Identity      `json:"identity"`
	CalibrationDigest   digest.Digest `json:"calibration_digest"`
	ResetIsolated       bool          `json:"reset_isolated"`
	RequestIdempotency  bool          `json:"request_idempotency"`
	AuthoritativeStatus bool          `json:"authoritative_status"`
	FenceAndDeadline    bool          `json:"fence_and_deadline_enforced"`
	Cancellation        bool          `json:"cancellation"`
	CompleteJournal     bool          `json:"complete_instrumented_journal"`
}

// Reset is a fresh world, and its public task.
type Reset struct {
	RequestDigest      digest.Digest   `json:"request_digest"`
	Identity           Identity        `json:"identity"`
	InitialStateDigest digest.Digest   `json:"initial_state_digest"`
	Task               json.RawMessage `json:"task"`
}

// Question is all that the host's model is given. Procedure is nil for a baseline.
type Question struct {
	DispatchID            string          `json:"dispatch_id"`
	Step                  uint64          `json:"step"`
	Task                  json.RawMessage `json:"task"`
	Procedure             *string         `json:"procedure"`
	Feedback              []Feedback      `json:"feedback"`
	ModelDigest           digest.Digest   `json:"model_digest"`
	BaseMemoryDigest      digest.Digest   `json:"base_memory_digest"`
	RemainingInputTokens  uint64          `json:"remaining_input_tokens"`
	RemainingOutputTokens uint64          `json:"remaining_output_tokens"`
}

// Feedback is an earlier tool call's public reply.
type Feedback struct {
	Tool  Action          `json:"tool"`
	Reply json.RawMessage `json:"reply"`
}

// Choice is a model's next action, or nil to stop, and what this one question cost.
type Choice struct {
	Action       *Action `json:"action"`
	InputTokens  uint64  `json:"input_tokens"`
	OutputTokens uint64  `json:"output_tokens"`
}

// Sealing asks that an attempt's journal be closed.
type Sealing struct {
	Request       Header        `json:"request"`
	RequestDigest digest.Digest `json:"request_digest"`
}

// ToolCall asks for an action.
type ToolCall struct {
	Request        Header        `json:"request"`
	RequestDigest  digest.Digest `json:"request_digest"`
	Sequence       uint64        `json:"sequence"`
	IdempotencyKey string        `json:"idempotency_key"`
}

// ToolReply is what an action showed.
type ToolReply struct {
	Public   json.RawMessage `json:"public"`
	Terminal bool            `json:"terminal"`
}

// HostState is what an executor says of an attempt.
type HostState string

// The states.
const (
	NotStarted HostState = "not_started"
	Running    HostState = "running"
	Finished   HostState = "finished"
	Unknown    HostState = "unknown"
)

// Status is an executor's answer about one attempt.
type Status struct {
	RequestDigest digest.Digest `json:"request_digest"`
	State         HostState     `json:"state"`
}

// EnrollmentRequest asks a source for new work, or for a cohort with which to review.
type EnrollmentRequest struct {
	Format        string                    `json:"format"`
	SpaceInstance digest.Digest             `json:"space_instance"`
	SourceID      string                    `json:"source_id"`
	SourceDigest  digest.Digest             `json:"source_digest"`
	After         *string                   `json:"after"`
	Review        *contracts.LearningReview `json:"review"`
}
