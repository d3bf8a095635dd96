package contracts

import (
	"errors"
	"strings"
	"time"
)

// SuspendedMessage starts the message of the Forbidden that each request of a suspended tenant gets.
const SuspendedMessage = "the operator has suspended the tenant "

// IsSuspended reports whether err is that refusal, which holds only until the tenant is resumed.
func IsSuspended(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == Forbidden && strings.HasPrefix(refusal.Message, SuspendedMessage)
}

// TenantDeletion is the progress of a tenant's deletion.
type TenantDeletion struct {
	Tenant      string    `json:"tenant"`
	RequestedBy string    `json:"requested_by"`
	StartedAt   time.Time `json:"started_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	WaitingFor  string    `json:"waiting_for,omitzero"`
	Unreached   []string  `json:"unreached,omitzero" doc:"Executors that may still hold its results or files. They are asked again every hour."`
}

// Ended reports whether all is erased but what the Unreached executors hold.
func (d TenantDeletion) Ended() bool { return !d.EndedAt.IsZero() }
