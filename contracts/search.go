package contracts

import (
	"encoding/json"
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
	Score       float64  `json:"score" doc:"It compares the hits of one search only."`
	RecentCalls int64    `json:"recent_calls" doc:"Of this release, that succeeded or failed in the last seven days."`
	SuccessRate *float64 `json:"success_rate" doc:"Of those; null when there are none."`

	InputSchema json.RawMessage   `json:"input_schema,omitzero" doc:"With schemas=true: in the form that models' APIs accept."`
	Renamed     map[string]string `json:"renamed,omitzero" doc:"From each top-level property that input_schema renames to the tool's own name for it."`
}

// MaxHits is the most tools that one search returns.
const MaxHits = 100

// SearchRequest asks for tools by words or by name. With neither, it lists them by name.
type SearchRequest struct {
	Words string
	// Limit is 10 unless set, and does not apply to Tools.
	Limit int
	// Tools asks for exactly these, in this order. One that cannot be called is refused as NotFound.
	Tools []string
	// Schemas gives each hit its InputSchema and Renamed.
	Schemas bool
}

// Ranking is how a search ordered its hits.
type Ranking string

// The rankings.
const (
	RankedByWords   Ranking = "words"
	RankedByMeaning Ranking = "meaning"
)

// SearchResult is the answer to a search.
type SearchResult struct {
	Hits     []Hit `json:"hits" doc:"Best first."`
	Released int   `json:"released" doc:"How many tools of the scope have a release that is not revoked."`

	RankedBy   Ranking `json:"ranked_by,omitzero" enum:"words,meaning" doc:"Absent if there was no query."`
	Fallback   string  `json:"fallback,omitzero" doc:"Why it ranked by words, although the server has an embedding model."`
	Unembedded int     `json:"unembedded,omitzero" doc:"In a search by meaning, how many tools could be found only by their words."`
}
