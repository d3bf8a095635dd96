package access

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// scopes lists each tenant's scopes that can hold a call or a case, since no scan crosses scopes.
const scopes storage.Table[struct{}] = "scope"

// NoteScope stages a scope's place in its tenant's list, unless it has one.
func NoteScope(ctx context.Context, store storage.Store, tx *storage.Tx, in contracts.Namespace) error {
	return scopes.Keep(ctx, store, tx, contracts.Namespace{Tenant: in.Tenant}, in.Scope, struct{}{})
}

// ScopeAfter returns a tenant's next scope by name, or "" after the last.
func ScopeAfter(ctx context.Context, store storage.Store, tenant, after string) (string, error) {
	rows, err := scopes.Salvage(ctx, store, storage.Query{Tenant: tenant, After: after, Limit: 1})
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0].Key.ID, nil
}
