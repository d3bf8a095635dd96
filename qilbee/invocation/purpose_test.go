package invocation_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// The flags are those that released versions store, and that their journals' memos hold.
func TestEachPurposeKeepsItsStoredFlags(t *testing.T) {
	const evaluator, descent = invocation.Evaluator, `,"parent":"p","root":"p","number":1`
	for purpose, c := range map[invocation.Purpose]struct{ caller, job, flags, childFlags string }{
		invocation.Live:  {"agent", "", ``, descent},
		invocation.Draft: {"agent", "", `,"draft":true`, descent + `,"of_draft":true`},
		invocation.DryRun: {
			"agent", "", `,"draft":true,"dry_run":true`, `,"dry_run":true` + descent + `,"of_draft":true`,
		},
		invocation.Recording: {
			"agent", "", `,"draft":true,"record":true`, descent + `,"of_draft":true,"record":true`,
		},
		invocation.Evaluation: {evaluator, "e", `,"evaluation":"e"`, `,"evaluation":"e"` + descent},
		invocation.HiddenEvaluation: {
			evaluator, "e", `,"evaluation":"e","hidden":true`, `,"evaluation":"e"` + descent + `,"hidden":true`,
		},
		invocation.Comparison: {
			"harness", "e", `,"evaluation":"e","hidden":true`, `,"evaluation":"e"` + descent + `,"hidden":true`,
		},
		invocation.Development: {
			evaluator, "d", `,"development":"d","draft":true`, `,"development":"d"` + descent + `,"of_draft":true`,
		},
	} {
		root := invocation.Request{Purpose: purpose, Job: c.job, Caller: c.caller, Tool: "t"}
		parent := invocation.Invocation{Reservation: invocation.Reservation{ID: "p", Request: root}}
		child := parent.ChildRequest(1, contracts.Component{Tool: "t"})
		for flags, request := range map[string]invocation.Request{c.flags: root, c.childFlags: child} {
			want := `{"caller":"` + c.caller + `","tool":"t","input":""` + flags + `}`
			if got, err := strictjson.Marshal(request); err != nil || string(got) != want {
				t.Errorf("%+v is stored as %s (%v), want %s", request, got, err, want)
			}
			var read invocation.Request
			if err := strictjson.Unmarshal([]byte(want), &read); err != nil || read != request {
				t.Errorf("%s is read as %+v (%v), want %+v", want, read, err, request)
			}
		}
	}
}

func TestARequestThatNoPurposeGivesIsReadButDoesNotVerify(t *testing.T) {
	for flags, verifies := range map[string]bool{
		``:                                   true,
		`,"from_a_later_version":true`:       false,
		`,"evaluation":"e","draft":true`:     false,
		`,"of_draft":true`:                   false,
		`,"development":"d","evaluation":""`: false,
	} {
		v := invocation.Invocation{State: contracts.StateUnknown}
		if err := strictjson.Unmarshal([]byte(`{"caller":"agent"`+flags+`}`), &v.Request); err != nil {
			t.Fatal(err)
		}
		if err := v.Verify(); (err == nil) != verifies {
			t.Errorf("with %q: %v", flags, err)
		}
	}
}

func TestAChildIsAReleaseAndGetsNothingRealUnderAModelsCandidate(t *testing.T) {
	for purpose, want := range map[invocation.Purpose]invocation.Rules{
		invocation.Live:             {Secrets: invocation.RealSecrets},
		invocation.Draft:            {Secrets: invocation.RealSecrets},
		invocation.Evaluation:       {Secrets: invocation.RealSecrets, Graded: true},
		invocation.HiddenEvaluation: {Secrets: invocation.RealSecrets, Graded: true, Hidden: true},
		invocation.Comparison:       {Secrets: invocation.RealSecrets, Graded: true, Hidden: true},
		invocation.DryRun:           {Secrets: invocation.NoSecrets, Graded: true},
		invocation.Development:      {Secrets: invocation.Placeholders, Graded: true},
	} {
		want.ChildSecrets = want.Secrets
		v := invocation.Invocation{Reservation: invocation.Reservation{Request: invocation.Request{Purpose: purpose}}}
		for depth := range 2 {
			v.Request = v.ChildRequest(1, contracts.Component{})
			if got := v.Request.Rules(); got != want {
				t.Errorf("at depth %d under purpose %d: %+v, want %+v", depth+1, purpose, got, want)
			}
		}
	}
}
