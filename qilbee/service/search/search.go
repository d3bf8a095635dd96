// Package search ranks a scope's released tools. Each server keeps its own index,
// and brings it up to date before every answer, so none is ever stale.
package search

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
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
func New(gate access.Gate, _ Embedder) *Service {
	return &Service{gate: gate, scopes: map[contracts.Namespace]*scopeIndex{}}
}

// Search returns the tools that best match some words, or those that are named. With neither, it lists them by name.
func (s *Service) Search(
	ctx context.Context, caller contracts.Principal, scope string, request contracts.SearchRequest,
) (found contracts.SearchResult, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.search", contracts.CanRead)
	if err != nil {
		return found, err
	}
	if err := contracts.CheckSize("the query", len(request.Words), maxQueryBytes); err != nil {
		return found, err
	}
	request.Words = strings.TrimSpace(request.Words)
	if len(request.Tools) > 0 {
		return s.named(ctx, permit.In, request)
	}
	if request.Words != "" {
		found.RankedBy = contracts.RankedByWords
	}
	var candidates []candidate
	err = s.withIndex(ctx, permit.In, func(x *index) {
		// Some more than were asked for, in case some can no longer run.
		candidates, found.Released = x.best(request.Words, 2*request.Limit+10), len(x.byName)
	})
	for i := 0; i < len(candidates) && len(found.Hits) < request.Limit && err == nil; i++ {
		var runnable bool
		if runnable, err = s.complete(ctx, permit.In, &candidates[i], request.Schemas); runnable {
			found.Hits = append(found.Hits, candidates[i].Hit)
		}
		if storage.IsDamage(err) { // which is that tool's alone
			err = nil
		}
	}
	return found, err
}

// named returns each of the tools once, in the order asked.
func (s *Service) named(
	ctx context.Context, in contracts.Namespace, request contracts.SearchRequest,
) (found contracts.SearchResult, err error) {
	switch {
	case request.Words != "":
		return found, contracts.InvalidRequest.Errorf("give words to search for, or tools' names, and not both")
	case len(request.Tools) > contracts.MaxHits:
		const tooMany = "%d tools are named, and the limit is %d"
		return found, contracts.LimitExceeded.Errorf(tooMany, len(request.Tools), contracts.MaxHits)
	}
	listed := map[string]candidate{}
	err = s.withIndex(ctx, in, func(x *index) {
		found.Released = len(x.byName)
		for _, name := range request.Tools {
			if d := x.byName[name]; d != nil {
				listed[name] = d.candidate()
			}
		}
	})
	if err != nil {
		return found, err
	}
	for i, name := range request.Tools {
		if slices.Contains(request.Tools[:i], name) {
			continue
		}
		c, runnable := listed[name]
		if !runnable {
			return found, contracts.NotFound.Errorf("there is no released tool %.100q", name)
		}
		runnable, err = s.complete(ctx, in, &c, request.Schemas)
		if !runnable {
			const lost = "%q cannot be called: it has lost a grant, or pins a tool that cannot be called"
			return found, cmp.Or(err, contracts.NotFound.Errorf(lost, name))
		}
		if err != nil && !storage.IsDamage(err) {
			return found, err
		}
		found.Hits = append(found.Hits, c.Hit)
	}
	return found, nil
}

// complete adds a candidate's success rate, and its schema if asked, unless it has lost a child or a grant.
// If only the rate cannot be read, it returns both true and the error.
func (s *Service) complete(
	ctx context.Context, in contracts.Namespace, c *candidate, withSchema bool,
) (runnable bool, err error) {
	catalog := registry.Catalog{Store: s.gate.Store}
	if c.dependent {
		if runnable, err := (pins.Tree{Catalog: catalog, In: in}).Runnable(ctx, c.Tool, c.Artifact); !runnable {
			return false, err
		}
	}
	if withSchema {
		code, err := catalog.Artifact(ctx, in, c.Tool, string(c.Artifact))
		if err != nil {
			return false, err
		}
		c.InputSchema, c.Renamed = schema.Portable(code.InputSchema)
	}
	activity, err := usage.Service{Gate: s.gate}.Recent(ctx, in, c.Tool)
	rate(&c.Hit, activity)
	return true, err
}

// withIndex brings a scope's index up to date, and lends it to use.
func (s *Service) withIndex(ctx context.Context, in contracts.Namespace, use func(*index)) error {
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
			return err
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
			use(kept.index)
			return nil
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
