package decision

import (
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Grade judges one run of a case. Only a receipt whose evidence names this
// artifact and this input can pass or fail it (R2).
func Grade(c contracts.Case, artifact digest.Digest, receipt contracts.Receipt) contracts.Attempt {
	attempt := contracts.Attempt{Grade: contracts.GradeUnknown, Invocation: receipt.ID}
	input, err := digest.JSON(c.Input)
	switch evidence := receipt.Evidence; {
	case receipt.State != contracts.StateSucceeded && receipt.State != contracts.StateFailed:
		attempt.Note = "the call is " + string(receipt.State)
	case err != nil || evidence == nil || evidence.Artifact != artifact || evidence.Input != input:
		attempt.Note = "the receipt has no evidence for this artifact and input"
	default:
		attempt.Grade, attempt.Metered, attempt.Crowded = contracts.GradeFailed, evidence.Usage.Known(), crowded(receipt)
		if passes(c, receipt) {
			attempt.Grade = contracts.GradePassed
		}
	}
	return attempt
}

// crowded reports whether a call may have timed out only because it shared a
// processor: it neither slept through its time nor had most of it to compute in.
func crowded(receipt contracts.Receipt) bool {
	if receipt.Error == nil || receipt.Error.Code != contracts.FailTimeout || !receipt.Usage.Known() {
		return false
	}
	share := float64(*receipt.Usage.CPUMS) / float64(*receipt.Usage.WallMS)
	return share > 0.05 && share < 0.9
}

// GradeRefusal judges a case that could not be called. A tool that does not
// take a case's input has failed it; any other obstacle says nothing of the tool.
func GradeRefusal(refusal error) contracts.Attempt {
	attempt := contracts.Attempt{Grade: contracts.GradeUnknown, Note: refusal.Error()}
	if contracts.IsAny(refusal, contracts.InvalidInput, contracts.LimitExceeded) {
		attempt.Grade = contracts.GradeFailed
	}
	return attempt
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
