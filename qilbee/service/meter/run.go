package meter

import (
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// consumer is the name that the feed must know Count by.
	consumer = "meter"

	interval     = time.Second
	wakesPerTurn = 200
)

// Run has the feed call Count for the scopes that have more than calls to count: older
// records, notes, or a month to close. It works until ctx ends, and any number may run at once.
func (s Service) Run(ctx context.Context) {
	for started := false; ctx.Err() == nil; wait.Sleep(ctx, interval) {
		if !started {
			started = s.succeeded(ctx, s.start(ctx))
		}
		s.succeeded(ctx, s.wake(ctx))
	}
}

func (s Service) succeeded(ctx context.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		s.Gate.Log.WarnContext(ctx, "find usage to count", "error", err)
	}
	return err == nil
}

// start gives every scope an account, once in a database's life.
func (s Service) start(ctx context.Context) error {
	store := s.Gate.Store
	return storage.Transact(ctx, store, func(tx *storage.Tx) error {
		start, err := starts.SalvageOne(ctx, store, everywhere, "")
		if err != nil || start.Exists() {
			return err
		}
		tenants, err := tenantNames(ctx, store)
		if err != nil {
			return err
		}
		for _, tenant := range tenants {
			if err := s.startTenant(ctx, tenant); err != nil {
				return err
			}
		}
		start.Value = tx.Now
		start.Put(tx)
		return nil
	})
}

// tenantNames goes by keys, so that a damaged tenant is counted too.
// A host's tenant has no record, and only a walk through the scopes finds it.
func tenantNames(ctx context.Context, store storage.Store) (names []string, _ error) {
	walker, walks := storage.AsWalker(store)
	if !walks {
		tenants, err := scanAll(ctx, store, storage.Table[contracts.Tenant]("tenant"), "", "")
		for _, tenant := range tenants {
			names = append(names, tenant.Key.ID)
		}
		return names, err
	}
	const scopes = "scope"
	for after := (storage.Key{Kind: scopes}); ; {
		page, err := walker.Walk(ctx, after)
		page = slices.DeleteFunc(page, func(r storage.Record) bool { return r.Kind != scopes })
		if err != nil || len(page) == 0 {
			return slices.Compact(names), err
		}
		for _, scope := range page {
			names, after = append(names, scope.Tenant), scope.Key
		}
	}
}

func (s Service) startTenant(ctx context.Context, tenant string) (err error) {
	store := s.Gate.Store
	for in := (contracts.Namespace{Tenant: tenant}); err == nil; {
		in.Scope, err = access.ScopeAfter(ctx, store, tenant, in.Scope)
		if in.Scope == "" {
			break
		}
		err = storage.Transact(ctx, store, func(tx *storage.Tx) error {
			row, err := s.openAccount(ctx, tx.Now, in)
			if !row.Exists() {
				row.Due = tx.Now
				row.Put(tx)
			}
			return err
		})
	}
	return err
}

func (s Service) wake(ctx context.Context) error {
	store := s.Gate.Store
	now, err := storage.Now(ctx, store)
	if err != nil {
		return err
	}
	// Damaged ones too, which Count replaces.
	due := storage.Query{Index: storage.ByDue, DueBy: now, Limit: wakesPerTurn}
	dueNotes, err := notes.Salvage(ctx, store, due)
	if err != nil {
		return err
	}
	dueAccounts, err := accounts.Salvage(ctx, store, due)
	if err != nil {
		return err
	}
	scopes := map[contracts.Namespace]bool{}
	for _, row := range dueNotes {
		scopes[contracts.Namespace{Tenant: row.Key.Tenant, Scope: row.Key.Scope}] = true
	}
	for _, row := range dueAccounts {
		scopes[namespaceOf(row.Key.ID)] = true
	}
	for in := range scopes {
		if err := feed.Wake(ctx, store, in, consumer); err != nil {
			return err
		}
	}
	return nil
}
