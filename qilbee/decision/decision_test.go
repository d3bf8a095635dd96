package decision_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

var (
	now   = time.Unix(1_800_000_000, 0)
	suite = contracts.PolicySpec{Rule: contracts.RuleSuite}
	good  = contracts.CaseRun{
		Grade: contracts.GradePassed,
		Usage: contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)},
	}
	binding = contracts.Binding{
		Tool:      "slug",
		Baseline:  "old",
		Candidate: "new",
		Policy:    contracts.Policy{Rule: contracts.RuleSuite},
	}
)

func admitAll(contracts.Case) error { return nil }

func parse(t *testing.T, lines string) []contracts.Case {
	t.Helper()
	cases, err := casefile.Parse([]byte(lines))
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func TestGuaranteesHoldInAnyOrderOfEvents(t *testing.T) {
	attempts := rapid.SampledFrom([]contracts.CaseRun{
		good,
		good,
		good,
		good,
		{Grade: contracts.GradePassed},
		{Grade: contracts.GradeFailed},
		{Grade: contracts.GradeUnknown},
		{},
	})
	result := rapid.Custom(func(t *rapid.T) contracts.CaseResult {
		return contracts.CaseResult{
			Candidate: attempts.Draw(t, "candidate"),
			Baseline:  rapid.Ptr(attempts, true).Draw(t, "baseline"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 4).Draw(t, "cases")
		e, err := decision.Start(contracts.Evaluation{Binding: binding, Cases: size}, suite, now)
		if err != nil {
			t.Fatal(err)
		}
		step := func(t *rapid.T, next contracts.Evaluation, err error, want contracts.Verdict) {
			if e.Decision != nil || want == "" {
				if err == nil || !cmp.Equal(e, next) {
					t.Fatalf("R1, R2: want a refusal that changes nothing; got %+v, %v", next, err)
				}
				return
			}
			if err != nil || next.Decision.Verdict != want || next.Binding != binding {
				t.Fatalf("got %+v, %v; want %s", next.Decision, err, want)
			}
			if tally := next.Decision.Candidate; tally.Passed+tally.Failed+tally.Unknown != size {
				t.Fatalf("R2: %+v is not the whole suite", tally)
			}
			if closes := want == contracts.VerdictAccepted ||
				want == contracts.VerdictRejected; decision.Holds(next) != closes {
				t.Fatalf("R1: Holds after %s = %v", want, !closes)
			}
			e = next
		}
		t.Repeat(map[string]func(*rapid.T){
			"cancel": func(t *rapid.T) {
				next, err := decision.Cancel(e, "me", now)
				step(t, next, err, contracts.VerdictCancelled)
			},
			"conclude": func(t *rapid.T) {
				results := rapid.SliceOfN(result, size, size).Draw(t, "trials")
				some := func(match func(contracts.CaseRun) bool) bool {
					return slices.ContainsFunc(results, func(t contracts.CaseResult) bool { return match(t.Candidate) })
				}
				want := contracts.VerdictAccepted
				switch {
				case some(func(a contracts.CaseRun) bool { return a.Grade == contracts.GradeFailed }):
					want = contracts.VerdictRejected
				case some(func(a contracts.CaseRun) bool { return a.Grade != contracts.GradePassed }):
					want = contracts.VerdictIncomplete
				case some(func(a contracts.CaseRun) bool { return a != good }):
					want = contracts.VerdictUnknownConsumption
				}
				next, err := decision.Conclude(e, suite, results, contracts.HiddenResults{}, now)
				step(t, next, err, want)
			},
			"conclude on part of the suite": func(t *rapid.T) {
				next, err := decision.Conclude(
					e, suite, slices.Repeat([]contracts.CaseResult{{Candidate: good}}, size-1),
					contracts.HiddenResults{}, now,
				)
				step(t, next, err, "")
			},
		})
	})
}

func TestCasesOnlyAccumulate(t *testing.T) {
	cases := rapid.Custom(func(t *rapid.T) contracts.Case {
		return contracts.Case{
			ID:       rapid.SampledFrom([]string{"", "", "", "x", "y"}).Draw(t, "id"),
			Input:    fmt.Appendf(nil, `{"n":%d}`, rapid.IntRange(0, 9).Draw(t, "n")),
			Expected: fmt.Appendf(nil, `%d`, rapid.IntRange(0, 1).Draw(t, "answer")),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		held := []contracts.Case{}
		for _, given := range rapid.SliceOf(rapid.SliceOfN(cases, 1, 3)).Draw(t, "files") {
			next, err := decision.Extend(held, given, false, admitAll)
			if err != nil {
				continue
			}
			if !cmp.Equal(held, next[:len(held)]) {
				t.Fatalf("R5: %v dropped or changed one of %v", next, held)
			}
			answers := map[string]string{}
			for _, c := range next {
				answers[string(c.Input)] = string(c.Expected)
			}
			for _, c := range given {
				if len(answers) != len(next) || answers[string(c.Input)] != string(c.Expected) {
					t.Fatalf("%v does not hold %v exactly once", next, c)
				}
			}
			held = next
		}
	})
}

func TestExtend(t *testing.T) {
	held := parse(t, `{"id": "one", "input": {"a": 1, "b": 2}, "expected": 3}`)
	for _, test := range []struct {
		given string
		size  int
		code  error
	}{
		{`{"input": {"b": 2, "a": 1}, "expected": 3.0}`, 1, nil},
		{`{"input": {"a": 1.0, "b": 2}, "expected": 3}`, 2, nil},
		{`{"input": {"a": 1, "b": 2}, "succeeds": true}`, 2, nil},
		{`{"input": {"a": 1, "b": 2}, "expected": 4}`, 0, contracts.CasesChanged},
		{`{"input": {"a": 1, "b": 2}, "expected": 3, "tolerance": 9}`, 0, contracts.CasesChanged},
		{`{"input": {"a": 1, "b": 2}, "raises": "KeyError"}`, 0, contracts.CasesChanged},
		{`{"id": "one", "input": {}, "expected": 3}`, 0, contracts.CasesChanged},
		{`{"input": {}, "expected": 1} {"input": {}, "expected": 2}`, 0, contracts.InvalidCases},
		{`{"input": {}, "matches": {"type": "nope"}}`, 0, contracts.InvalidSchema},
		{`{"input": {}, "expected": 1e999999}`, 0, contracts.LimitExceeded},
	} {
		extended, err := decision.Extend(held, parse(t, test.given), false, admitAll)
		if len(extended) != test.size || !errors.Is(err, test.code) ||
			(err != nil && !strings.HasPrefix(err.Error(), "case ")) {
			t.Errorf("%s: %d cases, %v; want %d, %v", test.given, len(extended), err, test.size, test.code)
		}
	}
}

func TestSuiteLimitsCountHeldCases(t *testing.T) {
	held := make([]contracts.Case, contracts.MaxSuiteCases)
	for i := range held {
		held[i] = contracts.Case{Input: fmt.Appendf(nil, `{"n":%d}`, i), Succeeds: true}
	}
	if _, err := decision.Extend(held, held[:1], false, admitAll); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := decision.Extend(held, parse(t, `{"input": {}, "succeeds": true}`), false, admitAll); !errors.Is(
		err, contracts.LimitExceeded,
	) {
		t.Errorf("one over the limit: %v", err)
	}
}

func TestGrade(t *testing.T) {
	input, _ := digest.JSON([]byte(`{}`))
	receipt := func(state contracts.State, result contracts.Result) contracts.Receipt {
		ticket := contracts.Ticket{Artifact: "new", Input: input}
		return contracts.Receipt{
			State:    state,
			Result:   result,
			Evidence: &contracts.SignedEvidence{Evidence: contracts.Evidence{Ticket: ticket}},
		}
	}
	returned := func(output string) contracts.Receipt {
		return receipt(contracts.StateSucceeded, contracts.Result{Output: json.RawMessage(output)})
	}
	failed := func(code contracts.FailureCode, classes ...string) contracts.Receipt {
		return receipt(
			contracts.StateFailed, contracts.Result{Error: &contracts.Failure{Code: code, Exception: classes}},
		)
	}
	unproven, foreign := returned(`1`), returned(`1`)
	unproven.Evidence, foreign.Evidence.Artifact = nil, "old"

	for _, test := range []struct {
		check   string
		receipt contracts.Receipt
		want    contracts.Grade
	}{
		{`"expected": 1`, returned(`1.0`), contracts.GradePassed},
		{`"expected": null`, returned(`null`), contracts.GradePassed},
		{`"expected": null`, failed(contracts.FailTimeout), contracts.GradeFailed},
		{`"expected": 1, "tolerance": 0.1`, returned(`1.1`), contracts.GradePassed},
		{`"raises": "ValueError"`, failed(contracts.FailException, "JSONDecodeError", "ValueError"), contracts.GradePassed},
		{`"raises": "json.JSONDecodeError"`, failed(contracts.FailException, "JSONDecodeError"), contracts.GradePassed},
		{`"raises": "KeyError"`, failed(contracts.FailException, "ValueError"), contracts.GradeFailed},
		{`"raises": "MemoryError"`, failed(contracts.FailMemoryLimit, "MemoryError"), contracts.GradeFailed},
		{`"raises": "KeyError"`, returned(`1`), contracts.GradeFailed},
		{`"matches": {"type": "string"}`, returned(`"a"`), contracts.GradePassed},
		{`"matches": {"type": "string"}`, returned(`1`), contracts.GradeFailed},
		{`"succeeds": true`, failed(contracts.FailException), contracts.GradeFailed},
		{`"succeeds": true`, receipt(contracts.StateAbandoned, contracts.Result{}), contracts.GradeUnknown},
		{`"succeeds": true`, unproven, contracts.GradeUnknown},
		{`"succeeds": true`, foreign, contracts.GradeUnknown},
	} {
		got := decision.Grade(parse(t, `{"input": {}, `+test.check+`}`)[0], "new", test.receipt, nil)
		if got.Grade != test.want || got.Usage.Known() {
			t.Errorf("%s on %+v: got %+v, want %s with no known usage", test.check, test.receipt.Result, got, test.want)
		}
	}
}

func TestStartRefusals(t *testing.T) {
	if _, err := decision.Start(contracts.Evaluation{Binding: binding}, suite, now); !errors.Is(
		err, contracts.InvalidCases,
	) {
		t.Errorf("an empty suite gave %v", err)
	}
	e := contracts.Evaluation{Binding: binding, Cases: 1}
	if _, err := decision.Start(e, contracts.PolicySpec{Rule: "suite.v2"}, now); !errors.Is(
		err, contracts.UnknownPolicy,
	) {
		t.Errorf("an unknown rule gave %v", err)
	}
	if _, err := decision.Start(e, contracts.PolicySpec{Rule: contracts.RuleSuite, MaxP95WallMS: 1}, now); !errors.Is(
		err, contracts.ReferenceMismatch,
	) {
		t.Errorf("parameters that are not the bound ones gave %v", err)
	}
}
