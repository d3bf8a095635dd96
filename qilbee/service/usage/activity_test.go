package usage

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestACallersMistakeDoesNotCountAgainstTheTool(t *testing.T) {
	var activity contracts.Activity
	for _, code := range []contracts.FailureCode{contracts.FailException, contracts.FailInvalidInput} {
		activity = count(activity, contracts.CallSummary{Release: new(1), State: contracts.StateFailed, Code: code})
	}
	if got := activity.Hours[0]; got.Failed != 1 || got.Other != 1 {
		t.Errorf("counted %+v", got)
	}
}
