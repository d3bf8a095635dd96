package files

import (
	"context"
	"math/rand/v2"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// totals add up to the size of a tenant's files. It has several, so that files which arrive together seldom conflict.
const totals storage.Table[int64] = "file_total"

const totalsPerTenant = 16

// counted are the holds that put a file in the total. A candidate could spell
// out hidden cases in the sizes of its files, for its author to read there (R6).
var counted = Reader{calls, uploads, cases, hiddenCases, tools}

func (s Service) count(ctx context.Context, tx *storage.Tx, tenant string, bytes int64) error {
	id := strconv.Itoa(rand.IntN(totalsPerTenant)) //nolint:gosec // it only spreads the writes
	row, err := totals.SalvageOne(ctx, s.Gate.Store, contracts.Namespace{Tenant: tenant}, id)
	row.Value += bytes
	row.Put(tx)
	return err
}

// CheckRoom refuses to add some bytes to a tenant's files past its quota.
func (s Service) CheckRoom(ctx context.Context, tenant string, bytes int64) error {
	rows, err := totals.Salvage(ctx, s.Gate.Store, storage.Query{Tenant: tenant, Limit: totalsPerTenant})
	if err != nil {
		return err
	}
	var stored int64
	for _, row := range rows {
		stored += row.Value
	}
	if limit := s.Quota.StoredBytes(tenant); stored+bytes > limit {
		return contracts.LimitExceeded.Errorf("the tenant stores %d bytes of files, and its quota of %s has no room "+
			"for more: erase calls, set a retention period, or ask the operator to raise it",
			stored, contracts.FormatBytes(limit))
	}
	return nil
}
