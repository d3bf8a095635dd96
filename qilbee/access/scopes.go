package access

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// scopes lists each tenant's scopes that hold a tool, a case or a policy, since no scan crosses scopes.
const scopes storage.Table[scopeRecord] = "scope"

type scopeRecord struct {
	// Unlisted is set while only dry runs have used the scope. Erasure must find it, but users still lack it.
	Unlisted bool `json:"unlisted,omitzero"`
}

// NoteScope stages a scope's place in its tenant's list, unless it has one.
func NoteScope(ctx context.Context, store storage.Store, tx *storage.Tx, in contracts.Namespace) error {
	tenant := contracts.Namespace{Tenant: in.Tenant}
	if row, err := scopes.Get(ctx, store, tenant, in.Scope); err == nil && row.Value.Unlisted {
		row.Value.Unlisted = false
		row.Put(tx)
		return nil
	}
	return scopes.Keep(ctx, store, tx, tenant, in.Scope, scopeRecord{})
}

// NoteUnlistedScope is NoteScope for a dry run.
func NoteUnlistedScope(ctx context.Context, store storage.Store, tx *storage.Tx, in contracts.Namespace) error {
	return scopes.Keep(ctx, store, tx, contracts.Namespace{Tenant: in.Tenant}, in.Scope, scopeRecord{Unlisted: true})
}

// ScopeAfter returns a tenant's next scope by name, or "" after the last.
func ScopeAfter(ctx context.Context, store storage.Store, tenant, after string) (string, error) {
	rows, err := scopes.Salvage(ctx, store, storage.Query{Tenant: tenant, After: after, Limit: 1})
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0].Key.ID, nil
}

// Scopes lists the scopes that exist and that the caller's key reaches. It reads no other, so
// that neither a page's length nor its cursor tells of them.
func (d Directory) Scopes(
	ctx context.Context, caller contracts.Principal, page contracts.PageRequest,
) (listed contracts.Page[contracts.Scope], err error) {
	in := contracts.Namespace{Tenant: caller.Tenant}
	if caller.Reaches(contracts.AllScopes) {
		rows, err := scopes.PageOfRows(ctx, d.Gate.Store, storage.Query{Tenant: in.Tenant}, page)
		for _, row := range rows.Items {
			if !row.Value.Unlisted {
				listed.Items = append(listed.Items, contracts.Scope{Name: row.Key.ID})
			}
		}
		listed.Next = rows.Next
		return listed, err
	}
	for _, name := range contracts.Union(caller.Scopes) {
		if name <= page.Cursor {
			continue
		}
		if len(listed.Items) == page.Size() {
			listed.Next = listed.Items[len(listed.Items)-1].Name
			break
		}
		row, err := scopes.SalvageOne(ctx, d.Gate.Store, in, name)
		if err != nil {
			return listed, err
		}
		if row.Exists() && !row.Value.Unlisted {
			listed.Items = append(listed.Items, contracts.Scope{Name: name})
		}
	}
	return listed, nil
}
