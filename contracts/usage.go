package contracts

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
