package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// RuleSuite accepts a candidate that passes every case within its limits.
const RuleSuite = "suite.v1"

// Policy is the release rule of a tool.
type Policy struct {
	Rule string `json:"rule"`
	// Revision counts the tool's policy changes, so that a decision does not
	// come back into force when an old rule does.
	Revision int `json:"revision"`
}

// Binding is exactly what an evaluation compares (R1).
type Binding struct {
	Namespace
	Tool            string        `json:"tool"`
	BaselineRelease int           `json:"baseline_release" doc:"0 before the first release."`
	Baseline        digest.Digest `json:"baseline,omitzero" doc:"Left out when there is no release, or it is revoked."`
	Candidate       digest.Digest `json:"candidate"`
	Suite           digest.Digest `json:"suite"`
	Policy          Policy        `json:"policy"`
	Profile         digest.Digest `json:"profile"`
	Harness         string        `json:"harness"`
}

// Verdict is how an evaluation ended.
type Verdict string

// The verdicts.
const (
	VerdictAccepted           Verdict = "accepted"
	VerdictRejected           Verdict = "rejected"
	VerdictIncomplete         Verdict = "incomplete"
	VerdictCancelled          Verdict = "cancelled"
	VerdictUnknownConsumption Verdict = "unknown_consumption"
)

// Tally counts one side's grades. Its figures add up to the whole suite.
type Tally struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Unknown int `json:"unknown"`
}

// Decision is the one immutable verdict of an evaluation, whose ID it shares.
type Decision struct {
	ID        string        `json:"id"`
	Verdict   Verdict       `json:"verdict" enum:"accepted,rejected,incomplete,cancelled,unknown_consumption"`
	Reason    string        `json:"reason"`
	Candidate Tally         `json:"candidate"`
	Baseline  *Tally        `json:"baseline" doc:"Null when there was no tool to compare with."`
	Trials    digest.Digest `json:"trials,omitzero" doc:"Of the grades, and the receipts behind them."`
	DecidedAt time.Time     `json:"decided_at"`
}

// Evaluation is a candidate being run beside its baseline.
type Evaluation struct {
	ID string `json:"id"`
	Binding
	Function      string    `json:"function" doc:"The candidate's function."`
	Cases         int       `json:"cases"`
	Done          int       `json:"done"`
	ReplacesCases bool      `json:"replaces_cases,omitzero"`
	RequestedBy   string    `json:"requested_by"`
	StartedAt     time.Time `json:"started_at"`
	Decision      *Decision `json:"decision" doc:"Null until the evaluation ends."`
}

// EvaluationRequest evaluates a revision of a tool, by default the last pushed.
type EvaluationRequest struct {
	Tool         string       `json:"tool"`
	Artifact     string       `json:"artifact,omitzero" doc:"A digest, or its first 8 or more digits."`
	Push         *PushRequest `json:"push,omitzero" doc:"A revision to push and evaluate, all or nothing."`
	Cases        []Case       `json:"cases,omitzero" doc:"Added to the cases that the tool holds."`
	ReplaceCases bool         `json:"replace_cases,omitzero" doc:"Drop the cases that the tool holds. Needs policy_admin."`
}

// Grade is how one side did on one case.
type Grade string

// The grades.
const (
	GradePassed  Grade = "passed"
	GradeFailed  Grade = "failed"
	GradeUnknown Grade = "unknown"
)

// Attempt is one side's run of one case.
type Attempt struct {
	Grade      Grade  `json:"grade" enum:"passed,failed,unknown"`
	Invocation string `json:"invocation,omitzero"`
	Note       string `json:"note,omitzero" doc:"Why the case did not run, or its grade is unknown."`
	Metered    bool   `json:"metered,omitzero" doc:"Whether the call's usage is known."`
	Crowded    bool   `json:"crowded,omitzero" doc:"Whether it timed out while it may have been short of a processor."`
}

// Trial is both sides' runs of one case.
type Trial struct {
	Candidate Attempt  `json:"candidate"`
	Baseline  *Attempt `json:"baseline"`
}

// CaseReport explains one case of a decision.
type CaseReport struct {
	Number int  `json:"number" doc:"The case's place in the suite, from 1."`
	Case   Case `json:"case"`
	Trial
	Actual *Result `json:"actual" doc:"What the candidate produced; null if it did not run."`
}
