package contracts

import "time"

// DecisionState is what became of an accepted decision.
type DecisionState string

// The states.
const (
	// DecisionWaiting means that it awaits a person, who may publish it, start it as a canary, or decline it.
	DecisionWaiting DecisionState = "waiting"
	// DecisionPublished means that it became a release, which may since have been replaced.
	DecisionPublished DecisionState = "published"
	// DecisionInCanary means that it is running as a canary.
	DecisionInCanary DecisionState = "canary"
	// DecisionCanaryEnded means that its canary ended with no promotion. It can still be published.
	DecisionCanaryEnded DecisionState = "canary_ended"
	// DecisionSuperseded means that its proposer has had another revision accepted since. It can still be published.
	DecisionSuperseded DecisionState = "superseded"
	// DecisionDeclined means that a publisher refused it for good.
	DecisionDeclined DecisionState = "declined"
	// DecisionOutdated means that it is stale: the tool's release, policy or cases have changed.
	DecisionOutdated DecisionState = "stale"
	// DecisionRevoked means that its candidate was revoked, or before it was published, an artifact that it pins.
	DecisionRevoked DecisionState = "revoked"
	// DecisionArchived means that its tool is archived, or one that it pins.
	DecisionArchived DecisionState = "archived"
)

// Publishable reports whether a decision in this state may yet be published, started as a canary, or declined.
func (s DecisionState) Publishable() bool {
	return s == DecisionWaiting || s == DecisionSuperseded || s == DecisionCanaryEnded
}

// Disposition says what became of an accepted decision, at the time that it is read.
type Disposition struct {
	State        DecisionState `json:"state" enum:"waiting,published,canary,canary_ended,superseded,declined,stale,revoked,archived"`
	Release      int           `json:"release,omitzero" doc:"The release that it became, even if that was then revoked."`
	SupersededBy string        `json:"superseded_by,omitzero" doc:"The decision on its proposer's later revision."`
	By           string        `json:"by,omitzero" doc:"Who brought it to this state, where someone did."`
	At           time.Time     `json:"at,omitzero"`
	Reason       string        `json:"reason,omitzero" doc:"Why it was declined or revoked, is stale, or its canary ended."`
}

// Declined reports whether a publisher had refused the candidate when the evaluation was read.
func (e Evaluation) Declined() bool {
	return e.Disposition != nil && e.Disposition.State == DecisionDeclined
}

// DeclineRequest refuses an accepted decision for good.
type DeclineRequest struct {
	Reason string `json:"reason" doc:"For the proposer, who reads it with the evaluation."`
}
