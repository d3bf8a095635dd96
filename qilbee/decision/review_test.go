package decision_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

func TestAReviewRejectsOnlyOnEvidence(t *testing.T) {
	attempts := map[rune]contracts.CaseRun{
		'p': {Grade: contracts.GradePassed, Invocation: "call"},
		'f': {Grade: contracts.GradeFailed, Invocation: "call"},
		's': {Grade: contracts.GradeFailed, Invocation: "call", Starved: true},
		'u': {Grade: contracts.GradeUnknown},
		'r': decision.GradeRefusal(contracts.InvalidInput),
	}
	for _, test := range []struct {
		grades  string
		ceiling float64
		want    contracts.Verdict
	}{
		{"pppp", 0, contracts.VerdictAccepted},
		{"pppf", 0, contracts.VerdictRejected},
		{"pppf", 0.25, contracts.VerdictAccepted},
		{"ppff", 0.25, contracts.VerdictRejected},
		{"uuuf", 0, contracts.VerdictRejected},
		{"uuuf", 0.25, contracts.VerdictIncomplete},
		{"pppu", 0.5, contracts.VerdictIncomplete},
		{"ssss", 0, contracts.VerdictIncomplete},
		{"rrrr", 0, contracts.VerdictIncomplete},
		{"", 0, contracts.VerdictIncomplete},
	} {
		var ran []contracts.ReviewCase
		for i, grade := range test.grades {
			ran = append(ran, contracts.ReviewCase{Number: i + 1, CaseRun: attempts[grade]})
		}
		if got := decision.ConcludeReview(
			contracts.Review{}, contracts.ReviewPolicy{MaxFailureRate: test.ceiling}, 0, ran,
		); got.Verdict != test.want {
			t.Errorf("%q under a ceiling of %g is %s, want %s", test.grades, test.ceiling, got.Verdict, test.want)
		}
	}
}

func TestAWeakerCheckOnTheSameInputLeavesACaseFresh(t *testing.T) {
	answer := func(input string) contracts.Case { return contracts.Case{Input: []byte(input), Expected: []byte(`1`)} }
	review := []contracts.Case{answer(`{"n":1}`), answer(`{"n":2}`), answer(`{"n":3}`)}
	known := contracts.Suite{Cases: []contracts.Case{answer(`{"n":1.0}`), {Input: []byte(`{"n":2}`), Succeeds: true}}}
	if got := decision.Fresh(review, known); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("the fresh cases are %v", got)
	}
}
