package search

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// An index that nobody has searched for this long is dropped, and built again when somebody does.
const idleLimit = time.Hour

type scopeIndex struct {
	// used belongs to the service's lock.
	used time.Time

	mu                             sync.Mutex
	listingCursor, embeddingCursor string
	index                          *index
}

// withIndex brings a scope's index up to date, with its vectors if asked, and lends it to use.
func (s *Service) withIndex(ctx context.Context, in contracts.Namespace, vectors bool, use func(*index)) (err error) {
	kept := s.indexOf(in)
	kept.mu.Lock()
	defer kept.mu.Unlock()
	err = follow(ctx, s.gate.Store, listings, byRank(in, "", kept.listingCursor), func(row storage.Salvaged[listing]) {
		kept.listingCursor = row.Rank
		if row.Damage != nil {
			kept.index.remove(row.Key.ID)
		} else {
			kept.index.put(row.Value)
		}
	})
	if err == nil && vectors && kept.index.unembedded() > 0 {
		query := byRank(in, s.model.key()+"/", kept.embeddingCursor)
		err = follow(ctx, s.gate.Store, embeddings, query, func(row storage.Salvaged[embedding]) {
			kept.embeddingCursor = row.Rank
			kept.index.putVector(row.Value)
		})
	}
	if err == nil {
		use(kept.index)
	}
	return err
}

// follow visits every row that a query by rank selects, whatever its limit.
func follow[T any](
	ctx context.Context, store storage.Store, table storage.Table[T], query storage.Query,
	visit func(storage.Salvaged[T]),
) error {
	for query.Limit = 1000; ; {
		rows, err := table.Salvage(ctx, store, query)
		for _, row := range rows {
			visit(row)
			query.After = row.Rank
		}
		if len(rows) < query.Limit {
			return err
		}
	}
}

func byRank(in contracts.Namespace, prefix, after string) storage.Query {
	return storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, After: after}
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
