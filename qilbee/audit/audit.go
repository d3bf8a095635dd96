// Package audit is each tenant's append-only log of acts and refusals.
package audit

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const entries storage.Table[contracts.AuditEntry] = "audit"

// Append stages an entry, to be committed with the change that it records (S3).
func Append(tx *storage.Tx, tenant string, entry contracts.AuditEntry) {
	entry.At = tx.Now
	entries.New(contracts.Namespace{Tenant: tenant}, storage.Rank(tx.Now), entry).Put(tx)
}

// Page lists a tenant's entries, newest first.
func Page(
	ctx context.Context, store storage.Store, tenant string, request contracts.PageRequest,
) (contracts.Page[contracts.AuditEntry], error) {
	return entries.Page(ctx, store, storage.Query{Tenant: tenant, Reverse: true}, request)
}
