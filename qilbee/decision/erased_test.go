package decision_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

// An erased output reads as null, which is an answer that a case may expect.
func TestAnErasedReceiptIsNeverGraded(t *testing.T) {
	artifact, c := digest.Bytes([]byte("code")), contracts.Case{Input: []byte(`{}`), Expected: []byte(`null`)}
	receipt := func(id string, erased bool, children ...string) contracts.Receipt {
		evidence := contracts.Evidence{Ticket: contracts.Ticket{Artifact: artifact, Input: digest.Bytes(c.Input)}}
		return contracts.Receipt{
			ID: id, State: contracts.StateSucceeded, Result: contracts.Result{Output: []byte(`null`)},
			PayloadErased: erased, Children: children, Evidence: &contracts.SignedEvidence{Evidence: evidence},
		}
	}
	for erased, want := range map[string]contracts.Grade{"": contracts.GradePassed, "parent": contracts.GradeUnknown, "child": contracts.GradeUnknown} {
		below := map[string]contracts.Receipt{"child": receipt("child", erased == "child")}
		if got := decision.Grade(
			c, artifact, receipt("parent", erased == "parent", "child"), below,
		); got.Grade != want {
			t.Errorf("with %q erased, the grade is %+v", erased, got)
		}
	}
}
