package contracts

import "github.com/qilbee-tools/platform/contracts/digest"

// DryRunOutcome is how a revision did on the visible cases.
type DryRunOutcome string

// The outcomes.
const (
	DryRunRunning    DryRunOutcome = "running"
	DryRunPassed     DryRunOutcome = "passed"
	DryRunFailed     DryRunOutcome = "failed"
	DryRunIncomplete DryRunOutcome = "incomplete"
	DryRunSkipped    DryRunOutcome = "skipped"
)

// DryRun is what shipping a revision would come to, as far as its visible cases show. It is not a decision.
type DryRun struct {
	ID        string        `json:"id"`
	Tool      string        `json:"tool"`
	Function  string        `json:"function,omitzero"`
	Outcome   DryRunOutcome `json:"outcome" enum:"running,passed,failed,incomplete,skipped" doc:"While it is running, repeat the request."`
	Reason    string        `json:"reason,omitzero"`
	Refusals  []Refusal     `json:"refusals" doc:"What would keep it from being released, even if it were accepted."`
	Unchanged bool          `json:"unchanged,omitzero" doc:"Whether it is the current release's revision."`
	Artifact  digest.Digest `json:"artifact_digest,omitzero" doc:"What its calls ran. Unless the revision was pushed before, that is a copy which cannot be released."`
	Cases     int           `json:"cases"`
	Done      int           `json:"done"`
	Doctests  int           `json:"doctests,omitzero" doc:"How many examples of the source were taken as cases."`
	Results   []CaseReport  `json:"results" doc:"Of every case. Only the first 4 MiB of those that did not pass have more of their case than its ID."`
	Inherited Inheritance   `json:"inherited,omitzero"`
	Notes     []string      `json:"notes,omitzero"`
}

// Refusal is an error that a request would get.
type Refusal struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}
