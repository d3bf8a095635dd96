package contracts

import (
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// The limits of a composition.
const (
	MaxDepth = 8
	// MaxChildren bounds the calls below one call, at all depths together, and the tools that one artifact pins.
	MaxChildren = 256
)

// Component is a child that a composite pinned when it was pushed.
type Component struct {
	Tool       string        `json:"tool"`
	Release    int           `json:"release"`
	Artifact   digest.Digest `json:"artifact"`
	Privileged bool          `json:"privileged,omitzero" doc:"Whether its tree has hosts or secrets, so that calling it takes a grant."`
}

// Tree sums up an artifact together with all that it pins, at any depth.
type Tree struct {
	Depth   int  `json:"depth,omitzero" doc:"0 for an artifact with no components."`
	Network bool `json:"network,omitzero" doc:"Whether a call can have effects outside its sandboxes."`
	Secrets bool `json:"secrets,omitzero"`
}

// ChildRequest is a running composite asking for a call of one of its components.
type ChildRequest struct {
	Number int             `json:"number" doc:"From 1, in the order of asking."`
	Tool   string          `json:"tool"`
	Input  json.RawMessage `json:"input"`
}

// ChildAnswer is what a composite is told of a call that it asked for.
type ChildAnswer struct {
	ID     string          `json:"id,omitzero" doc:"Left out if the call was refused, and so has no receipt."`
	State  State           `json:"state" enum:"pending_or_unknown,succeeded,failed,cancelled,not_started,abandoned"`
	Output json.RawMessage `json:"output,omitzero"`
	Files  []File          `json:"files,omitzero" doc:"Those of its result."`
	Error  *Failure        `json:"error,omitzero"`
}

// RefusedChild answers a request for a call that never ran and never will.
func RefusedChild(code Code, message string) ChildAnswer {
	return ChildAnswer{State: StateNotStarted, Error: &Failure{Code: FailureCode(code), Message: message}}
}

// ChildRefusal is a composite's request for a call that the server refused, and that so has no receipt.
type ChildRefusal struct {
	Number int     `json:"number" doc:"Its place among the call's requests, from 1."`
	Tool   string  `json:"tool,omitzero" doc:"Left out if the composite did not declare it, and from older records."`
	Error  Failure `json:"error"`
}

// TreeUsage sums a call and all the calls below it. A parent's time leaves out its waiting.
type TreeUsage struct {
	Calls      int64 `json:"calls"`
	WallMS     int64 `json:"wall_ms"`
	CPUMS      int64 `json:"cpu_ms"`
	LowerBound bool  `json:"lower_bound" doc:"Whether the true times may be higher, because some call is unmeasured."`
}
