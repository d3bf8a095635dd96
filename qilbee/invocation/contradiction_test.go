package invocation_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

func TestAContradictionSettlesNothingAndDamagesNoStoredCall(t *testing.T) {
	v := reserve(false)
	invented := contracts.Result{Error: &contracts.Failure{Code: "gremlins"}}
	report, err := contracts.Attest(pinned, v.Ticket(), contracts.OutcomeFailed, contracts.Usage{}, invented)
	if err != nil {
		t.Fatal(err)
	}
	step, err := invocation.Apply(v, invocation.Reported{Report: report}, start)
	if next := step.Next; err != nil || next.State != contracts.StateUnknown || step.Result != nil ||
		!strings.Contains(next.Reason, "gremlins") {
		t.Errorf("the call is %s because %q: %v", next.State, next.Reason, err)
	}

	v.State, v.Reason, v.Evidence, v.SettledAt = contracts.StateFailed, "", &report.Evidence, start
	if errCall, errReport := v.Verify(), report.Verify(v.PublicKey, v.Ticket()); errCall != nil || errReport != nil {
		t.Errorf("as an earlier version stored it, it gives %v and %v", errCall, errReport)
	}
}
