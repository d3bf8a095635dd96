package decision_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

const (
	post   = `{"request": {"method": "POST", "url": "https://desk.test/t", "json": {"a": 1}}, "response": {"status": 201}}`
	get    = `{"request": {"method": "GET", "url": "https://desk.test/t"}, "response": {"status": 200}}`
	ticket = `{"input": {}, "expected": 7, "http": [` + get + `,` + post + `]}`
)

// gradeTree grades a call and its children, which ran under some conditions and report what is given.
func gradeTree(c contracts.Case, under contracts.Conditions, played ...*contracts.Playback) contracts.CaseRun {
	input, _ := digest.JSON(c.Input)
	conditions, _ := under.Digest()
	calls := map[string]contracts.Receipt{}
	var below []string
	for i, report := range slices.Backward(played) {
		if report != nil && report.Conditions == "" {
			report.Conditions = conditions
		}
		id := strings.Repeat("c", i+1)
		signed := contracts.Evidence{Ticket: contracts.Ticket{Artifact: "new", Input: input}}
		calls[id] = contracts.Receipt{
			ID: id, State: contracts.StateSucceeded, Children: below, ConditionsDigest: conditions,
			Result:   contracts.Result{Output: []byte("7"), Playback: report},
			Evidence: &contracts.SignedEvidence{Evidence: signed},
		}
		below = []string{id}
	}
	return decision.Grade(c, "new", calls["c"], calls)
}

func TestGradePlayback(t *testing.T) {
	type tree = []*contracts.Playback
	const (
		twice   = `{"input": {}, "expected": 7, "http": [` + post + `,` + post + `]}`
		request = `POST https://desk.test/t {"a":1}`
	)
	other := []contracts.UnexpectedRequest{
		{
			Made: contracts.ExchangeRequest{
				Method: "POST",
				URL:    "https://desk.test/\x1b\n",
				Body:   contracts.Body{Text: "b\n"},
			},
			Nearest: new(1),
			Reason:  "its body differs",
		},
	}
	for name, test := range map[string]struct {
		c      string
		played tree
		want   contracts.Grade
		note   string
	}{
		"a read may be left out": {ticket, tree{{Answered: []int{1}}}, contracts.GradePassed, ""},
		"by a child":             {ticket, tree{{Answered: []int{0}}, {Answered: []int{0, 1}}}, contracts.GradePassed, ""},
		"skipped":                {ticket, tree{{Answered: []int{0}}}, contracts.GradeFailed, "skipped the request " + request},
		"repeated":               {ticket, tree{{Answered: []int{1}}, {Answered: []int{1}}}, contracts.GradeFailed, "repeated"},
		"identical":              {twice, tree{{Answered: []int{0}}, {Answered: []int{0}}}, contracts.GradePassed, ""},
		"one of two":             {twice, tree{{Answered: []int{0}}}, contracts.GradeFailed, "only 1 of the 2"},
		"unexpected": {
			ticket, tree{{Answered: []int{1}}, {Unexpected: other}}, contracts.GradeFailed,
			`"b\n" (its body differs); the nearest expected is ` + request,
		},
		"unreported":       {ticket, tree{{Answered: []int{1}}, nil}, contracts.GradeUnknown, "no evidence"},
		"other conditions": {ticket, tree{{Conditions: "x", Answered: []int{1}}}, contracts.GradeUnknown, "no evidence"},
		"no such exchange": {ticket, tree{{Answered: []int{1, 2}}}, contracts.GradeUnknown, "no evidence"},
	} {
		c := parse(t, test.c)[0]
		got := gradeTree(c, c.Conditions, test.played...)
		if got.Grade != test.want || !strings.Contains(got.Note, test.note) || strings.ContainsAny(got.Note, "\x1b\n") {
			t.Errorf("%s: got %s, %q; want %s, %q", name, got.Grade, got.Note, test.want, test.note)
		}
		succeeded := contracts.Receipt{State: contracts.StateSucceeded}
		if scored := decision.OutputCounts(got, succeeded); scored != (test.want == contracts.GradePassed) {
			t.Errorf("%s: whether a scorer sees its output is %v", name, scored)
		}
	}
}

func TestOnlyACaseWithNoExchangesMayRunLiveOrFromAnEmptyList(t *testing.T) {
	live, empty := contracts.Conditions{}, contracts.Conditions{HTTP: []contracts.Exchange{}}
	bare, reads := parse(t, `{"input": {}, "expected": 7}`)[0], parse(t, `{"input": {}, "expected": 7, "http": [`+get+`]}`)[0]
	for i, test := range []struct {
		got  contracts.CaseRun
		want contracts.Grade
	}{
		{gradeTree(bare, live, nil), contracts.GradePassed},
		{gradeTree(bare, empty, new(contracts.Playback)), contracts.GradePassed},
		{gradeTree(bare, empty, nil), contracts.GradeUnknown},
		{gradeTree(bare, reads.Conditions, new(contracts.Playback)), contracts.GradeUnknown},
		{gradeTree(reads, live, nil), contracts.GradeUnknown},
		{gradeTree(reads, empty, new(contracts.Playback)), contracts.GradeUnknown},
	} {
		if test.got.Grade != test.want {
			t.Errorf("%d: got %+v, want %s", i, test.got, test.want)
		}
	}
}

func TestACaseIsItsInputWithItsConditions(t *testing.T) {
	cases := parse(t, ticket+`
{"input": {}, "expected": 8}
{"input": {}, "expected": 9, "http": []}
{"input": {}, "expected": 10, "now": "2027-01-15T09:00:00Z"}
{"input": {}, "expected": 10, "now": "2027-01-15T10:00:00+01:00"}`)
	if merged, err := decision.Extend(cases[:1], cases, false, admitAll); err != nil || len(merged) != 4 {
		t.Errorf("they make %d cases (%v), want 4", len(merged), err)
	}
	if holdout, err := decision.Holdout(cases); err != nil || len(holdout) != 4 {
		t.Errorf("they make a holdout of %d (%v), want 4", len(holdout), err)
	}
	if seen := decision.Seen(cases[:2], cases[1:]); seen[0] || !seen[1] {
		t.Errorf("the cases seen are %v", seen)
	}
	cases[0].ID, cases[1].ID, cases[1].Expected = "a", "a", cases[0].Expected
	if _, err := decision.Extend(cases[:1], cases[1:2], false, admitAll); !errors.Is(err, contracts.CasesChanged) {
		t.Errorf("R5: dropping a held case's exchanges gave %v", err)
	}
	cases[0].HTTP[0].Response.Text = strings.Repeat("x", contracts.MaxSuiteBytes)
	if err := decision.CheckSize(cases); !errors.Is(err, contracts.LimitExceeded) {
		t.Errorf("large exchanges gave %v", err)
	}
}

func TestAnExchangesJSONHasTheLimitsOfAnInput(t *testing.T) {
	deep := strings.Repeat("[", contracts.MaxNesting+1) + strings.Repeat("]", contracts.MaxNesting+1)
	for _, value := range []string{deep, "1e999999999"} {
		for _, side := range []string{"request", "response"} {
			exchange := contracts.Exchange{
				Request:  contracts.ExchangeRequest{Method: "POST", URL: "https://a.example/"},
				Response: contracts.ExchangeResponse{Status: 200},
			}
			bodies := map[string]*contracts.Body{"request": &exchange.Request.Body, "response": &exchange.Response.Body}
			bodies[side].JSON = []byte(value)
			c := contracts.Case{Input: []byte("{}"), Succeeds: true}
			c.HTTP = []contracts.Exchange{exchange}
			_, err := decision.Extend(nil, []contracts.Case{c}, false, decision.AnyInput)
			if err == nil || !strings.Contains(err.Error(), "the "+side+" of exchange 1") {
				t.Errorf("a %s with %.20s gives %v", side, value, err)
			}
		}
	}
}
