// Package search ranks a scope's released tools. Each server keeps its own index,
// and brings it up to date before every answer, so none is ever stale.
package search

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/storage"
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
	scopes map[contracts.Namespace]*scopeIndex
	swept  time.Time
}

type scopeIndex struct {
	// used belongs to the service's lock.
	used time.Time

	mu     sync.Mutex
	cursor string
	index  *index
}

// New returns a service with nothing indexed yet.
func New(gate access.Gate) *Service {
	return &Service{gate: gate, scopes: map[contracts.Namespace]*scopeIndex{}}
}

// Search returns the tools that best match some words. With none, it lists them by name.
func (s *Service) Search(
	ctx context.Context, caller contracts.Principal, scope, words string, limit int,
) (contracts.SearchResult, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.search", contracts.CanRead)
	if err != nil {
		return contracts.SearchResult{}, err
	}
	if err := contracts.CheckSize("the query", len(words), maxQueryBytes); err != nil {
		return contracts.SearchResult{}, err
	}
	// Some more than were asked for, in case some can no longer run.
	candidates, released, err := s.rank(ctx, permit.In, words, 2*limit+10)
	found := contracts.SearchResult{Released: released}
	for i := 0; i < len(candidates) && len(found.Hits) < limit && err == nil; i++ {
		found.Hits, err = s.admit(ctx, permit.In, found.Hits, candidates[i])
		if storage.IsDamage(err) { // which is that tool's alone
			err = nil
		}
	}
	return found, err
}

// admit adds a candidate, with its success rate, unless it has lost a child or a grant.
func (s *Service) admit(
	ctx context.Context, in contracts.Namespace, hits []contracts.Hit, c candidate,
) ([]contracts.Hit, error) {
	if c.dependent {
		tree := pins.Tree{Catalog: registry.Catalog{Store: s.gate.Store}, In: in}
		if runnable, err := tree.Runnable(ctx, c.Tool, c.Artifact); !runnable {
			return hits, err
		}
	}
	activity, err := usage.Service{Gate: s.gate}.Recent(ctx, in, c.Tool)
	rate(&c.Hit, activity)
	return append(hits, c.Hit), err
}

func (s *Service) rank(
	ctx context.Context, in contracts.Namespace, words string, limit int,
) (best []candidate, released int, err error) {
	const perPage = 1000
	kept := s.indexOf(in)
	kept.mu.Lock()
	defer kept.mu.Unlock()
	for {
		query := storage.Query{
			Index:  storage.ByRank,
			Tenant: in.Tenant,
			Scope:  in.Scope,
			After:  kept.cursor,
			Limit:  perPage,
		}
		changed, err := listings.Salvage(ctx, s.gate.Store, query)
		if err != nil {
			return nil, 0, err
		}
		for _, row := range changed {
			if row.Damage != nil {
				kept.index.remove(row.Key.ID)
			} else {
				kept.index.put(row.Value)
			}
			kept.cursor = row.Rank
		}
		if len(changed) < perPage {
			return kept.index.best(words, limit), len(kept.index.byName), nil
		}
	}
}

func (s *Service) indexOf(in contracts.Namespace) *scopeIndex {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.Sub(s.swept) > time.Minute {
		s.swept = now
		idle := func(_ contracts.Namespace, kept *scopeIndex) bool { return now.Sub(kept.used) > idleLimit }
		maps.DeleteFunc(s.scopes, idle)
	}
	if s.scopes[in] == nil {
		s.scopes[in] = &scopeIndex{index: newIndex()}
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
