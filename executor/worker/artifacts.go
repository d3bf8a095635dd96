package worker

import (
	"reflect"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

// artifactCacheBytes bounds the artifacts that a worker keeps in memory.
const artifactCacheBytes = 32 << 20

// artifactCache keeps artifacts that have matched their digests. A digest covers the tenant
// and the scope, so no two tenants share an entry. The zero value is empty.
type artifactCache struct {
	mu      sync.Mutex
	entries map[digest.Digest]*cachedArtifact
	bytes   int
}

type cachedArtifact struct {
	manifest contracts.Manifest
	// expires is when its lease ends. It then stays until its room is needed.
	expires time.Time
}

// LeaseArtifact implements executor.ArtifactCache.
func (w *Worker) LeaseArtifact(sum digest.Digest) (contracts.Manifest, bool) {
	return w.artifacts.lease(sum, time.Now())
}

func (c *artifactCache) lease(sum digest.Digest, now time.Time) (contracts.Manifest, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, found := c.entries[sum]
	if !found {
		return contracts.Manifest{}, false
	}
	entry.expires = now.Add(executor.ArtifactLease)
	return entry.manifest, true
}

// verify reports whether an artifact has a digest. One from the cache shares its texts, which are not read again.
func (c *artifactCache) verify(artifact contracts.Manifest, sum digest.Digest, now time.Time) bool {
	if known, found := c.lease(sum, now); found && reflect.DeepEqual(known, artifact) {
		return true
	}
	if !hasDigest(artifact, sum) {
		return false
	}
	c.add(artifact, sum, now)
	return true
}

// add does nothing if there is no room without breaking a lease.
func (c *artifactCache) add(artifact contracts.Manifest, sum digest.Digest, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[sum] != nil {
		return
	}
	size := artifact.Footprint()
	for other, entry := range c.entries {
		if c.bytes+size <= artifactCacheBytes {
			break
		}
		if now.After(entry.expires) {
			delete(c.entries, other)
			c.bytes -= entry.manifest.Footprint()
		}
	}
	if c.bytes+size > artifactCacheBytes {
		return
	}
	if c.entries == nil {
		c.entries = map[digest.Digest]*cachedArtifact{}
	}
	c.entries[sum] = &cachedArtifact{artifact, now.Add(executor.ArtifactLease)}
	c.bytes += size
}
