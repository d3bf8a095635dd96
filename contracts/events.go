package contracts

// The names of a call's server-sent events. The data of each is a CallEvent with the one matching member.
const (
	// EventLogs has as its ID the number of bytes of logs so far, from which a reader can resume.
	EventLogs     = "logs"
	EventProgress = "progress"
	// EventEnd is the last. A stream that ends without it was cut.
	EventEnd = "end"
)

// CallEvent is one piece of news of a call. Unlike its receipt, it is not evidence.
type CallEvent struct {
	Logs     string    `json:"logs,omitzero" doc:"The next part of the call's logs."`
	Progress *Progress `json:"progress,omitzero" doc:"Replaces the last. A slow reader misses some."`
	State    State     `json:"state,omitzero" doc:"The call's final state."`
}

// MaxProgressBytes bounds a Progress's message.
const MaxProgressBytes = 1 << 10

// Progress is how far a running tool says that it has got.
type Progress struct {
	Done    float64 `json:"done"`
	Total   float64 `json:"total,omitzero" doc:"Left out if the tool does not know it."`
	Message string  `json:"message,omitzero"`
}
