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
// artifact and this input can pass or fail it, and only if every call below it has evidence too (R2).
func Grade(
	c contracts.Case, artifact digest.Digest, receipt contracts.Receipt, below map[string]contracts.Receipt,
) contracts.Attempt {
	attempt := contracts.Attempt{Grade: contracts.GradeUnknown, Invocation: receipt.ID}
	input, err := digest.JSON(c.Input)
	switch evidence, proof := receipt.Evidence, prove(receipt, below); {
	case receipt.State != contracts.StateSucceeded && receipt.State != contracts.StateFailed:
		if attempt.Note = "the call is " + string(receipt.State); receipt.Error != nil {
			attempt.Note += ": " + receipt.Error.Message
		}
	case err != nil || evidence == nil || evidence.Artifact != artifact || evidence.Input != input:
		attempt.Note = "the receipt has no evidence for this artifact and input"
	case proof.gap != "":
		attempt.Note = proof.gap
	default:
		outside := interferenceIn(receipt, below)
		attempt.Usage, attempt.Starved = proof.usage, proof.starved
		attempt.Usage.DelayMS = outside.delayMS
		// Only the exact answer shows that a killed process made no difference.
		switch passed := passes(c, receipt); {
		case outside.failure != "":
			attempt.Note = outside.failure
		case outside.processKilled && (!passed || c.Expected == nil):
			attempt.Note = noteKilled
		case passed:
			attempt.Grade = contracts.GradePassed
		default:
			attempt.Grade = contracts.GradeFailed
		}
	}
	return attempt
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

// Crowded reports whether a starved attempt was computing, not sleeping, and so might end in time by itself.
func Crowded(a contracts.Attempt) bool {
	return a.Starved && a.Usage.Known() && float64(*a.Usage.CPUMS) > 0.05*float64(*a.Usage.WallMS)
}

// Disturbed reports whether an attempt's grade is unknown only because it was starved or killed.
func Disturbed(a contracts.Attempt) bool { return a.Note == noteStarved || a.Note == noteKilled }

// ScorerInput is what a scorer is given about an output.
func ScorerInput(c contracts.Case, output json.RawMessage) (json.RawMessage, error) {
	return strictjson.Marshal(map[string]json.RawMessage{"input": c.Input, "output": output, "expected": c.Expected})
}

// CheckScorer refuses a function that could never be called as a scorer, which would otherwise cost an attempt to find.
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

// Score replaces the grade of a call that gave an output with the word of the
// scorer, whose run is graded as a case that only has to succeed. Where the
// scorer gives no score, the side gets ifUnscored: the worst for a candidate and
// the best for a baseline, so that an output which breaks the scorer gains nothing.
func Score(attempt, scoring contracts.Attempt, scorerOutput json.RawMessage, ifUnscored float64) contracts.Attempt {
	attempt.Scoring = scoring.Invocation
	if scoring.Grade == contracts.GradeUnknown {
		attempt.Grade, attempt.Note = contracts.GradeUnknown, "the scorer: "+scoring.Note
		return attempt
	}
	score, err := strconv.ParseFloat(
		cmp.Or(map[string]string{"true": "1", "false": "0"}[string(scorerOutput)], string(scorerOutput)), 64,
	)
	if scoring.Grade != contracts.GradePassed || err != nil || score < 0 || score > 1 {
		score, attempt.Note = ifUnscored, "the scorer gave no score from 0 to 1"
	}
	return scored(attempt, score)
}

func scored(attempt contracts.Attempt, score float64) contracts.Attempt {
	if attempt.Grade, attempt.Score = contracts.GradeFailed, &score; score > 0 {
		attempt.Grade = contracts.GradePassed
	}
	return attempt
}

// GradeRefusal judges a case that could not be called. A tool that does not
// take a case's input has failed it, and used nothing; any other obstacle says
// nothing of the tool.
func GradeRefusal(refusal error) contracts.Attempt {
	attempt := contracts.Attempt{Grade: contracts.GradeUnknown, Note: refusal.Error()}
	if contracts.IsAny(refusal, contracts.InvalidInput, contracts.LimitExceeded) {
		attempt.Grade, attempt.Usage = contracts.GradeFailed, noUsage()
	}
	return attempt
}

func noUsage() contracts.Usage {
	return contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)}
}

func passes(c contracts.Case, receipt contracts.Receipt) bool {
	if c.Raises != "" {
		class := c.Raises[strings.LastIndex(c.Raises, ".")+1:]
		failure := receipt.Error
		return failure != nil && failure.Code == contracts.FailException && slices.Contains(failure.Exception, class)
	}
	switch {
	case receipt.State != contracts.StateSucceeded:
		return false
	case c.Expected != nil:
		return strictjson.Equal(c.Expected, receipt.Output, c.Tolerance)
	case c.Matches != nil:
		compiled, err := schema.Compile(`"matches"`, c.Matches)
		return err == nil && compiled.Validate("the output", receipt.Output) == nil
	}
	return c.Succeeds
}
