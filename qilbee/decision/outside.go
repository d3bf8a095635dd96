package decision

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// CheckTaskCount refuses a comparison or a report with too many tasks.
func CheckTaskCount(count int) error {
	if count > contracts.MaxSuiteCases {
		return contracts.LimitExceeded.Errorf(
			"there are %d tasks, over the limit of %d", count, contracts.MaxSuiteCases,
		)
	}
	return nil
}

// CheckComparison refuses a comparison that is malformed, or is not of what the platform would compare.
func CheckComparison(c contracts.Comparison, binding contracts.Binding, runtime contracts.Runtime) error {
	switch tasks := contracts.Union(c.Tasks); {
	case c.Baseline != binding.Baseline:
		return contracts.ReferenceMismatch.Errorf("the baseline of %s is %q", binding.Tool, binding.Baseline)
	case c.Candidate != binding.Candidate:
		return contracts.ReferenceMismatch.Errorf("the candidate being evaluated is %s", binding.Candidate)
	case c.Permissions != binding.Profile || c.ExecutorImage != runtime.Digest:
		return contracts.ReferenceMismatch.Errorf(
			"the candidate runs under the profile %s, on the image %s", binding.Profile, runtime.Digest,
		)
	case c.Harness == "" || c.Environment == "" || (c.Model == "") != (c.Provider == ""):
		return contracts.InvalidRequest.Errorf(
			"a comparison names its harness and its environment, and a model together with its provider",
		)
	case len(tasks) == 0 || len(tasks) != len(c.Tasks) || len(tasks) > contracts.MaxSuiteCases:
		return contracts.InvalidRequest.Errorf("a comparison has 1 to %d tasks, all different", contracts.MaxSuiteCases)
	}
	for _, task := range c.Tasks {
		if err := contracts.CheckID(task); err != nil {
			return contracts.Wrap(err, "a task")
		}
	}
	text := strings.Join(slices.Concat(c.Tools, []string{c.Model, c.Provider, c.Environment, c.Harness}), " ")
	return contracts.CheckSize("the comparison's description", len(text), contracts.MaxTextBytes)
}

// Reported turns an outside evaluator's report into one result for each task of
// its comparison. What lacks proof is unknown, and a wrong reference is refused.
func Reported(e contracts.Evaluation, report contracts.Outcomes, find Receipts) ([]contracts.CaseResult, error) {
	if e.Comparison == "" || report.Comparison != e.Comparison {
		return nil, contracts.ReferenceMismatch.Errorf("the report is not about the comparison of evaluation %s", e.ID)
	}
	outcomes := map[string]*contracts.TaskOutcome{}
	for _, task := range e.Hidden.Comparison.Tasks {
		outcomes[task] = nil
	}
	for _, outcome := range report.Tasks {
		if earlier, registered := outcomes[outcome.Task]; !registered || earlier != nil {
			return nil, contracts.ReferenceMismatch.Errorf(
				"task %.128q is not in the comparison, or is reported twice", outcome.Task,
			)
		}
		outcomes[outcome.Task] = &outcome
	}

	r := reportReader{e, find, map[string]bool{}}
	results := make([]contracts.CaseResult, len(outcomes))
	for i, task := range e.Hidden.Comparison.Tasks {
		outcome := cmp.Or(outcomes[task], new(contracts.TaskOutcome))
		candidate, err := r.gradeSide(outcome.Candidate, e.Candidate)
		if err != nil {
			return nil, contracts.Wrap(err, "task "+task)
		}
		baseline, err := r.gradeSide(outcome.Baseline, e.Baseline)
		if err != nil {
			return nil, contracts.Wrap(err, "task "+task)
		}
		results[i].Candidate = candidate
		if e.Baseline != "" {
			results[i].Baseline = &baseline
		}
	}
	return results, nil
}

// reportReader grades the outcomes in one report.
type reportReader struct {
	contracts.Evaluation
	find  Receipts
	cited map[string]bool
}

func (r reportReader) gradeSide(outcome contracts.SideOutcome, artifact digest.Digest) (contracts.CaseRun, error) {
	run := contracts.CaseRun{Grade: contracts.GradeUnknown, Usage: noUsage()}
	if outcome.Score != nil && !(*outcome.Score >= 0 && *outcome.Score <= 1) ||
		(outcome.Tokens != nil && *outcome.Tokens < 0) {
		return run, contracts.InvalidRequest.Errorf("a score is from 0 to 1, and tokens are not negative")
	}
	proven, metered := len(outcome.Receipts) > 0, r.Hidden.Comparison.Model == "" || outcome.Tokens != nil
	var delayMS int64
	for _, id := range outcome.Receipts {
		receipt, err := r.cite(id, artifact)
		if err != nil {
			return run, err
		}
		below, err := Descendants(receipt, r.find)
		if err != nil {
			return run, err
		}
		proof := prove(receipt, below)
		if proof.gap == "" {
			outside := interferenceIn(receipt, below)
			proven = proven && outside.failure == "" && !outside.processKilled
			delayMS += outside.delayMS
		}
		proven = proven && proof.gap == ""
		run.Starved = run.Starved || proof.starved
		run.Usage = plus(run.Usage, proof.usage)
	}
	if !proven || outcome.Score == nil {
		return contracts.CaseRun{
			Grade: contracts.GradeUnknown,
			Note:  "it has no score, or no final receipts behind it",
		}, nil
	}
	run.Usage.DelayMS = delayMS
	if !metered || !run.Usage.Known() {
		run.Usage = contracts.Usage{}
	}
	return scored(run, *outcome.Score), nil
}

// cite finds a receipt that was made for this comparison, by this artifact, and backs no other outcome.
func (r reportReader) cite(id string, artifact digest.Digest) (contracts.Receipt, error) {
	if err := contracts.CheckID(id); err != nil {
		return contracts.Receipt{}, err
	}
	receipt, err := r.find(id)
	switch {
	case err != nil && !errors.Is(err, contracts.NotFound):
		return receipt, err
	case err != nil || receipt.Evaluation != r.ID || r.cited[id]:
		return receipt, contracts.ReferenceMismatch.Errorf(
			"call %s was not made for this comparison, or is cited twice", id,
		)
	case receipt.ArtifactDigest != artifact || (artifact == r.Candidate && receipt.ProfileDigest != r.Profile):
		return receipt, contracts.ReferenceMismatch.Errorf(
			"call %s ran another artifact or profile than this side's", id,
		)
	}
	r.cited[id] = true
	return receipt, nil
}

// Cited lists the calls that a report cites.
func Cited(report contracts.Outcomes) (ids []string) {
	for _, task := range report.Tasks {
		ids = append(append(ids, task.Candidate.Receipts...), task.Baseline.Receipts...)
	}
	return ids
}
