package publication

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// These keep one tenant's evaluations from holding up other tenants' work, or its own calls.
const (
	// openPerTenant is how many it may have undecided, on the whole platform.
	openPerTenant = 32
	// runningPerTenant is how many of them one server runs at once. Each can
	// always run one case, and between them they have sparesPerTenant more.
	runningPerTenant = 4
	sparesPerTenant  = 2
	// reviewsPerTenant is how many of its reviews one server runs at once, beside those.
	reviewsPerTenant = 2
)

// places has up to openPerTenant rows for each tenant. One is free once the evaluation that it names is decided.
const places storage.Table[place] = "evaluation_place"

type place struct {
	Scope      string `json:"scope"`
	Evaluation string `json:"evaluation"`
}

// takePlace stages a place for a new evaluation, or refuses it for now.
func (s *Service) takePlace(ctx context.Context, tx *storage.Tx, in contracts.Namespace, id string) error {
	for _, number := range rand.Perm(openPerTenant) {
		row, err := places.Get(ctx, s.store, contracts.Namespace{Tenant: in.Tenant}, strconv.Itoa(number))
		if errors.Is(err, storage.ErrCorrupt) {
			continue
		}
		if err != nil {
			return err
		}
		// A damaged evaluation never runs, so its place is free.
		holder, err := evaluations.Get(
			ctx, s.store, contracts.Namespace{Tenant: in.Tenant, Scope: row.Value.Scope}, row.Value.Evaluation,
		)
		if err != nil && !errors.Is(err, storage.ErrCorrupt) {
			return err
		}
		if !holder.Exists() || holder.Value.Decision != nil {
			row.Value = place{in.Scope, id}
			row.Put(tx)
			return nil
		}
	}
	return contracts.Overloaded.Retryf("the tenant is at its limit of %d evaluations in progress", openPerTenant)
}

// share is a tenant's room on this server. Sending to a channel takes some.
type share struct{ running, spares, reviewing chan struct{} }

func (s *Service) share(tenant string) *share {
	stored, _ := s.shares.LoadOrStore(tenant, &share{
		make(chan struct{}, runningPerTenant),
		make(chan struct{}, sparesPerTenant),
		make(chan struct{}, reviewsPerTenant),
	})
	room, _ := stored.(*share)
	return room
}
