package contracts

import (
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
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
