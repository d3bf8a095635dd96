// Package search ranks a scope's released tools. Each server keeps its own index,
// and brings it up to date before every answer, so none is ever stale.
package search

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/internal/vector"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/storage"
)

const maxQueryBytes = 4096

// Service is safe for concurrent use.
type Service struct {
	gate access.Gate
	// model is nil if there is none.
	model *model

	mu     sync.Mutex
	scopes map[contracts.Namespace]*scopeIndex
	swept  time.Time
}

// New returns a service with nothing indexed yet. With a nil embedder, it ranks by words.
func New(gate access.Gate, embedder Embedder) *Service {
	s := &Service{gate: gate, scopes: map[contracts.Namespace]*scopeIndex{}}
	if embedder != nil {
		s.model = &model{Embedder: embedder, log: gate.Log}
	}
	return s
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
	found, candidates, err := s.rank(ctx, permit.In, request)
	for i := 0; i < len(candidates) && len(found.Hits) < request.Limit && err == nil; i++ {
		var runnable bool
		runnable, err = s.complete(ctx, permit.In, &candidates[i], request.Schemas)
		if runnable {
			found.Hits = append(found.Hits, candidates[i].Hit)
		}
		if storage.IsDamage(err) { // which is that tool's alone
			err = nil
		}
	}
	return found, err
}

func (s *Service) rank(
	ctx context.Context, in contracts.Namespace, request contracts.SearchRequest,
) (found contracts.SearchResult, best []candidate, err error) {
	var meaning vector.Vector
	if request.Words != "" {
		found.RankedBy = contracts.RankedByWords
		if s.model != nil {
			meaning, found.Fallback = s.model.embedQuery(ctx, request.Words)
		}
	}
	err = s.withIndex(ctx, in, meaning.Exists(), func(x *index) {
		if meaning.Exists() {
			if found.Fallback = x.whyNotByMeaning(meaning); found.Fallback != "" {
				meaning = vector.Vector{}
			} else {
				found.RankedBy, found.Unembedded = contracts.RankedByMeaning, x.unembedded()
			}
		}
		// Some more than were asked for, in case some can no longer run.
		best, found.Released = x.best(request.Words, meaning, 2*request.Limit+10), len(x.byName)
	})
	return found, best, err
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
	err = s.withIndex(ctx, in, false, func(x *index) {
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
