// Package subscription gives a host the settled calls, releases and decisions of every tenant.
//
// The feed has an order only within a scope, and has only calls. So this package keeps an index
// across scopes, whose entry is a run of one scope's feed, or a release or a decision. A subscriber's
// cursor is one position in that index, however many scopes there are, and costs nothing once it is unused.
package subscription

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// cursors are under their subscribers' names. The due time is the end of a lease, or of the pause after a failure.
const cursors storage.Table[cursor] = "subscription_cursor"

var everywhere contracts.Namespace

type cursor struct {
	// After is the rank of the last entry that was delivered.
	After string `json:"after,omitzero"`
	// Since is when the subscriber was registered. Releases and decisions are indexed even while there is none.
	Since time.Time `json:"since,omitzero"`
	// Failures counts the deliveries in a row that failed.
	Failures int `json:"failures,omitzero"`
}

// Subscriber is a host's own reader of events.
type Subscriber struct {
	// Name is what its cursor is stored under. A new name starts at the present.
	Name string
	// Handle is given one or more events, and returns nil once what follows from them is durable. After an error,
	// a panic, the timeout or a crash, it is given them again, so it must pass over the IDs that it has seen.
	Handle func(ctx context.Context, events []contracts.Event) error
	// Timeout bounds each call of Handle: 30 seconds unless set. One that ignores it may overlap the next.
	Timeout time.Duration
}

// Service is safe for concurrent use, and any number may share a store.
type Service struct {
	Store storage.Store
	Log   *slog.Logger
}

// Register gives each subscriber that is new a cursor. It then misses nothing that happens afterwards.
func (s Service) Register(ctx context.Context, subscribers []Subscriber) error {
	if err := check(subscribers); err != nil {
		return err
	}
	return storage.Transact(ctx, s.Store, func(tx *storage.Tx) error {
		newest, err := entries.Salvage(ctx, s.Store, storage.Query{Index: storage.ByRank, Reverse: true, Limit: 1})
		if err != nil {
			return err
		}
		start := cursor{Since: tx.Now}
		if len(newest) > 0 {
			start.After = newest[0].Rank
		}
		for _, subscriber := range subscribers {
			row, err := cursors.SalvageOne(ctx, s.Store, everywhere, subscriber.Name)
			if err != nil {
				return err
			}
			if !row.Exists() {
				row.Value = start
				row.Put(tx)
			}
		}
		return nil
	})
}

func check(subscribers []Subscriber) error {
	named := map[string]bool{}
	for _, subscriber := range subscribers {
		switch err := contracts.CheckName("subscriber", subscriber.Name); {
		case err != nil:
			return err
		case named[subscriber.Name]:
			return fmt.Errorf("two subscribers are named %s", subscriber.Name)
		case subscriber.Handle == nil || subscriber.Timeout < 0:
			return fmt.Errorf("subscriber %s needs a Handle, and a Timeout that is not negative", subscriber.Name)
		}
		named[subscriber.Name] = true
	}
	return nil
}
