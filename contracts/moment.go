package contracts

import (
	"strconv"
	"strings"
	"time"
)

// ParseMoment reads an end of a CallFilter's range: an age such as 90m or 7d, a time
// in RFC 3339, or a date or time in the zone of now. Empty text gives the zero time.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, InvalidRequest.Errorf(
		"%.80q is neither an age, such as 1h or 7d, nor a time, such as 2027-01-15 or 2027-01-15T09:00:00Z", text,
	)
}
