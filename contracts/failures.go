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
	// FailurePlatform is the fault of an executor's machine.
	FailurePlatform FailureKind = "platform"
)

// FailureGroup is the live calls of one revision that failed in one way. It stores no payload.
type FailureGroup struct {
	ID        string        `json:"id"`
	Tool      string        `json:"tool"`
	Release   int           `json:"release"`
	Artifact  digest.Digest `json:"artifact_digest"`
	Kind      FailureKind   `json:"kind" enum:"bug,raised,caller,platform"`
	Code      FailureCode   `json:"code"`
	Exception string        `json:"exception,omitzero"`
	Place     string        `json:"place,omitzero" doc:"The innermost file, line and function of the tool's own."`
	Count     int64         `json:"count"`
	FirstAt   time.Time     `json:"first_at"`
	LastAt    time.Time     `json:"last_at"`
	Samples   []string      `json:"samples" doc:"IDs of some of its calls, each with another input."`
}
