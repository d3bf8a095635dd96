package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Release is a numbered entry in a tool's history. The newest is current.
type Release struct {
	Tool       string        `json:"tool"`
	Number     int           `json:"number"`
	Artifact   digest.Digest `json:"artifact_digest"`
	Decision   string        `json:"decision"`
	Restores   int           `json:"restores,omitzero" doc:"For a rollback or a fallback, the release that first published the artifact under this decision, or what it was moved from."`
	MovedFrom  int           `json:"moved_from,omitzero" doc:"If a move made the artifact, the release that published its source."`
	Fallback   Fallback      `json:"fallback,omitzero"`
	ReleasedBy string        `json:"released_by"`
	ReleasedAt time.Time     `json:"released_at"`

	Replay *Replay `json:"replay,omitzero" doc:"Only in the answer to the publish that made it, if it replaced a release."`
}

// Fallback is why a release was made with nobody publishing or rolling back.
type Fallback struct {
	From   digest.Digest   `json:"from" doc:"The artifact that was revoked."`
	To     int             `json:"to" doc:"The newest release whose artifact was not."`
	Cause  RevocationCause `json:"cause" enum:"signal,review"`
	Reason string          `json:"reason"`
}

// RevocationCause is what revoked an artifact, if no publisher did.
type RevocationCause string

// The causes.
const (
	CauseSignal RevocationCause = "signal"
	CauseReview RevocationCause = "review"
)

// Revocation withdraws an artifact for good.
type Revocation struct {
	Artifact  digest.Digest   `json:"artifact_digest"`
	Cause     RevocationCause `json:"cause,omitzero" enum:"signal,review"`
	Reason    string          `json:"reason"`
	RevokedBy string          `json:"revoked_by"`
	RevokedAt time.Time       `json:"revoked_at"`
}

// Tool is the one record that every change to a tool guards (R3).
type Tool struct {
	Name        string        `json:"name"`
	Release     *Release      `json:"release" doc:"The current release; null before the first."`
	Latest      digest.Digest `json:"latest,omitzero" doc:"The artifact pushed last."`
	Policy      Policy        `json:"policy"`
	Granted     Permissions   `json:"granted,omitzero"`
	Suite       digest.Digest `json:"suite,omitzero" doc:"The cases that every candidate must pass."`
	HiddenSuite digest.Digest `json:"hidden_suite,omitzero"`
	Published   int           `json:"published,omitzero" doc:"The latest release that is neither a rollback nor a move."`
	Renewals    int           `json:"renewals,omitzero" doc:"Of its error budget."`
	Cases       int           `json:"cases"`
	CasesAdded  int           `json:"cases_added,omitzero" doc:"How often a case was added to them outside a release."`
	Canary      *Canary       `json:"canary,omitzero" doc:"Set while one is running."`
	Revoked     []Revocation  `json:"revoked"`
	Restated    []Restatement `json:"restated,omitzero" doc:"The artifacts that were pushed again with other options."`
	Draft       bool          `json:"draft,omitzero" doc:"Whether it has only ever been tried."`
	Archived    *Archival     `json:"archived,omitzero" doc:"Set while it is archived."`
}

// Archival says who archived a tool, and when.
type Archival struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// ToolState decides which list a tool is in.
type ToolState string

// The states.
const (
	ActiveTool   ToolState = "active"
	DraftTool    ToolState = "draft"
	ArchivedTool ToolState = "archived"
)

// State says which list the tool is in.
func (t Tool) State() ToolState {
	switch {
	case t.Archived != nil:
		return ArchivedTool
	case t.Draft:
		return DraftTool
	}
	return ActiveTool
}

// ArchiveResult is a tool after it was archived, or after that was undone.
type ArchiveResult struct {
	Tool
	Breaks   []string `json:"breaks,omitzero" doc:"The tools that pin it, and were released while it was being archived."`
	Outdated bool     `json:"outdated,omitzero" doc:"After an undo, whether its release has yet to be moved off a retired profile."`
}

// Revocation returns why an artifact was revoked, or nil if it was not.
func (t Tool) Revocation(artifact digest.Digest) *Revocation {
	for i := range t.Revoked {
		if t.Revoked[i].Artifact == artifact {
			return &t.Revoked[i]
		}
	}
	return nil
}

// PublishRequest releases the candidate of an accepted decision.
type PublishRequest struct {
	Decision      string `json:"decision"`
	AllowBreaking bool   `json:"allow_breaking,omitzero" doc:"Publish even if the schemas change so as to break callers."`
	AllowUndo     bool   `json:"allow_undo,omitzero" doc:"Publish even a development's candidate that was not made from the current revision."`
	AcceptChanges bool   `json:"accept_changes,omitzero" doc:"Accept the changed answers of the decision's first replay, or of one that this subject was refused for."`
	Replay        int    `json:"replay,omitzero" doc:"With accept_changes: accept the replay of this number, and no other."`
}

// RollbackRequest returns to an earlier release.
type RollbackRequest struct {
	To              int `json:"to,omitzero" doc:"By default, the release that the current revision replaced."`
	ExpectedRelease int `json:"expected_release,omitzero" doc:"Refuse unless this release is current."`
}

// RevokeRequest withdraws an artifact.
type RevokeRequest struct {
	Artifact string `json:"artifact" doc:"A digest, or its first 8 or more digits."`
	Reason   string `json:"reason"`
}

// RevokeResult is a tool after a revocation.
type RevokeResult struct {
	Tool
	Breaks []string `json:"breaks,omitzero" doc:"The tools whose current release pins the artifact, at any depth."`
}
