// Package memo keeps what is costly to work out again.
package memo

import "sync"

// Cache keeps up to 16 MiB of values, and makes room at random.
// The zero value is empty, and it is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]entry[V]
	total   int
}

type entry[V any] struct {
	value V
	bytes int
}

const cacheBytes = 16 << 20

// Get returns a value, if it is still kept.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	kept, found := c.entries[key]
	return kept.value, found
}

// Put keeps a value that takes about so many bytes.
func (c *Cache[K, V]) Put(key K, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]entry[V]{}
	}
	c.total += bytes - c.entries[key].bytes
	delete(c.entries, key)
	for other, evicted := range c.entries {
		if c.total <= cacheBytes {
			break
		}
		delete(c.entries, other)
		c.total -= evicted.bytes
	}
	c.entries[key] = entry[V]{value, bytes}
}

// Delete forgets a value.
func (c *Cache[K, V]) Delete(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total -= c.entries[key].bytes
	delete(c.entries, key)
}
