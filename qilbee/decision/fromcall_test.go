package decision

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestTheCaseOfAFailedCall(t *testing.T) {
	failed := func(code contracts.FailureCode, network bool) Sample {
		result := contracts.Result{
			Error: &contracts.Failure{Code: code, Exception: []string{"ValueError", "Exception"}},
		}
		call := contracts.Receipt{State: contracts.StateFailed, Result: result}
		return Sample{Call: call, Input: []byte(`{"n": 1}`), Network: network}
	}
	var none contracts.AddCaseRequest

	refused := failed(contracts.FailInvalidInput, false)
	if c, err := refused.Case(none, nil); c.Raises != "ValueError" || refused.Fails(c) {
		t.Errorf("a caller's mistake gave %+v, %v", c, err)
	}
	starved := failed(contracts.FailStarved, false)
	if c, err := starved.Case(none, nil); !c.Succeeds || starved.Fails(c) {
		t.Errorf("a starved call gave %+v, %v", c, err)
	}
	online := failed(contracts.FailException, true)
	if _, err := online.Case(none, nil); !errors.Is(err, contracts.InvalidCases) {
		t.Errorf("a case with no http gave %v", err)
	}
	recorded := contracts.Conditions{HTTP: []contracts.Exchange{}}
	held := []contracts.Case{{Input: online.Input, Conditions: recorded, Succeeds: true}}
	if c, err := online.Case(contracts.AddCaseRequest{Expected: []byte("2")}, held); c.HTTP == nil || online.Fails(c) {
		t.Errorf("beside a case with http, it gave %+v, %v", c, err)
	}
}
