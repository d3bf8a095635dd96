package contracts

import "github.com/qilbee-tools/platform/contracts/digest"

// BreakageCause is why a tool's release cannot serve calls.
type BreakageCause string

// The causes.
const (
	BrokenRevoked      BreakageCause = "revoked"
	BrokenChildRevoked BreakageCause = "child_revoked"
	// BrokenLeftBehind means that a move could not take it off a retired profile.
	BrokenLeftBehind BreakageCause = "left_behind"
)

// BrokenTool is a tool whose current release needs a person to replace it.
type BrokenTool struct {
	Tool     string        `json:"tool"`
	Release  int           `json:"release"`
	Cause    BreakageCause `json:"cause" enum:"revoked,child_revoked,left_behind"`
	Child    string        `json:"child,omitzero" doc:"The tool of the revoked artifact that it pins, at any depth."`
	Artifact digest.Digest `json:"artifact_digest" doc:"The artifact that was revoked or left behind."`
	Reason   string        `json:"reason" doc:"The revocation's, or the move's."`
}
