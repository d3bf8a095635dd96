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
}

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
}
