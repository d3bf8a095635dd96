package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// The bounds on the time between a tool's reviews.
const (
	minReviewInterval = time.Second
	maxReviewInterval = 366 * 24 * time.Hour
)

// ReviewPolicy has a tool's current release run, again and again, on cases that it was not accepted on.
type ReviewPolicy struct {
	Suite          digest.Digest `json:"suite" doc:"A hidden suite of this scope."`
	EveryMS        int64         `json:"every_ms"`
	MaxFailureRate float64       `json:"max_failure_rate,omitzero" doc:"The largest share of the cases that a release may fail; 0 by default."`
}

func (p ReviewPolicy) check(holdout digest.Digest) error {
	switch {
	case p == ReviewPolicy{}:
	case p.Suite == "" || p.EveryMS < minReviewInterval.Milliseconds() || p.EveryMS > maxReviewInterval.Milliseconds():
		return InvalidRequest.Errorf("a review needs a suite, and an interval from 1 second to 366 days")
	case !(p.MaxFailureRate >= 0 && p.MaxFailureRate < 1):
		return InvalidRequest.Errorf("a review's failure rate must be from 0 to below 1")
	case p.Suite == holdout:
		return InvalidRequest.Errorf("a review needs fresh cases, so its suite cannot be the holdout")
	}
	return nil
}

// Review is one run of a release on its policy's review suite.
type Review struct {
	ID        string          `json:"id"`
	Tool      string          `json:"tool"`
	Release   int             `json:"release"`
	Artifact  digest.Digest   `json:"artifact_digest"`
	Policy    Policy          `json:"policy"`
	StartedAt time.Time       `json:"started_at"`
	Verdict   Verdict         `json:"verdict" enum:"accepted,rejected,incomplete"`
	Obstacle  string          `json:"obstacle,omitzero" doc:"Why no case was run."`
	Findings  *ReviewFindings `json:"findings,omitzero" doc:"Shown only to a key with audit."`
}

// ReviewFindings are all that a review knows of its hidden cases (R6).
type ReviewFindings struct {
	Tally   Tally        `json:"tally"`
	LeftOut int          `json:"left_out" doc:"Cases that are not fresh."`
	Misses  []ReviewCase `json:"misses" doc:"Up to 20 cases that did not pass, failures first."`
}

// ReviewCase is how a release did on one case of a review suite.
type ReviewCase struct {
	Number int `json:"number" doc:"The case's place in the suite, from 1."`
	CaseRun
}

// SignalRequest says that an artifact is unsafe: by default, the current one.
type SignalRequest struct {
	Reason     string `json:"reason"`
	Artifact   string `json:"artifact,omitzero" doc:"A digest, or its first 8 or more digits."`
	Invocation string `json:"invocation,omitzero" doc:"In place of an artifact, a call that ran it."`
}

// Signal is what a safety signal did when it first arrived.
type Signal struct {
	ID       string        `json:"id"`
	Tool     string        `json:"tool"`
	Artifact digest.Digest `json:"artifact_digest"`
	Repeated bool          `json:"repeated,omitzero" doc:"Whether the artifact had been revoked already, so that nothing changed."`
	Fallback *Release      `json:"fallback" doc:"The release that the signal appended; null if it appended none."`
	Stopped  bool          `json:"stopped,omitzero" doc:"Whether the tool was left with no release to call."`
	Breaks   []string      `json:"breaks,omitzero" doc:"The tools whose current release pins the artifact, at any depth. A repeat lists them as they are then."`
}
