package contracts

import "time"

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
