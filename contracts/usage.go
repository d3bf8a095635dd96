package contracts

import "time"

// UsageTotal sums the settled calls of one caller to one tool.
type UsageTotal struct {
	Tool   string `json:"tool"`
	Caller string `json:"caller"`
	Hidden bool   `json:"hidden,omitzero" doc:"Whether these are calls on hidden cases, which only an auditor sees."`
	Calls  int64  `json:"calls"`
	WallMS int64  `json:"wall_ms"`
	CPUMS  int64  `json:"cpu_ms"`
	// Unmeasured counts the calls whose usage is not known in full (I8).
	Unmeasured int64 `json:"unmeasured"`
	LowerBound bool  `json:"lower_bound" doc:"Whether the true times may be higher, because some call is unmeasured."`
}

// MonthLayout is how a month is written, for package time.
const MonthLayout = "2006-01"

// UsageAmounts are what adds up over a period.
type UsageAmounts struct {
	Calls      int64 `json:"calls"`
	Succeeded  int64 `json:"succeeded"`
	Failed     int64 `json:"failed"`
	Cancelled  int64 `json:"cancelled"`
	NotStarted int64 `json:"not_started"`
	Abandoned  int64 `json:"abandoned"`
	CPUMS      int64 `json:"cpu_ms"`
	Tokens     int64 `json:"tokens" doc:"The model tokens of developments' attempts."`

	UnmeasuredCalls    int64 `json:"unmeasured_calls" doc:"Calls whose usage is not known in full."`
	UnmeasuredAttempts int64 `json:"unmeasured_attempts" doc:"Attempts whose tokens are not known."`
}

// Plus is the sum of two.
func (a UsageAmounts) Plus(b UsageAmounts) UsageAmounts {
	return UsageAmounts{
		a.Calls + b.Calls, a.Succeeded + b.Succeeded, a.Failed + b.Failed, a.Cancelled + b.Cancelled,
		a.NotStarted + b.NotStarted, a.Abandoned + b.Abandoned, a.CPUMS + b.CPUMS, a.Tokens + b.Tokens,
		a.UnmeasuredCalls + b.UnmeasuredCalls, a.UnmeasuredAttempts + b.UnmeasuredAttempts,
	}
}

// UsageLine is a month's usage in one scope, or a total of such lines.
type UsageLine struct {
	Scope  string `json:"scope,omitzero"`
	Hidden bool   `json:"hidden,omitzero" doc:"Whether it is of hidden cases, which only an auditor and the operator see."`
	UsageAmounts
	StoredBytes *int64 `json:"stored_bytes" doc:"Now, or when the month was closed. Null if it was not measured then."`

	CPULowerBound    bool `json:"cpu_lower_bound" doc:"Whether the true processor time may be higher."`
	TokensLowerBound bool `json:"tokens_lower_bound" doc:"Whether the true tokens may be more."`
	Damaged          bool `json:"damaged,omitzero" doc:"Whether a damaged record has made every figure a lower bound."`
}

// MonthStatus says whether a month's usage may still change.
type MonthStatus string

// The statuses of a month.
const (
	// MonthIncomplete lacks older records, which are still being counted.
	MonthIncomplete MonthStatus = "incomplete"
	MonthOpen       MonthStatus = "open"
	// MonthClosed changes only with a revision.
	MonthClosed MonthStatus = "closed"
)

// UsageRevision is a change to a month that had been closed.
type UsageRevision struct {
	At     time.Time    `json:"at"`
	Scope  string       `json:"scope"`
	Hidden bool         `json:"hidden,omitzero"`
	Adds   UsageAmounts `json:"adds"`
}

// MonthlyUsage is what a tenant used in a month, in the scopes that the reader's key reaches.
type MonthlyUsage struct {
	Tenant    string          `json:"tenant"`
	Month     string          `json:"month" doc:"In UTC, such as 2027-01."`
	Status    MonthStatus     `json:"status" enum:"incomplete,open,closed"`
	ClosedAt  time.Time       `json:"closed_at,omitzero"`
	Revision  int             `json:"revision" doc:"How many times the month has changed since it was closed."`
	Revisions []UsageRevision `json:"revisions,omitzero" doc:"Oldest first. Past 100 in a scope, the oldest are merged."`
	Scopes    []UsageLine     `json:"scopes"`
	FileBytes *int64          `json:"file_bytes" doc:"The tenant's files, which are in the total and in no scope. Null unless the key reaches all scopes."`
	Total     UsageLine       `json:"total"`
}
