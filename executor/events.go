package executor

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// EventSource is an Executor that shows a call's logs and progress while it runs.
type EventSource interface {
	// Events answers once it has news for the query, the operation is not held, or the wait is over.
	// It never slows the operation, and nothing that it says is evidence.
	Events(ctx context.Context, query EventQuery) (Events, error)
}

// EventQuery says what the asker has seen of an operation.
type EventQuery struct {
	Ticket contracts.Ticket `json:"ticket"`
	// LogBytes is how much it has of the logs, and Updates is as in the last answer.
	LogBytes int  `json:"log_bytes,omitzero"`
	Updates  int  `json:"updates,omitzero"`
	Wait     Wait `json:"wait_ms"`
}

// Events are what an operation has done since a query's position.
type Events struct {
	// Logs continue those that the asker has. They are masked, and together they are a start of the result's logs.
	Logs string `json:"logs,omitzero"`
	// Updates grows when the tool reports progress. Progress is its last report, unless the asker has seen that.
	Updates  int                 `json:"updates,omitzero"`
	Progress *contracts.Progress `json:"progress,omitzero"`
	// Held is whether the executor holds the operation, which may still be waiting for its turn.
	Held bool `json:"held"`
}
