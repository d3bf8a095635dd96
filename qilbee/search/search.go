// Package search ranks a scope's released tools. Each server keeps its own index,
// and brings it up to date before every answer, so none is ever stale.
package search

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/registry"
	"github.com/qilbee-tools/platform/qilbee/usage"
)

const (
	maxQueryBytes = 4096
	// An index that nobody has searched for this long is dropped, and built again when somebody does.
	idleLimit = time.Hour
)

// Service is safe for concurrent use.
type Service struct {
	gate access.Gate

	mu     sync.Mutex
	scopes map[contracts.Namespace]*shelf
	swept  time.Time
}

type shelf struct {
	// used belongs to the service's lock.
	used time.Time

	mu     sync.Mutex
	cursor string
	index  *index
}

// New returns a service with nothing indexed yet.
func New(gate access.Gate) *Service {
	return &Service{gate: gate, scopes: map[contracts.Namespace]*shelf{}}
}

// Search returns the tools that best match some words. With none, it lists them by name.
func (s *Service) Search(ctx context.Context, caller contracts.Principal, scope, words string, limit int) (contracts.Found, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.search", contracts.CanRead)
	if err := cmp.Or(err, contracts.CheckSize("the query", len(words), maxQueryBytes)); err != nil {
		return contracts.Found{}, err
	}
	found, err := s.rank(ctx, permit.In, words, limit)
	for i := 0; i < len(found.Hits) && err == nil; i++ {
		var activity contracts.Activity
		activity, err = usage.Ledger{Gate: s.gate}.Recent(ctx, permit.In, found.Hits[i].Tool)
		rate(&found.Hits[i], activity)
	}
	return found, err
}

func (s *Service) rank(ctx context.Context, in contracts.Namespace, words string, limit int) (contracts.Found, error) {
	kept := s.shelf(in)
	kept.mu.Lock()
	defer kept.mu.Unlock()
	for more := true; more; {
		var changed []registry.Listed
		var err error
		if changed, kept.cursor, more, err = (registry.Catalog{Store: s.gate.Store}).Listings(ctx, in, kept.cursor); err != nil {
			return contracts.Found{}, err
		}
		for _, listed := range changed {
			kept.index.put(listed)
		}
	}
	return contracts.Found{Hits: kept.index.best(words, limit), Released: len(kept.index.byName)}, nil
}

func (s *Service) shelf(in contracts.Namespace) *shelf {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Sub(s.swept) > time.Minute {
		s.swept = now
		maps.DeleteFunc(s.scopes, func(_ contracts.Namespace, kept *shelf) bool { return now.Sub(kept.used) > idleLimit })
	}
	if s.scopes[in] == nil {
		s.scopes[in] = &shelf{index: newIndex()}
	}
	s.scopes[in].used = now
	return s.scopes[in]
}

// rate counts only the current release, so that a repair is not blamed for what it mended.
func rate(hit *contracts.Hit, activity contracts.Activity) {
	var succeeded int64
	for _, hour := range activity.Hours {
		if hour.Release == hit.Release {
			succeeded, hit.RecentCalls = succeeded+hour.Succeeded, hit.RecentCalls+hour.Succeeded+hour.Failed
		}
	}
	if hit.RecentCalls > 0 {
		hit.SuccessRate = new(float64(succeeded) / float64(hit.RecentCalls))
	}
}
