// Package filequota keeps the total size of each tenant's files, and compares it with the tenant's quota.
package filequota

import (
	"context"
	"math/rand/v2"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/storage"
)

// totals add up to the size of a tenant's files. It has several, so that files which arrive together seldom conflict.
const totals storage.Table[int64] = "file_total"

const totalsPerTenant = 16

// RecordKind is this package's, for integrity.Check.
func RecordKind() integrity.Kind { return integrity.Of(totals, nil) }

// Add stages a change to a tenant's total.
func Add(ctx context.Context, store storage.Store, tx *storage.Tx, tenant string, bytes int64) error {
	id := strconv.Itoa(rand.IntN(totalsPerTenant)) //nolint:gosec // it only spreads the writes
	row, err := totals.SalvageOne(ctx, store, contracts.Namespace{Tenant: tenant}, id)
	row.Value += bytes
	row.Put(tx)
	return err
}

// CheckRoom refuses to add some bytes to a tenant's files past its quota on storage, or on files.
func CheckRoom(ctx context.Context, store storage.Store, limits *quota.Quota, tenant string, bytes int64) error {
	stored, err := Stored(ctx, store, tenant)
	if err != nil {
		return err
	}
	if err := limits.CheckStorage(ctx, tenant, stored, bytes); err != nil {
		return err
	}
	if limit := limits.StoredBytes(tenant); stored+bytes > limit {
		return contracts.LimitExceeded.Errorf("the tenant stores %d bytes of files, and its quota of %s has no room "+
			"for more: erase calls, set a retention period, or ask the operator to raise it",
			stored, contracts.FormatBytes(limit))
	}
	return nil
}
