package contracts

import (
	"cmp"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Binding is exactly what an evaluation compares (R1).
type Binding struct {
	Namespace
	Tool            string        `json:"tool"`
	BaselineRelease int           `json:"baseline_release" doc:"0 before the first release."`
	Baseline        digest.Digest `json:"baseline,omitzero" doc:"The artifact that the candidate is compared with; left out when there is none."`
	Candidate       digest.Digest `json:"candidate"`
	Suite           digest.Digest `json:"suite" doc:"The visible cases."`
	HiddenSuite     digest.Digest `json:"hidden_suite,omitzero" doc:"Hidden cases that must also pass. The holdout is the policy's."`
	CasesAdded      int           `json:"cases_added,omitzero" doc:"The tool's count of cases added outside a release."`
	Policy          Policy        `json:"policy"`
	Profile         digest.Digest `json:"profile"`
	Harness         string        `json:"harness"`
	Comparison      digest.Digest `json:"comparison,omitzero" doc:"What an outside evaluator registered."`
	Move            MoveBasis     `json:"move,omitzero" doc:"Only under move.v1."`
	LiveEval        bool          `json:"live_eval,omitzero" doc:"Whether an administrator allowed it what live_eval does, though its policy does not."`

	// These are only under paired.v1.
	AfterRevocation bool `json:"after_revocation,omitzero" doc:"Whether the baseline release, or an artifact that it pins, was revoked."`
	EarlierRelease  int  `json:"earlier_release,omitzero" doc:"After a revocation, the release whose artifact is the baseline, if one is usable."`
}

// Live reports whether the evaluation gets the tool's secrets, and runs the cases that have no http for real (E6).
func (b Binding) Live() bool { return b.LiveEval || b.Policy.LiveEval }

// ComparedRelease is the number of the release that has the artifact Baseline.
func (b Binding) ComparedRelease() int { return cmp.Or(b.EarlierRelease, b.BaselineRelease) }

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
// But for the verdict, it tells only of the visible cases.
type Decision struct {
	ID        string        `json:"id"`
	Verdict   Verdict       `json:"verdict" enum:"accepted,rejected,incomplete,cancelled,unknown_consumption"`
	Reason    string        `json:"reason"`
	Candidate Tally         `json:"candidate"`
	Baseline  *Tally        `json:"baseline" doc:"Null when there was no tool to compare with."`
	Results   digest.Digest `json:"trials,omitzero" doc:"Of the grades, and the receipts behind them."`
	DecidedAt time.Time     `json:"decided_at,omitzero" doc:"With hidden cases, shown only to an auditor."`
}

// Evaluation is a candidate being run beside its baseline.
type Evaluation struct {
	ID string `json:"id"`
	Binding
	Function      string    `json:"function" doc:"The candidate's function."`
	Proposer      string    `json:"proposer" doc:"Who pushed the candidate."`
	Cases         int       `json:"cases" doc:"The visible ones."`
	NewCases      *int      `json:"new_cases,omitzero" doc:"How many of those, the last ones, the tool did not hold; with replaces_cases, all. Older evaluations lack it."`
	Done          int       `json:"done"`
	Doctests      int       `json:"doctests,omitzero" doc:"How many examples of the source were taken as cases."`
	ReplacesCases bool      `json:"replaces_cases,omitzero"`
	Attempt       int       `json:"attempt,omitzero" doc:"Under paired.v1, its number against this baseline."`
	RequestedBy   string    `json:"requested_by"`
	Reason        string    `json:"reason,omitzero" doc:"Why it was proposed, in the words of requested_by."`
	StartedAt     time.Time `json:"started_at"`
	Decision      *Decision `json:"decision" doc:"Null until the evaluation ends."`
	Hidden        *Hidden   `json:"hidden,omitzero" doc:"Shown only to a key with audit."`

	// Disposition is not stored, and not exported. Any key that may read the evaluation gets it.
	Disposition *Disposition `json:"disposition,omitzero" doc:"What became of it. Only if it was accepted."`

	Inherited Inheritance `json:"inherited,omitzero" doc:"Only in the answer to the request that pushed the candidate."`
	Notes     []string    `json:"notes,omitzero" doc:"Likewise: what its author should know, such as a package that was held back."`
}

// Hidden is all that an evaluation knows of its hidden cases (R6).
type Hidden struct {
	Cases   int    `json:"cases" doc:"Those that must pass."`
	Holdout int    `json:"holdout" doc:"The holdout's cases, or an outside evaluator's tasks."`
	Done    int    `json:"done"`
	Seed    string `json:"seed" doc:"Of the order in which they run."`

	Floor float64 `json:"floor,omitzero" doc:"After a revocation that left no baseline, the mean score that the candidate must reach on the holdout."`

	Comparison *Comparison   `json:"comparison,omitzero"`
	Report     digest.Digest `json:"report,omitzero" doc:"Of the outside evaluator's report, once it has come."`

	Reason     string        `json:"reason,omitzero" doc:"The whole reason for the verdict."`
	Results    digest.Digest `json:"trials,omitzero"`
	Statistics *Statistics   `json:"statistics" doc:"Null unless every paired outcome has its proof."`
}

// Statistics explain a decision under paired.v1.
type Statistics struct {
	Wins   int `json:"wins"`
	Losses int `json:"losses"`
	Ties   int `json:"ties"`
	// Excluded cases are also visible, and so do not count.
	Excluded int `json:"excluded"`

	MeanGain   float64 `json:"mean_gain"`
	LowerBound float64 `json:"lower_bound" doc:"On the mean gain, at this attempt's alpha."`
	MinEffect  float64 `json:"min_effect"`
	Alpha      float64 `json:"alpha"`

	FailureRate float64 `json:"failure_rate"`
	MoreCases   *int    `json:"more_cases" doc:"Roughly how many more such cases the next attempt would need; null if none would do."`
}

// MaxProposalReasonBytes bounds EvaluationRequest.Reason, which every list of evaluations carries.
const MaxProposalReasonBytes = 4 << 10

// EvaluationRequest evaluates a revision of a tool, by default the last pushed.
type EvaluationRequest struct {
	Tool         string       `json:"tool"`
	Artifact     string       `json:"artifact,omitzero" doc:"A digest, or its first 8 or more digits."`
	Push         *PushRequest `json:"push,omitzero" doc:"A revision to push and evaluate, all or nothing."`
	Cases        []Case       `json:"cases,omitzero" doc:"Added to the cases that the tool holds. Hidden ones need policy_admin."`
	Doctests     bool         `json:"doctests,omitzero" doc:"Also add the examples in the pushed source as cases."`
	ReplaceCases bool         `json:"replace_cases,omitzero" doc:"Drop the cases that the tool holds. Needs policy_admin."`
	Comparison   *Comparison  `json:"comparison,omitzero" doc:"From the outside evaluator that the policy names."`
	Reason       string       `json:"reason,omitzero" doc:"Why it is proposed, for its reviewer. At most 4 KiB. An evaluation keeps the reason that it started with."`

	KeepRollbacks bool `json:"keep_rollbacks,omitzero" doc:"Refuse, as release_mismatch, code that the tool was rolled back from."`
	LiveEval      bool `json:"live_eval,omitzero" doc:"Evaluate as if the policy had live_eval, and leave the policy as it is. Needs policy_admin."`
}

// Grade is how one side did on one case.
type Grade string

// The grades.
const (
	GradePassed  Grade = "passed"
	GradeFailed  Grade = "failed"
	GradeUnknown Grade = "unknown"
)

// CaseRun is one side's run of one case.
type CaseRun struct {
	Grade Grade `json:"grade" enum:"passed,failed,unknown"`
	// Score, where there is one, refines the grade: failed is 0, and passed is above it.
	Score      *float64 `json:"score,omitzero"`
	Invocation string   `json:"invocation,omitzero"`
	Scoring    string   `json:"scoring,omitzero" doc:"The scorer's call."`
	Note       string   `json:"note,omitzero" doc:"Why the case did not run, or its grade is unknown, or how its requests differ from those expected."`
	Usage      Usage    `json:"usage"`
	Starved    bool     `json:"starved,omitzero" doc:"Whether it timed out without spending its processor time."`
}

// CaseResult is both sides' runs of one case.
type CaseResult struct {
	Candidate CaseRun  `json:"candidate"`
	Baseline  *CaseRun `json:"baseline"`
	// Seen marks a case of the holdout whose input and conditions are also a visible case's.
	Seen bool `json:"seen,omitzero"`
	// Erased marks a case that a move could not run, and that the tool no longer holds. It does not count.
	Erased bool `json:"erased,omitzero"`
}

// HiddenResults are the results of the hidden cases that must pass, and of the holdout.
type HiddenResults struct {
	Cases   []CaseResult `json:"cases"`
	Holdout []CaseResult `json:"holdout"`
}

// CaseReport explains one visible case of a decision.
type CaseReport struct {
	Number int  `json:"number" doc:"The case's place in the suite, from 1."`
	Case   Case `json:"case"`
	New    bool `json:"new,omitzero" doc:"Whether it came with the evaluation or its candidate, and the tool did not hold it."`
	CaseResult
	Actual *Result `json:"actual" doc:"What the candidate produced; null if it did not run."`
}

// Export is a decision with all that is needed to recompute it.
type Export struct {
	Evaluation    Evaluation    `json:"evaluation"`
	Policy        PolicySpec    `json:"policy"`
	Suite         Suite         `json:"suite"`
	HiddenSuite   Suite         `json:"hidden_suite"`
	Holdout       Suite         `json:"holdout"`
	Report        Outcomes      `json:"report"`
	Results       []CaseResult  `json:"trials"`
	HiddenResults HiddenResults `json:"hidden_trials"`
	// These show which inputs the baseline does not take.
	BaselineProfile ProfileSpec        `json:"baseline_profile,omitzero"`
	Baseline        *Manifest          `json:"baseline,omitzero"`
	Receipts        map[string]Receipt `json:"receipts"`
}
