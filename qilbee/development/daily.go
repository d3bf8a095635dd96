package development

import (
	"cmp"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// leastTokens is about what one model call reserves. A group gets one repair, which is not to be wasted on less.
const leastTokens = 50_000

// DailyUse is what automatic repairs have used of one budget.
type DailyUse struct {
	// Day is a midnight, by UTC.
	Day      time.Time `json:"day"`
	Attempts int       `json:"attempts"`
	Tokens   int64     `json:"tokens"`
}

// On is the use on the day of a time.
func (u DailyUse) On(now time.Time) DailyUse {
	if day := now.UTC().Truncate(24 * time.Hour); !day.Equal(u.Day) {
		return DailyUse{Day: day}
	}
	return u
}

// Add counts the attempts that a final development began on the day. One whose
// usage is unknown counts as its ceiling, or with none, as the development's whole budget.
func (u DailyUse) Add(d contracts.Development) DailyUse {
	for _, attempt := range d.Attempts {
		if !attempt.StartedAt.Before(u.Day) {
			u.Attempts++
			u.Tokens += *cmp.Or(attempt.Tokens, attempt.MaxTokens, &d.Budget.Tokens)
		}
	}
	return u
}

// Allow cuts a development's budget to what is left of the day's, and reports whether that is worth starting on.
func (u DailyUse) Allow(wanted contracts.Budget, daily contracts.RepairBudget) (contracts.Budget, bool) {
	wanted.Attempts = min(wanted.Attempts, daily.Attempts-u.Attempts)
	wanted.Tokens = min(wanted.Tokens, daily.Tokens-u.Tokens)
	return wanted, wanted.Attempts > 0 && wanted.Tokens >= min(leastTokens, daily.Tokens/2+1)
}
