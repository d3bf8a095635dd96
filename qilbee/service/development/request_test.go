package development_test

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestARepeatMayLeaveOutItsBudget(t *testing.T) {
	c := qilbeetest.Start(t, qilbeetest.Options{Runner: new(unluckyRunner)}).Client
	develop := func(objective string, budget contracts.Budget) (contracts.Development, error) {
		cases := []contracts.Case{{Input: []byte(`{}`), Expected: []byte(`1`)}}
		return c.Develop(
			t.Context(), "d",
			contracts.DevelopmentRequest{Tool: "f", Objective: objective, Cases: cases, Budget: budget},
		)
	}
	first := contracts.Budget{Attempts: 3, Tokens: 200_000, TimeMS: 600_000}
	for _, budget := range []contracts.Budget{first, {Attempts: 3}, {}} {
		if d, err := develop("return 1", budget); err != nil || d.Budget != first {
			t.Errorf("%+v gave the budget %+v: %v", budget, d.Budget, err)
		}
	}
	for objective, budget := range map[string]contracts.Budget{"return 1": {Attempts: 4}, "return 2": {}} {
		if _, err := develop(objective, budget); !errors.Is(err, contracts.IdempotencyConflict) {
			t.Errorf("%q with %+v gave %v", objective, budget, err)
		}
	}
}
