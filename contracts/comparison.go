package contracts

import (
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Comparison is what an outside harness commits to before it runs anything.
// The platform checks the digests, and binds the rest as it is written.
type Comparison struct {
	Baseline      digest.Digest `json:"baseline,omitzero" doc:"The current artifact, or after a revocation the newest earlier one that can run; left out when there is none."`
	Candidate     digest.Digest `json:"candidate"`
	Permissions   digest.Digest `json:"permissions" doc:"The candidate's profile."`
	ExecutorImage digest.Digest `json:"executor_image" doc:"The digest of its runtime."`

	Tasks       []string `json:"tasks" doc:"IDs of the tasks, all of which count."`
	Model       string   `json:"model,omitzero"`
	Provider    string   `json:"provider,omitzero"`
	Tools       []string `json:"tools,omitzero" doc:"The other tools that the model has."`
	Environment string   `json:"environment"`
	Harness     string   `json:"harness" doc:"Its name and version."`
}

// OutsideCallRequest calls one side of a comparison.
type OutsideCallRequest struct {
	Artifact digest.Digest   `json:"artifact" doc:"The comparison's candidate or baseline."`
	Input    json.RawMessage `json:"input"`
}

// Outcomes is an outside harness's one report on a comparison.
type Outcomes struct {
	Comparison digest.Digest `json:"comparison" doc:"As the evaluation gives it."`
	Tasks      []TaskOutcome `json:"tasks"`
}

// TaskOutcome is how both sides did on one task.
type TaskOutcome struct {
	Task      string      `json:"task"`
	Candidate SideOutcome `json:"candidate"`
	Baseline  SideOutcome `json:"baseline,omitzero" doc:"Left out when there is no baseline."`
}

// SideOutcome is how one side did on one task.
type SideOutcome struct {
	Score    *float64 `json:"score" doc:"From 0 to 1; null if unknown."`
	Receipts []string `json:"receipts" doc:"IDs of the calls that this side made for the task."`
	Tokens   *int64   `json:"tokens,omitzero" doc:"What the model used. Where there is one, leaving this out means unknown."`
}
