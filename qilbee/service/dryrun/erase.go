package dryrun

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/storage"
)

// requests has a row for each request, so that an erasure can wait for one that has cases in memory.
const requests storage.Table[period] = "dry_run"

// period is the time in which a request may make calls.
type period struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(requests, func(e integrity.Exam, p period) {
			e.Want(!p.Until.Before(p.From), "it ends before it starts")
		}),
	}
}

// Sweeps wait for the dry runs that may have read their cases before those were erased.
func (s Service) Sweeps() []erasure.Sweep {
	const perPage = 1000
	await := func(_ context.Context, b *erasure.Batch, row storage.Row[period]) error {
		if !row.Value.From.After(b.Since) && b.Tx.Now.Before(row.Value.Until) {
			b.WaitFor("a dry run")
		}
		return nil
	}
	return []erasure.Sweep{erasure.Over(s.Registry.Gate.Store, requests, "", perPage, await)}
}

// readCases records the request in a change that fails if one of the cases is erased first.
func (p *plan) readCases(ctx context.Context) error {
	p.id = storage.NewID()
	return storage.Transact(ctx, p.Registry.Gate.Store, func(tx *storage.Tx) (err error) {
		if p.cases, err = p.Evaluations.VisibleCases(ctx, tx, p.Proposal); err != nil {
			return err
		}
		limit := requestTime + time.Duration(len(p.cases))*replayTime
		p.deadline = time.Now().Add(limit)
		// A call that is being reserved at the deadline may take a while longer to commit.
		requests.New(p.permit.In, p.id, period{tx.Now, tx.Now.Add(limit + requestTime)}).Put(tx)
		return nil
	})
}

// end spares an erasure the rest of the request's period. If it fails, that period still runs out.
func (p *plan) end(ctx context.Context) {
	ctx, store := context.WithoutCancel(ctx), p.Registry.Gate.Store
	_ = storage.Transact(ctx, store, func(tx *storage.Tx) error {
		row, err := requests.Find(ctx, store, p.permit.In, p.id)
		if err == nil {
			row.Value.Until = row.Value.From
			row.Put(tx)
		}
		return err
	})
}
