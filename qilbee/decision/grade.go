package decision

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Grade judges one run of a case. Only a receipt whose evidence names this
// artifact, this input and these conditions can pass or fail it, and only if
// every call below it has evidence too (R2).
func Grade(
	c contracts.Case, artifact digest.Digest, receipt contracts.Receipt, below map[string]contracts.Receipt,
) contracts.CaseRun {
	run := contracts.CaseRun{Grade: contracts.GradeUnknown, Invocation: receipt.ID}
	input, err := digest.JSON(c.Input)
	switch evidence, proof := receipt.Evidence, prove(receipt, below); {
	case receipt.State != contracts.StateSucceeded && receipt.State != contracts.StateFailed:
		run.Note = "the call is " + string(receipt.State)
		if receipt.Error != nil {
			run.Note += ": " + receipt.Error.Message
		}
	case err != nil || evidence == nil || evidence.Artifact != artifact || evidence.Input != input:
		run.Note = "the receipt has no evidence for this artifact and input"
	case proof.gap != "":
		run.Note = proof.gap
	default:
		outside := interferenceIn(receipt, below)
		run.Usage, run.Starved = proof.usage, proof.starved
		run.Usage.DelayMS = outside.delayMS
		mismatch, proven := checkPlayback(c, proof.calls)
		// Only the exact answer shows that a killed process made no difference.
		switch passed := mismatch == "" && passes(c, receipt); {
		case outside.failure != "":
			run.Note = outside.failure
		case !proven:
			run.Note = "the receipt, or that of a call below it, has no evidence for this case's http and now"
		case outside.processKilled && (!passed || c.Expected == nil):
			run.Note = noteKilled
		case passed:
			run.Grade = contracts.GradePassed
		default:
			run.Grade, run.Note = contracts.GradeFailed, mismatch
		}
	}
	return run
}

// OutputCounts reports whether a run that Grade judged has an output to score.
// One that it has a note on is unknown, or made the wrong requests, which no score makes up for.
func OutputCounts(run contracts.CaseRun, receipt contracts.Receipt) bool {
	return receipt.State == contracts.StateSucceeded && run.Grade != contracts.GradeUnknown && run.Note == ""
}

// starved reports whether a call timed out without spending its processor time, as load could make it.
// A timeout's delay does not count, since its executor let the call make that up.
func starved(receipt contracts.Receipt) bool {
	if receipt.Error == nil || receipt.Error.Code != contracts.FailTimeout {
		return receipt.Error != nil && receipt.Error.Code == contracts.FailStarved
	}
	usage := receipt.Evidence.Usage
	return !usage.Known() || float64(*usage.CPUMS) < 0.9*float64(*usage.WallMS-usage.DelayMS)
}

// StarvedWhileComputing reports whether a starved run was computing, not sleeping, and so might end in time by itself.
func StarvedWhileComputing(a contracts.CaseRun) bool {
	return a.Starved && a.Usage.Known() && float64(*a.Usage.CPUMS) > 0.05*float64(*a.Usage.WallMS)
}

// Interfered reports whether a run's grade is unknown only because of its executor's machine.
func Interfered(a contracts.CaseRun) bool {
	return a.Note == noteStarved || a.Note == noteKilled || a.Note == noteStorage
}

// ScorerInput is what a scorer is given about an output.
func ScorerInput(c contracts.Case, output json.RawMessage) (json.RawMessage, error) {
	return strictjson.Marshal(map[string]json.RawMessage{"input": c.Input, "output": output, "expected": c.Expected})
}

// CheckScorer refuses a function that could never be called as a scorer, which would otherwise cost a run to find.
func CheckScorer(scorer contracts.Artifact) error {
	var input struct {
		Properties map[string]any `json:"properties"`
		Required   []string       `json:"required"`
		Others     any            `json:"additionalProperties"`
	}
	given := []string{"input", "output", "expected"}
	_ = strictjson.Unmarshal(scorer.InputSchema, &input) // true and false are schemas too
	needsOther := slices.ContainsFunc(input.Required, func(name string) bool { return !slices.Contains(given, name) })
	lacksOne := slices.ContainsFunc(given, func(name string) bool { return input.Properties[name] == nil })
	if needsOther || (input.Others == false && lacksOne) {
		const unfit = "it must take the arguments input, output and expected, and need no other"
		return contracts.InvalidRequest.Errorf(unfit)
	}
	return nil
}

// Score replaces the grade of a call that gave an output with the score of the
// scorer, whose run is graded as a case that only has to succeed. Where the
// scorer gives no score, the side gets ifUnscored: the worst for a candidate and
// the best for a baseline, so that an output which breaks the scorer gains nothing.
func Score(run, scoring contracts.CaseRun, scorerOutput json.RawMessage, ifUnscored float64) contracts.CaseRun {
	run.Scoring = scoring.Invocation
	if scoring.Grade == contracts.GradeUnknown {
		run.Grade, run.Note = contracts.GradeUnknown, "the scorer: "+scoring.Note
		return run
	}
	booleans := map[string]string{"true": "1", "false": "0"}
	score, err := strconv.ParseFloat(cmp.Or(booleans[string(scorerOutput)], string(scorerOutput)), 64)
	if scoring.Grade != contracts.GradePassed || err != nil || score < 0 || score > 1 {
		score, run.Note = ifUnscored, "the scorer gave no score from 0 to 1"
	}
	return scored(run, score)
}

func scored(run contracts.CaseRun, score float64) contracts.CaseRun {
	run.Grade, run.Score = contracts.GradeFailed, &score
	if score > 0 {
		run.Grade = contracts.GradePassed
	}
	return run
}

// GradeRefusal judges a case that could not be called. A tool that does not
// take a case's input has failed it, and used nothing; any other obstacle says
// nothing of the tool.
func GradeRefusal(refusal error) contracts.CaseRun {
	run := contracts.CaseRun{Grade: contracts.GradeUnknown, Note: refusal.Error()}
	if contracts.IsAny(refusal, contracts.InvalidInput, contracts.LimitExceeded) {
		run.Grade, run.Usage = contracts.GradeFailed, noUsage()
	}
	return run
}

func noUsage() contracts.Usage {
	return contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)}
}

func passes(c contracts.Case, receipt contracts.Receipt) bool {
	if c.Raises != "" {
		class := c.Raises[strings.LastIndex(c.Raises, ".")+1:]
		failure := receipt.Error
		return failure != nil && failure.Code.Raised() && slices.Contains(failure.Exception, class)
	}
	switch {
	case receipt.State != contracts.StateSucceeded:
		return false
	case c.Expected != nil:
		return strictjson.Expected(c.Expected, receipt.Output, c.Tolerance)
	case c.Matches != nil:
		compiled, err := schema.Compile(`"matches"`, c.Matches)
		return err == nil && compiled.Validate("the output", receipt.Output) == nil
	}
	return c.Succeeds
}
