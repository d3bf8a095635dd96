package notify

import (
	"net/http"
	"testing"
	"time"
)

func TestAnAnswerCanEndOrDelayTheRetries(t *testing.T) {
	for _, test := range []struct {
		answer  statusError
		outcome Outcome
		least   time.Duration
	}{
		{statusError{status: http.StatusGone}, GivenUp, 0},
		{statusError{status: http.StatusNotFound}, Retrying, 5 * time.Second},
		{statusError{http.StatusTooManyRequests, time.Minute}, Retrying, time.Minute},
		{statusError{http.StatusServiceUnavailable, 1000 * time.Hour}, Retrying, time.Hour},
	} {
		outcome, pause := afterAttempt(1, test.answer)
		if outcome != test.outcome || pause < test.least || pause > test.least*11/10 {
			t.Errorf("%+v: got %s, %v", test, outcome, pause)
		}
	}
}
