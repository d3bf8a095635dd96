package approval

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// backfills has one row in a scope, which says how far the decisions of versions that kept no index are in it.
const backfills storage.Table[progress] = "proposal_backfill"

const backfillBatch, batchesPerRequest = 250, 20

type progress struct {
	After string `json:"after,omitzero"`
	Done  bool   `json:"done,omitzero"`
}

// backfill reads a scope's evaluations once, for its list's first reader. A long history takes several requests.
func (r Records) backfill(ctx context.Context, in contracts.Namespace) error {
	for range batchesPerRequest {
		var done bool
		err := storage.Transact(ctx, r.Store, func(tx *storage.Tx) (err error) {
			done, err = r.stageBatch(ctx, tx, in)
			return err
		})
		if err != nil || done {
			return err
		}
	}
	return contracts.Overloaded.Retryf("this scope's earlier decisions are being indexed: repeat the request")
}

func (r Records) stageBatch(ctx context.Context, tx *storage.Tx, in contracts.Namespace) (done bool, err error) {
	state, err := backfills.SalvageOne(ctx, r.Store, in, "")
	if err != nil || state.Value.Done {
		return true, err
	}
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, After: state.Value.After, Limit: backfillBatch}
	rows, err := evalstore.Evaluations.Salvage(ctx, r.Store, query)
	if err != nil || (len(rows) == 0 && !state.Exists()) { // a mistyped scope gets no record
		return true, err
	}
	for _, row := range rows {
		state.Value.After = row.Key.ID
		if err := r.stageIfMissing(ctx, tx, row.Value); err != nil {
			return false, err
		}
	}
	state.Value.Done = len(rows) < backfillBatch
	state.Put(tx)
	return state.Value.Done, nil
}

func (r Records) stageIfMissing(ctx context.Context, tx *storage.Tx, e contracts.Evaluation) error {
	if !release.NeedsApproval(e) {
		return nil
	}
	tool, err := toolstore.Tools.SalvageOne(ctx, r.Store, e.Namespace, e.Tool)
	if err != nil || release.Number(tool.Value) != e.BaselineRelease {
		return err
	}
	entry, err := proposals.SalvageOne(ctx, r.Store, e.Namespace, proposalID(e))
	if err == nil && !entry.Exists() {
		StageDecision(tx, e)
	}
	return err
}
