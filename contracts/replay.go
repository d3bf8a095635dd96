package contracts

import (
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// MaxReplayInputs is how many distinct inputs one replay runs.
const MaxReplayInputs = 200

// ReplayOutcome is what a replay found (R7).
type ReplayOutcome string

// The outcomes.
const (
	ReplayRunning   ReplayOutcome = "running"
	ReplayUnchanged ReplayOutcome = "unchanged"
	ReplayChanged   ReplayOutcome = "changed"
	// ReplayIncomplete means that no answer changed, but the platform could not run the candidate on some input.
	ReplayIncomplete ReplayOutcome = "incomplete"
	// ReplaySkipped means that the tool cannot be replayed, or that its policy turns replay off.
	ReplaySkipped ReplayOutcome = "skipped"
)

// Replay compares a candidate with the current release, on the inputs of the tool's recent live calls.
type Replay struct {
	Number     int           `json:"number,omitzero" doc:"Counts the replays of one decision. Left out if nothing was run."`
	Outcome    ReplayOutcome `json:"outcome" enum:"running,unchanged,changed,incomplete,skipped"`
	Reason     string        `json:"reason,omitzero" doc:"Why it was skipped."`
	Release    int           `json:"release,omitzero" doc:"The release that the candidate is compared with."`
	Candidate  digest.Digest `json:"candidate"`
	AcceptedBy string        `json:"accepted_by,omitzero" doc:"Who accepted its changes."`
	StartedAt  time.Time     `json:"started_at,omitzero"`

	Findings *ReplayFindings `json:"findings,omitzero" doc:"Shown only to a key that may read any call."`
}

// ReplayFindings are what a replay knows of callers' data.
type ReplayFindings struct {
	ReplayCounts
	Changes []AnswerChange `json:"changes" doc:"The few smallest."`
	Failed  []AnswerChange `json:"failed" doc:"The candidate's answers to some inputs on which the release fails. They never hold it up."`
}

// ReplayCounts count the distinct inputs that a replay chose. Each is in exactly one count.
type ReplayCounts struct {
	Same    int `json:"same"`
	Changed int `json:"changed"`
	Noisy   int `json:"noisy" doc:"The answers to these differ from run to run."`
	Covered int `json:"covered" doc:"A visible case has these, and judges them."`
	Failing int `json:"failing" doc:"The release does not answer these."`
	Skipped int `json:"skipped" doc:"The time ran out before these, or they were erased."`
	Unknown int `json:"unknown" doc:"The platform could not run the candidate on these."`
}

// Replayed is how many inputs were compared.
func (c ReplayCounts) Replayed() int { return c.Same + c.Changed + c.Noisy + c.Failing }

// AnswerChange is one input, with the release's answer and the candidate's.
type AnswerChange struct {
	Call string `json:"call" doc:"ID of the live call that had the input."`
	// Erased is whether the rest is gone, with that call's input.
	Erased bool            `json:"erased,omitzero"`
	Input  json.RawMessage `json:"input,omitzero"`
	Old    Answer          `json:"old,omitzero"`
	New    Answer          `json:"new,omitzero"`
	// Large is whether the input and the outputs are left out for their size. The calls have them.
	Large bool `json:"large,omitzero"`
}

// ReplayTooSlow is the code beside a new answer that took far more processor time than the old one.
const ReplayTooSlow FailureCode = "too_slow"

// Answer is what one run of a replay gave.
type Answer struct {
	Call   string          `json:"call,omitzero" doc:"Left out if the revision's schema or limits refused the input."`
	Output json.RawMessage `json:"output,omitzero"`
	Error  *Failure        `json:"error,omitzero"`
}

// Outcome is what the counts come to. An unknown never helps a candidate.
func (c ReplayCounts) Outcome() ReplayOutcome {
	switch {
	case c.Changed > 0:
		return ReplayChanged
	case c.Unknown > 0:
		return ReplayIncomplete
	}
	return ReplayUnchanged
}
