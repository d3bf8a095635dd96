package decision

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Verify recomputes a decision from its export: it checks every digest and
// signature, grades each case again from its receipt, and concludes again. It
// cannot tell whose keys signed the receipts: the caller must know that.
func Verify(x contracts.Export) error {
	e := x.Evaluation
	if e.Decision == nil || e.Decision.Results == "" {
		return errors.New("the evaluation was not judged, so there is nothing to recompute")
	}
	if err := cmp.Or(checkNotErased(x), verifyDigests(x), verifyReceipts(x)); err != nil {
		return err
	}
	visible, err := regrade(x, Visible, x.Suite.Cases, x.Results)
	if err != nil {
		return err
	}
	var hidden contracts.HiddenResults
	if !Settled(visible) {
		if hidden.Cases, err = regrade(x, HiddenCases, x.HiddenSuite.Cases, x.HiddenResults.Cases); err != nil {
			return err
		}
		if hidden.Holdout, err = regradeHoldout(x); err != nil {
			return err
		}
	}
	return reconclude(x, visible, hidden, func(*contracts.Evaluation) {})
}

// VerifyGrades is Verify for an export that lacks results. It takes the recorded grades on trust.
func VerifyGrades(x contracts.Export) error {
	// An erasure may have redacted their notes.
	return reconclude(x, x.Results, x.HiddenResults, func(again *contracts.Evaluation) {
		again.Decision.Results = x.Evaluation.Decision.Results
		if again.Hidden != nil {
			again.Hidden.Results = x.Evaluation.Hidden.Results
		}
	})
}

func reconclude(
	x contracts.Export, visible []contracts.CaseResult, hidden contracts.HiddenResults,
	adjust func(*contracts.Evaluation),
) error {
	e, open := x.Evaluation, x.Evaluation
	open.Decision = nil
	again, err := Conclude(open, x.Policy, visible, hidden, e.Decision.DecidedAt)
	if err != nil {
		return err
	}
	adjust(&again)
	switch {
	case again.Decision.Verdict != e.Decision.Verdict:
		return fmt.Errorf("the evidence gives the verdict %s, not %s", again.Decision.Verdict, e.Decision.Verdict)
	case !reflect.DeepEqual(again.Decision, e.Decision) || !sameFindings(again.Hidden, e.Hidden):
		return errors.New("the evidence gives the same verdict, but other grades or figures")
	}
	return nil
}

// sameFindings allows for processors that round a logarithm differently.
func sameFindings(a, b *contracts.Hidden) bool {
	if a != nil && b != nil && a.Statistics != nil && b.Statistics != nil &&
		math.Abs(a.Statistics.LowerBound-b.Statistics.LowerBound) < 1e-9 {
		a.Statistics.LowerBound = b.Statistics.LowerBound
	}
	return reflect.DeepEqual(a, b)
}

func verifyDigests(x contracts.Export) error {
	e, hidden := x.Evaluation, cmp.Or(x.Evaluation.Hidden, new(contracts.Hidden))
	for what, bound := range map[string]struct {
		content any
		want    digest.Digest
	}{
		"suite":                       {x.Suite, e.Suite},
		"hidden suite":                {x.HiddenSuite, e.HiddenSuite},
		"holdout":                     {x.Holdout, x.Policy.Holdout},
		"baseline":                    {x.Baseline, e.Baseline},
		"comparison":                  {hidden.Comparison, e.Comparison},
		"report":                      {x.Report, hidden.Report},
		"record of the trials":        {x.Results, e.Decision.Results},
		"record of the hidden trials": {x.HiddenResults, hidden.Results},
	} {
		if got, err := digest.Of(bound.content); bound.want != "" && (err != nil || got != bound.want) {
			return fmt.Errorf("the %s is not the one that the evaluation is bound to", what)
		}
	}
	if (e.HiddenSuite == "") != (len(x.HiddenSuite.Cases) == 0) || (e.Comparison == "") != (x.Policy.Evaluator == "") ||
		(e.Suite == "") {
		return errors.New("the export's parts do not belong together")
	}
	return nil
}

// verifyReceipts checks that what grading reads of each receipt is what its executor signed.
func verifyReceipts(x contracts.Export) error {
	for id, r := range x.Receipts {
		if (r.State != contracts.StateSucceeded && r.State != contracts.StateFailed) || r.Reason != "" {
			continue // it counts as unknown
		}
		signed := cmp.Or(r.Evidence, new(contracts.SignedEvidence))
		ticket := signed.Ticket
		ticket.Operation = x.Evaluation.Tenant + "/" + x.Evaluation.Scope + "/" + id
		ticket.Artifact = r.ArtifactDigest
		ticket.Profile = r.ProfileDigest
		err := contracts.Report{Evidence: *signed, Result: r.Result}.Verify(r.ExecutorKey, ticket)
		if err != nil || r.ID != id || string(r.State) != string(signed.Outcome) {
			return fmt.Errorf(
				"the receipt of %s is not evidence: %w", id, cmp.Or(err, errors.New("it is not what was signed")),
			)
		}
	}
	return nil
}

func regradeHoldout(x contracts.Export) ([]contracts.CaseResult, error) {
	if x.Policy.Evaluator != "" {
		return regradeReport(x)
	}
	results, err := regrade(x, HoldoutSet, x.Holdout.Cases, x.HiddenResults.Holdout)
	if err == nil {
		for i, seen := range Seen(x.Holdout.Cases, x.Suite.Cases) {
			results[i].Seen = seen
		}
	}
	return results, err
}

// regradeReport keeps what was unknown so, since a call that was open then may have ended since.
func regradeReport(x contracts.Export) ([]contracts.CaseResult, error) {
	results, err := Reported(
		x.Evaluation, x.Report, func(id string) (contracts.Receipt, error) { return x.Receipts[id], nil },
	)
	for i := range min(len(results), len(x.HiddenResults.Holdout)) {
		recorded := x.HiddenResults.Holdout[i]
		if recorded.Candidate.Grade == contracts.GradeUnknown {
			results[i].Candidate = recorded.Candidate
		}
		if baselineOf(recorded).Grade == contracts.GradeUnknown {
			results[i].Baseline = recorded.Baseline
		}
	}
	return results, err
}

// regrade takes from the recorded results only which calls to look at.
func regrade(
	x contracts.Export, group Group, cases []contracts.Case, recorded []contracts.CaseResult,
) ([]contracts.CaseResult, error) {
	if len(recorded) != len(cases) {
		return nil, fmt.Errorf("there is not one trial for each %s case", group)
	}
	results := make([]contracts.CaseResult, len(cases))
	for i, c := range cases {
		results[i].Candidate = regradeSide(x, group, i, Candidate, c, recorded[i].Candidate)
		if x.Evaluation.Baseline != "" {
			results[i].Baseline = new(regradeSide(x, group, i, Baseline, c, baselineOf(recorded[i])))
		}
	}
	return results, nil
}

func regradeSide(
	x contracts.Export, group Group, index int, side Side, c contracts.Case, recorded contracts.CaseRun,
) contracts.CaseRun {
	artifact, prefix := x.Evaluation.Candidate, CallPrefix(x.Evaluation.ID, group, index, side)
	scorer, unscored := x.Policy.Scorer.Artifact, side.Unscored()
	if side == Baseline {
		artifact = x.Evaluation.Baseline
	}
	// A move's baseline ran as the candidate of the decision that accepted it.
	if basis := x.Evaluation.Move; side == Baseline && basis.Decision != "" {
		prefix = CallPrefix(basis.Decision, group, index, Candidate)
		scorer = basis.Scorer
		unscored = Candidate.Unscored()
	}
	// Any other baseline's pass may be one of PassesOnRecord. Its evidence must still name the artifact and the input.
	if side == Baseline && group != HoldoutSet && x.Evaluation.Move.Decision == "" &&
		recorded.Grade == contracts.GradePassed {
		prefix = anyCall
	}
	// grade also returns the call's output.
	grade := func(id string, c contracts.Case, artifact digest.Digest) (contracts.CaseRun, []byte) {
		if receipt, found := x.Receipts[id]; found && strings.HasPrefix(id, prefix) {
			return Grade(c, artifact, receipt, x.Receipts), receipt.Output
		}
		return contracts.CaseRun{Grade: contracts.GradeUnknown}, nil
	}
	// A grade that does not help the candidate needs no proof, and a call that was open then may have ended since.
	refused := recorded.Invocation == "" && recorded.Grade == contracts.GradeFailed && recorded.Score == nil
	if recorded.Grade == contracts.GradeUnknown || (refused && (side == Candidate || baselineRefuses(x, c))) {
		return recorded
	}
	run, output := grade(recorded.Invocation, c, artifact)
	if run.Grade == contracts.GradeFailed && run.Note != "" && recorded.Note != "" {
		run.Note = recorded.Note // another version may word a mismatch differently
	}
	if group != HoldoutSet || scorer == "" || !OutputCounts(run, x.Receipts[recorded.Invocation]) {
		return run
	}
	input, err := ScorerInput(c, output)
	if err != nil || recorded.Scoring == "" {
		return Score(run, contracts.CaseRun{Grade: contracts.GradeFailed}, nil, unscored)
	}
	scoring, score := grade(recorded.Scoring, contracts.Case{Input: input, Succeeds: true}, scorer)
	return Score(run, scoring, score, unscored)
}

func baselineRefuses(x contracts.Export, c contracts.Case) bool {
	compiled, errSchema := schema.Compile("the input schema", x.Baseline.InputSchema)
	profile, errProfile := digest.Of(x.BaselineProfile)
	input, errInput := strictjson.Marshal(c.Input) // as the suite stores it
	return errors.Join(errSchema, errProfile, errInput) == nil && profile == x.Baseline.Profile &&
		(len(input) > x.BaselineProfile.Limits.InputBytes || compiled.Validate("the input", input) != nil)
}
