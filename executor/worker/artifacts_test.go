package worker

import (
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

func TestAFullCacheBreaksNoLease(t *testing.T) {
	var cache artifactCache
	source, start := strings.Repeat("x", artifactCacheBytes/2), time.Now()
	add := func(tool string, after time.Duration) (kept bool) {
		sum := digest.Bytes([]byte(tool))
		cache.add(contracts.Manifest{Tool: tool, Source: source}, sum, start.Add(after))
		_, kept = cache.lease(sum, start.Add(after))
		return kept
	}
	for _, step := range []struct {
		tool  string
		after time.Duration
		kept  bool
	}{
		{"first", 0, true},
		{"second", executor.ArtifactLease, false},
		{"first", executor.ArtifactLease, true},
		{"second", 2 * executor.ArtifactLease, false},
		{"second", 2*executor.ArtifactLease + 1, true},
		{"first", 2*executor.ArtifactLease + 1, false},
	} {
		if kept := add(step.tool, step.after); kept != step.kept {
			t.Errorf("after %v, %s is kept: %v", step.after, step.tool, kept)
		}
	}
}
