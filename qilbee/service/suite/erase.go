package suite

import (
	"context"
	"path"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/storage"
)

// Sweeps erase the copies in suites. Running erasures store their place among the sweeps, so keep the order.
func (s Service) Sweeps() []erasure.Sweep {
	const perPage = 4 // a suite may have 32 MiB
	return []erasure.Sweep{
		erasure.Over(s.Gate.Store, attached, "", perPage, eraseAttached),
		erasure.Over(s.Gate.Store, suites, "", perPage, s.eraseSuite),
		erasure.Over(s.Gate.Store, hiddenSuites, "", perPage, s.eraseSuite),
	}
}

func eraseAttached(_ context.Context, b *erasure.Batch, row storage.Row[[]contracts.Case]) error {
	if cases, changed := b.EraseCases(path.Dir(row.Key.ID), row.Value); changed {
		row.Value = contracts.Suite{Cases: cases}.Remaining().Cases
		meter.Put(b.Tx, row)
		b.TookCases()
	}
	return nil
}

func (s Service) eraseSuite(ctx context.Context, b *erasure.Batch, row storage.Row[contracts.Suite]) error {
	tool := "" // a hidden suite has none
	if path.Base(row.Key.ID) != row.Key.ID {
		tool = path.Dir(row.Key.ID)
	}
	cases, changed := b.EraseCases(tool, row.Value.Cases)
	if !changed {
		return nil
	}
	b.TookCases()
	if tool != "" {
		b.LostCase(tool)
	}
	sum := digest.Digest(digest.Prefix + path.Base(row.Key.ID))
	meter.Note(b.Tx, row.Key)
	return row.Redact(ctx, s.Gate.Store, b.Tx, sum, contracts.Suite{Salt: row.Value.Salt, Cases: cases})
}
