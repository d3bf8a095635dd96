package evalstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/storage"
)

// Sweeps erase the notes on erased cases, since the refusal of an input may quote it.
func (r Records) Sweeps() []erasure.Sweep {
	const perPage = 100
	return []erasure.Sweep{erasure.Over(r.Store, Evaluations, "", perPage, r.eraseNotes)}
}

func (r Records) eraseNotes(ctx context.Context, b *erasure.Batch, row storage.Row[contracts.Evaluation]) error {
	e := row.Value
	// A damaged evaluation may have lost these, and Redact then leaves its results unmarked.
	decided, concealed := cmp.Or(e.Decision, new(contracts.Decision)), cmp.Or(e.Hidden, new(contracts.Hidden))
	// A server has the cases in memory, and makes calls of them until it ends or loses its lease.
	justCancelled := decided.Verdict == contracts.VerdictCancelled && b.Tx.Now.Sub(decided.DecidedAt) < LeaseTerm
	running := !row.Due.IsZero() || justCancelled
	visible, errVisible := Results.Get(ctx, r.Store, b.In, e.ID)
	hidden, errHidden := HiddenResults.Get(ctx, r.Store, b.In, e.ID)
	all := slices.Concat(visible.Value, hidden.Value.Cases, hidden.Value.Holdout)
	noted := slices.ContainsFunc(all, decision.HasNote)
	if err := b.PassOver(errVisible, errHidden); err != nil || (!running && !noted) {
		return err
	}
	x, faults := r.salvage(ctx, e)
	if running && !b.JobsStopped && (x.Suite.HasErased() || x.HiddenSuite.HasErased() || x.Holdout.HasErased()) {
		b.WaitFor("evaluation " + e.ID)
	}
	if err := b.PassOver(faults...); err != nil || running {
		return err
	}
	if remains, changed := decision.EraseNotes(visible.Value, x.Suite); changed {
		b.TookCases()
		errVisible = visible.Redact(ctx, r.Store, b.Tx, decided.Results, remains)
	}
	cases, inCases := decision.EraseNotes(hidden.Value.Cases, x.HiddenSuite)
	if holdout, inHoldout := decision.EraseNotes(hidden.Value.Holdout, x.Holdout); inCases || inHoldout {
		b.TookCases()
		remains := contracts.HiddenResults{Cases: cases, Holdout: holdout}
		errHidden = hidden.Redact(ctx, r.Store, b.Tx, concealed.Results, remains)
	}
	return b.PassOver(errVisible, errHidden)
}
