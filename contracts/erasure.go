package contracts

import "time"

// ErasedText stands in for a note, a message or an objective that could have quoted an erased payload.
const ErasedText = "(erased)"

// ErasureRequest names one call, or the whole tenant.
type ErasureRequest struct {
	Scope      string `json:"scope,omitzero" doc:"Of the call."`
	Invocation string `json:"invocation,omitzero" doc:"The call to erase, with every call above and below it."`
	Everything bool   `json:"everything,omitzero" doc:"In place of a call, all of the tenant's calls and cases."`
}

// Erasure is the removal of calls' inputs and results, and of the copies that were made of them (S3).
type Erasure struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	ErasureRequest
	RequestedBy string    `json:"requested_by"`
	StartedAt   time.Time `json:"started_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	WaitingFor  string    `json:"waiting_for,omitzero" doc:"Work that may still make a copy."`

	Calls     int      `json:"calls" doc:"How many it has erased, those on hidden cases aside."`
	Tools     []string `json:"tools" doc:"Each scope/tool that lost a visible case."`
	Open      []string `json:"open" doc:"Up to 20 of the calls, as scope/ID, that it left because they are not final."`
	Unreached []string `json:"unreached" doc:"Executors that did not confirm dropping their copies."`
	Retired   []string `json:"retired" doc:"Executors that were not asked, since they are retired."`
	Damaged   bool     `json:"damaged,omitzero" doc:"Whether it passed over a damaged record, which may hold a copy."`
}

// Ended reports whether the erasure has done all that it could.
func (e Erasure) Ended() bool { return !e.EndedAt.IsZero() }

// Complete reports whether it has ended, and left nothing that another erasure could reach.
func (e Erasure) Complete() bool { return e.Ended() && !e.Damaged && len(e.Open)+len(e.Unreached) == 0 }

// The bounds on retention. The least is well above the time that a commit can take.
const (
	minRetention = time.Minute
	maxRetention = 100 * 366 * 24 * time.Hour
)

// Retention is how long a tenant's calls keep their inputs and results.
type Retention struct {
	KeepMS    int64 `json:"keep_ms" doc:"From when a call settles. 0 keeps them for good."`
	CeilingMS int64 `json:"ceiling_ms,omitzero" doc:"The period that the operator set, which the tenant cannot exceed. Ignored in a request."`
}

// Allows reports whether a period is within the operator's ceiling, if there is one.
func (r Retention) Allows(keepMS int64) bool {
	return r.CeilingMS == 0 || (keepMS != 0 && keepMS <= r.CeilingMS)
}

// Check refuses a period that is out of bounds.
func (r Retention) Check() error {
	if r.KeepMS != 0 && (r.KeepMS < minRetention.Milliseconds() || r.KeepMS > maxRetention.Milliseconds()) {
		return InvalidRequest.Errorf("retention is from 1 minute to 100 years, or off")
	}
	return nil
}
