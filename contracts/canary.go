package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

const (
	// MaxCanaryPercent leaves the release enough calls to be compared with.
	MaxCanaryPercent = 50
	// MaxCanaries is how many may run in one scope, since one change of its policy ends them all.
	MaxCanaries = 100
)

// Canary is an accepted revision that serves a share of a tool's new calls (R8).
type Canary struct {
	ID        string        `json:"id"`
	Artifact  digest.Digest `json:"artifact_digest"`
	Decision  string        `json:"decision"`
	Percent   int           `json:"percent"`
	StartedBy string        `json:"started_by"`
	StartedAt time.Time     `json:"started_at"`
}

// CanaryRequest starts a canary. It may not break callers, whatever AllowBreaking says.
type CanaryRequest struct {
	PublishRequest
	Percent int `json:"percent" doc:"Its share of new calls, from 1 to 50."`
}

// CanaryPromotion publishes a running canary's decision.
type CanaryPromotion struct {
	AcceptChanges bool `json:"accept_changes,omitzero" doc:"As in a publish."`
	Replay        int  `json:"replay,omitzero" doc:"As in a publish."`
}

// CanaryStatus is a canary, with how it has fared beside its release.
type CanaryStatus struct {
	Canary
	Tool     string      `json:"tool"`
	Release  int         `json:"release" doc:"The release that it stands in for."`
	Calls    CanaryCalls `json:"calls" doc:"Those that settled while it ran. They are counted a second or two later."`
	Evidence float64     `json:"evidence" doc:"That it fails more often than the release. It starts at 1, and 20 stops the canary."`
	Ended    *CanaryEnd  `json:"ended,omitzero"`

	Replay *Replay `json:"replay,omitzero" doc:"Only in the answer to the request that started it."`
}

// CanaryCalls are the calls that could have gone either way, by where they went.
type CanaryCalls struct {
	Canary  ArmCounts `json:"canary"`
	Release ArmCounts `json:"release"`
}

// ArmCounts count the calls that one revision served. Each is in exactly one count.
type ArmCounts struct {
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Refused   int64 `json:"refused" doc:"The tool's own validation refused the input."`
	Other     int64 `json:"other" doc:"Cancelled, abandoned, not started, or failed for the machine's reasons. These say nothing of the revision."`
}

// CanaryEnd says how a canary ended.
type CanaryEnd struct {
	Cause  CanaryCause `json:"cause" enum:"failing,stopped,promoted,released,rolled_back,revoked,moved,archived,policy_changed,case_added"`
	Reason string      `json:"reason"`
	By     string      `json:"by"`
	At     time.Time   `json:"at"`
}

// CanaryCause is what ended a canary.
type CanaryCause string

// The causes.
const (
	// CanaryFailing means that it stopped by itself, and CanaryStopped that it was told to, or could not be watched.
	CanaryFailing       CanaryCause = "failing"
	CanaryStopped       CanaryCause = "stopped"
	CanaryPromoted      CanaryCause = "promoted"
	CanaryReleased      CanaryCause = "released"
	CanaryRolledBack    CanaryCause = "rolled_back"
	CanaryRevoked       CanaryCause = "revoked"
	CanaryMoved         CanaryCause = "moved"
	CanaryArchived      CanaryCause = "archived"
	CanaryPolicyChanged CanaryCause = "policy_changed"
	CanaryCaseAdded     CanaryCause = "case_added"
)

// ToolCanaries are a tool's latest canaries.
type ToolCanaries struct {
	Running   *CanaryStatus `json:"running"`
	LastEnded *CanaryStatus `json:"last_ended"`
}
