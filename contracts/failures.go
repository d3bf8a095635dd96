package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// FailureKind says whose fault a group of failures is.
type FailureKind string

// The kinds.
const (
	// FailureBug is the tool's own fault.
	FailureBug FailureKind = "bug"
	// FailureRaised is an exception that the tool's own code raised on purpose.
	FailureRaised FailureKind = "raised"
	// FailureCaller is a caller's mistake.
	FailureCaller FailureKind = "caller"
	// FailureChild is the failure of a tool that this one called, and whose own groups say why.
	FailureChild FailureKind = "child"
	// FailurePlatform is the fault of an executor's machine.
	FailurePlatform FailureKind = "platform"
	// FailureUnknown is an exception whose records were erased or damaged before it was grouped.
	FailureUnknown FailureKind = "unknown"
)

// FailureGroup is the live calls of one revision that failed in one way. It stores no payload.
type FailureGroup struct {
	ID        string        `json:"id"`
	Tool      string        `json:"tool"`
	Release   int           `json:"release"`
	Canary    string        `json:"canary,omitzero" doc:"ID of the canary that served its calls in place of the release."`
	Artifact  digest.Digest `json:"artifact_digest"`
	Kind      FailureKind   `json:"kind" enum:"bug,raised,caller,child,platform,unknown"`
	Code      FailureCode   `json:"code"`
	Exception string        `json:"exception,omitzero" doc:"Its class, or the nearest base that is well known or that the source names."`
	Place     string        `json:"place,omitzero" doc:"The innermost file, line and function of the tool's own."`
	Overflow  bool          `json:"overflow,omitzero" doc:"Whether it has all the failures of its kind and code that came after the limit on groups."`
	Count     int64         `json:"count"`
	FirstAt   time.Time     `json:"first_at"`
	LastAt    time.Time     `json:"last_at"`
	Samples   []string      `json:"samples" doc:"IDs of its latest calls, newest first, each with another input."`
	Message   string        `json:"message,omitzero" doc:"The first sample's. It is read from that call, and erased with it."`
}

// ReleaseFailures are the groups of one release, and of the canaries that stood in for it.
type ReleaseFailures struct {
	Release int            `json:"release" doc:"0 if the tool has no release."`
	Groups  []FailureGroup `json:"groups" doc:"Bugs first, and the most frequent first."`
}
