package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Listing is a tool that can be called, as a search shows it.
type Listing struct {
	Tool        string          `json:"tool"`
	Description string          `json:"description" doc:"Its first 2,000 characters."`
	Parameters  []string        `json:"parameters"`
	Network     bool            `json:"network" doc:"Whether it, or a child of it, may reach a host."`
	Release     int             `json:"release"`
	Artifact    digest.Digest   `json:"artifact_digest"`
	Evidence    ReleaseEvidence `json:"evidence"`
}

// ReleaseEvidence is the evidence on which a tool was released.
type ReleaseEvidence struct {
	Decision   string    `json:"decision"`
	Rule       string    `json:"rule"`
	Cases      int       `json:"cases_passed" doc:"The visible ones."`
	ReleasedAt time.Time `json:"released_at"`
}

// Hit is a tool that a search found.
type Hit struct {
	Listing
	Score       float64  `json:"score" doc:"BM25. It compares the hits of one search only."`
	RecentCalls int64    `json:"recent_calls" doc:"Of this release, that succeeded or failed in the last seven days."`
	SuccessRate *float64 `json:"success_rate" doc:"Of those; null when there are none."`
}

// SearchResult is the answer to a search.
type SearchResult struct {
	Hits     []Hit `json:"hits" doc:"Best first."`
	Released int   `json:"released" doc:"How many tools of the scope have a release that is not revoked."`
}
