package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Replacement retires one profile in favour of another. Both are names.
type Replacement struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// MoveRequest retires profiles, and then moves every tool that rests on a retired one.
type MoveRequest struct {
	Profiles []Replacement `json:"profiles,omitzero" doc:"With none, it only tries again what earlier moves left behind."`
}

// Move is one pass over the released tools of every tenant.
type Move struct {
	ID string `json:"id"`
	MoveRequest
	RequestedBy string    `json:"requested_by"`
	StartedAt   time.Time `json:"started_at"`
	FinishedAt  time.Time `json:"finished_at,omitzero" doc:"Left out while it runs."`
	Moved       int       `json:"moved"`
	LeftBehind  int       `json:"left_behind"`
}

// MoveOutcome is what became of one tool in a move.
type MoveOutcome struct {
	Namespace
	Tool     string `json:"tool"`
	Moved    bool   `json:"moved"`
	Release  int    `json:"release" doc:"The one that was current afterwards."`
	Decision string `json:"decision,omitzero" doc:"The one that moved it, or that kept it or a child back."`
	Code     Code   `json:"code,omitzero" doc:"Why it was left behind."`
	Reason   string `json:"reason,omitzero" doc:"Only for a key of the tool's own tenant, with read."`
}

// MoveBasis is what an evaluation under move.v1 rests on. Its baseline is not run.
type MoveBasis struct {
	Decision  string        `json:"decision" doc:"The one that accepted the baseline. Its cases are run, and its trials are the baseline's."`
	Scorer    digest.Digest `json:"scorer,omitzero" doc:"The scorer of those trials."`
	HeldCases bool          `json:"held_cases,omitzero" doc:"None of that decision's cases remained, so those that the tool held were run, on which the baseline has no grades."`
	Policy    Policy        `json:"policy" doc:"The tool's own, which must still be in force for the move to be released."`
}
