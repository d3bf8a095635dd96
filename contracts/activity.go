package contracts

import (
	"encoding/json"
	"time"
)

// CallSummary is a settled call, without its payloads.
type CallSummary struct {
	ID          string      `json:"id"`
	Tool        string      `json:"tool"`
	Release     *int        `json:"release" doc:"Null for a call of a draft, or one that serves an evaluation or a development."`
	State       State       `json:"state" enum:"succeeded,failed,cancelled,not_started,abandoned"`
	Code        FailureCode `json:"code,omitzero"`
	Caller      string      `json:"caller"`
	Parent      string      `json:"parent,omitzero"`
	Evaluation  string      `json:"evaluation,omitzero"`
	Development string      `json:"development,omitzero"`
	Draft       bool        `json:"draft,omitzero" doc:"Whether it is a call of a draft, or below one."`
	Replay      bool        `json:"replay,omitzero" doc:"Whether it is a call of a replay, or below one."`
	Canary      string      `json:"canary,omitzero" doc:"ID of the canary that served it in place of its release."`
	WallMS      *int64      `json:"wall_ms"`
	SettledAt   time.Time   `json:"settled_at"`
}

// OfRelease reports whether the call served a real caller. That leaves out a candidate's children too.
func (c CallSummary) OfRelease() bool { return c.Release != nil && c.Evaluation == "" && !c.Draft }

// CallFilter narrows a list of calls. What it leaves empty matches all.
type CallFilter struct {
	Tool, Caller string
	State        State
	// Released leaves out the calls of drafts, evaluations, developments and replays.
	Released bool
	// A call matches if it settled at or after Since, and before Until.
	Since, Until time.Time
}

// CallInput is what a call was given.
type CallInput struct {
	ID     string          `json:"id"`
	Tool   string          `json:"tool"`
	Input  json.RawMessage `json:"input"`
	Hidden bool            `json:"hidden,omitzero" doc:"Whether it is a hidden case's."`
}

// Activity is how the calls of a tool's releases have gone in the last seven days.
type Activity struct {
	Hours []ActivityHour `json:"hours" doc:"Oldest first. An hour with no call is left out."`
}

// ActivityHour counts the calls of one release that settled in one hour.
type ActivityHour struct {
	Start     time.Time `json:"start"`
	Release   int       `json:"release"`
	Succeeded int64     `json:"succeeded"`
	Failed    int64     `json:"failed"`
	Other     int64     `json:"other" doc:"Cancelled, not started, abandoned, or failed as invalid_input."`
}
