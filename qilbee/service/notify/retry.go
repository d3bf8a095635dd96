package notify

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"time"
)

// Outcome is how an attempt to deliver ended.
type Outcome string

// The outcomes.
const (
	Delivered Outcome = "delivered"
	Retrying  Outcome = "retrying"
	GivenUp   Outcome = "given_up"
)

// pauses follow each failed attempt but the last. They add up to about a day.
var pauses = []time.Duration{
	5 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 4 * time.Hour, 7 * time.Hour, 10 * time.Hour,
}

const (
	maxRetryAfter = time.Hour
	// maxAge is past the last retry. It keeps a webhook that was removed and put back from getting its old queue.
	maxAge = 48 * time.Hour
)

// afterAttempt says what follows from the result of a delivery's nth attempt.
func afterAttempt(n int, result error) (outcome Outcome, pause time.Duration) {
	answer, _ := errors.AsType[statusError](result)
	switch {
	case result == nil:
		return Delivered, 0
	case n > len(pauses) || answer.status == http.StatusGone:
		return GivenUp, 0
	}
	pause = max(pauses[max(n, 1)-1], min(answer.retryAfter, maxRetryAfter))
	return Retrying, pause + rand.N(pause/10)
}
