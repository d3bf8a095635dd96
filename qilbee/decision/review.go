package decision

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// reviewMisses bounds the cases that a review's findings list.
const reviewMisses = 20

// Fresh returns the indexes of the cases of a review suite that are in none of the
// known suites. The same input under another check is fresh, or a proposer could
// drop a case from the review by making its input visible under a weaker one.
func Fresh(review []contracts.Case, known ...contracts.Suite) (indexes []int) {
	byIdentity := map[digest.Digest][]contracts.Case{}
	for _, suite := range known {
		for _, c := range suite.Cases {
			key := identity(c)
			byIdentity[key] = append(byIdentity[key], c)
		}
	}
	for i, c := range review {
		same := func(other contracts.Case) bool { return sameCheck(c, other) }
		if !c.Erased && !slices.ContainsFunc(byIdentity[identity(c)], same) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// ConcludeReview gives the verdict on a release's run of every fresh case of a suite.
// It rejects only if the failures that have evidence are by themselves over the ceiling.
func ConcludeReview(
	review contracts.Review, policy contracts.ReviewPolicy, leftOut int, ran []contracts.ReviewCase,
) contracts.Review {
	var failed, unknown []contracts.ReviewCase
	for _, c := range ran {
		c.CaseRun = onEvidence(c.CaseRun)
		switch c.Grade {
		case contracts.GradePassed:
		case contracts.GradeFailed:
			failed = append(failed, c)
		default:
			unknown = append(unknown, c)
		}
	}
	misses := slices.Concat(failed, unknown)
	review.Findings = &contracts.ReviewFindings{
		Tally:   contracts.Tally{Passed: len(ran) - len(misses), Failed: len(failed), Unknown: len(unknown)},
		LeftOut: leftOut, Misses: misses[:min(len(misses), reviewMisses)],
	}
	switch {
	case len(failed) > 0 && float64(len(failed))/float64(len(ran)) > policy.MaxFailureRate:
		review.Verdict = contracts.VerdictRejected
	case len(unknown) > 0 || len(ran) == 0:
		review.Verdict = contracts.VerdictIncomplete
	default:
		review.Verdict = contracts.VerdictAccepted
	}
	return review
}

// onEvidence makes a failure unknown if it is enough to stop a candidate, but too weak to revoke a release.
func onEvidence(a contracts.CaseRun) contracts.CaseRun {
	switch {
	case a.Grade != contracts.GradeFailed:
	case a.Invocation == "":
		a.Grade = contracts.GradeUnknown
	case a.Starved:
		a.Grade = contracts.GradeUnknown
		a.Note = "it timed out without spending its processor time, as load could make it"
	}
	return a
}
