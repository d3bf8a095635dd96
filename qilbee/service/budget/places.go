package budget

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/storage"
)

// openPerTenant is how many evaluations a tenant may have undecided, on the whole platform.
const openPerTenant = 32

// places has up to openPerTenant rows for each tenant. One is free once the evaluation that it names is decided.
const places storage.Table[place] = "evaluation_place"

type place struct {
	Scope      string `json:"scope"`
	Evaluation string `json:"evaluation"`
	// Replay is whether a replay has the place, for good. The rest is then empty.
	Replay bool `json:"replay,omitzero"`
}

// TakePlace stages a place for a new evaluation, or refuses it for now.
func TakePlace(ctx context.Context, store storage.Store, tx *storage.Tx, in contracts.Namespace, id string) error {
	for _, number := range rand.Perm(openPerTenant) {
		row, err := places.Get(ctx, store, contracts.Namespace{Tenant: in.Tenant}, strconv.Itoa(number))
		if errors.Is(err, storage.ErrCorrupt) {
			continue
		}
		if err != nil {
			return err
		}
		// A damaged evaluation never runs, so its place is free.
		scope := contracts.Namespace{Tenant: in.Tenant, Scope: row.Value.Scope}
		holder, err := evalstore.Evaluations.Get(ctx, store, scope, row.Value.Evaluation)
		if err != nil && !errors.Is(err, storage.ErrCorrupt) {
			return err
		}
		if !holder.Exists() || holder.Value.Decision != nil {
			row.Value = place{Scope: in.Scope, Evaluation: id}
			row.Put(tx)
			return nil
		}
	}
	return contracts.Overloaded.Retryf("the tenant is at its limit of %d evaluations in progress", openPerTenant)
}
