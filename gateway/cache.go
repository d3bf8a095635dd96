package gateway

import "sync"

// cache keeps values up to a total weight, and makes room at random. The zero value is empty.
type cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]weighed[V]
	total   int
}

type weighed[V any] struct {
	value V
	bytes int
}

const cacheBytes = 16 << 20

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry, found := c.entries[key]
	return entry.value, found
}

func (c *cache[K, V]) put(key K, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]weighed[V]{}
	}
	c.total += bytes - c.entries[key].bytes
	delete(c.entries, key)
	for other, entry := range c.entries {
		if c.total <= cacheBytes {
			break
		}
		delete(c.entries, other)
		c.total -= entry.bytes
	}
	c.entries[key] = weighed[V]{value, bytes}
}
