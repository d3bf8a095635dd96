package development_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/development"
)

func TestADaysBudgetCountsTheAttemptsBegunOnIt(t *testing.T) {
	noon := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	d := contracts.Development{Attempts: []contracts.DevelopmentAttempt{
		{StartedAt: noon.Add(-13 * time.Hour), Tokens: new(int64(7))},
		{StartedAt: noon, Tokens: new(int64(100_000)), MaxTokens: new(int64(200_000))},
		{StartedAt: noon, MaxTokens: new(int64(50_000))},
	}}
	used, usual := development.DailyUse{}.On(noon).Add(d), contracts.DefaultBudget()
	left, enough := used.Allow(usual, contracts.RepairBudget{Attempts: 3, Tokens: 250_000})
	if !enough || left.Attempts != 1 || left.Tokens != 100_000 {
		t.Errorf("%+v leaves %+v, which is enough: %t", used, left, enough)
	}
	for _, spent := range []contracts.RepairBudget{{Attempts: 2, Tokens: 900_000}, {Attempts: 9, Tokens: 160_000}} {
		if _, enough := used.Allow(usual, spent); enough {
			t.Errorf("%+v leaves enough of %+v", used, spent)
		}
		if _, enough := used.On(noon.Add(12*time.Hour)).Allow(usual, spent); !enough {
			t.Errorf("the next day has not enough of %+v", spent)
		}
	}
}
