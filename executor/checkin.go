package executor

import (
	"context"
	"time"
)

// How long a stopping executor waits for a server that has not checked in again. Only an executor that
// joined is collected, and another takes its calls meanwhile, so it can afford the longer wait.
const (
	PlacingLease    = 10 * time.Second
	CollectingLease = 30 * time.Second
)

// Drainer is an Executor that, before it stops, waits for the servers that use it.
type Drainer interface {
	// CheckIn replaces what a server said last. A server calls it with each probe.
	CheckIn(ctx context.Context, checkIn CheckIn) (StopProgress, error)
}

// CheckIn is what one server still needs of an executor.
type CheckIn struct {
	// Server is an ID that the server's process chose.
	Server string `json:"server"`
	// Placing is set until the server has seen that the executor is stopping, and its calls there have ended.
	Placing bool `json:"placing,omitzero"`
	// Collecting is set for an executor that joined, until the database says that it left with no result.
	Collecting bool `json:"collecting,omitzero"`
	// Collected is set once the database says so. The executor then waits for no other server, which may be dead.
	Collected bool `json:"collected,omitzero"`
}

// StopProgress is how far an executor is with stopping. It is zero while the executor takes new calls.
type StopProgress struct {
	// Stopping means that no new call should be placed on it. Those that were placed still run.
	Stopping bool `json:"stopping,omitzero"`
	// Empty means that it will start no more calls, runs none, and keeps no result.
	Empty bool `json:"empty,omitzero"`
}
