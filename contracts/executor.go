package contracts

import (
	"slices"
	"time"
)

// ExecutorRequest registers an executor.
type ExecutorRequest struct {
	URL        string `json:"url"`
	Credential string `json:"credential" doc:"Kept with the platform's secrets, and never returned."`
	PublicKey  string `json:"public_key" doc:"The signing key to pin."`
}

// ExecutorState is what an operator wants of an executor.
type ExecutorState string

// The states of an executor.
const (
	ExecutorActive ExecutorState = "active"
	// ExecutorDraining gets no new work, and is still asked about what it has.
	ExecutorDraining ExecutorState = "draining"
	// ExecutorRetired is never contacted or believed again.
	ExecutorRetired ExecutorState = "retired"
)

// ExecutorStateRequest drains, resumes or retires an executor.
type ExecutorStateRequest struct {
	State ExecutorState `json:"state" enum:"active,draining,retired"`
	Force bool          `json:"force,omitzero" doc:"Retire it even if that leaves calls unknown."`
}

// Executor is a registered executor.
type Executor struct {
	Name          string        `json:"name"`
	URL           string        `json:"url"`
	PublicKey     string        `json:"public_key"`
	Runtime       Runtime       `json:"runtime"`
	OtherRuntimes []Runtime     `json:"other_runtimes,omitempty"`
	State         ExecutorState `json:"state" enum:"active,draining,retired"`
	StateSince    time.Time     `json:"state_since"`
	RegisteredAt  time.Time     `json:"registered_at"`

	Pod         string    `json:"pod,omitzero" doc:"The pod from which it joined. Left out if an operator registered it."`
	RetentionMS int64     `json:"retention_ms,omitzero" doc:"How long its journal remembers a call, if it joined."`
	LeftAt      time.Time `json:"left_at,omitzero" doc:"When it stopped, or its pod got another journal. It gets no calls until it joins again."`
	Collected   bool      `json:"collected,omitzero" doc:"Whether it left with no call running, and every result stored."`
}

// HasLeft reports whether an executor that joined has stopped since.
func (e Executor) HasLeft() bool { return !e.LeftAt.IsZero() }

// KeepUntil is until when a restore may need the journal of an executor that has left.
func (e Executor) KeepUntil() time.Time {
	return e.LeftAt.Add(time.Duration(e.RetentionMS) * time.Millisecond)
}

// Expired reports whether an executor left with every result stored, and its journal's retention has passed since.
func (e Executor) Expired(now time.Time) bool { return e.Collected && now.After(e.KeepUntil()) }

// Runtimes are all that the executor was registered with.
func (e Executor) Runtimes() []Runtime { return append([]Runtime{e.Runtime}, e.OtherRuntimes...) }

// Offers reports whether the executor was registered with a runtime.
func (e Executor) Offers(runtime Runtime) bool {
	return e.Runtime == runtime || slices.Contains(e.OtherRuntimes, runtime)
}

// ExecutorStatus is an executor as one server last found it.
type ExecutorStatus struct {
	Executor
	Healthy    bool      `json:"healthy"`
	Fault      string    `json:"fault,omitzero"`
	FaultSince time.Time `json:"fault_since,omitzero" doc:"Since when this server has found it not healthy."`
	Held       *int      `json:"held" doc:"Calls that it is running or has queued; null if it is not healthy."`
	OpenCalls  *int      `json:"open_calls,omitzero" doc:"In a list, for one that has left: its calls that are not final. Left out while the platform has 10,000 or more."`
}
