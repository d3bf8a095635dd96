package gateway

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// Ledger looks up the calls of journals' entries in a store.
func Ledger(store storage.Store) fleet.Ledger {
	return func(ctx context.Context, ticket contracts.Ticket) (bool, error) {
		found, err := locate(ctx, store, ticket)
		// A damaged call is still there, and its ID cannot run again. Nor can one that names no call.
		if errors.Is(err, storage.ErrCorrupt) || errors.Is(err, contracts.InvalidRequest) {
			return true, nil
		}
		return found.Value.Knows(ticket), err
	}
}

// locate reads the call under a ticket's ID. A restore can leave none there, or a later
// reservation. Any other record that does not match the ticket is damaged.
func locate(ctx context.Context, store storage.Store, ticket contracts.Ticket) (row, error) {
	if err := invocation.CheckTicket(ticket); err != nil {
		return row{}, err
	}
	in, id := invocation.Locate(ticket)
	found, err := invocations.Get(ctx, store, in, id)
	v := found.Value
	if err != nil || !found.Exists() || v.Knows(ticket) {
		return found, err
	}
	later := v.Ticket().Operation == ticket.Operation && v.Ticket().DispatchByMS != ticket.DispatchByMS
	if later && v.DispatchBy.Equal(v.ReservedAt.Add(invocation.DispatchWindow)) && v.Verify() == nil {
		return found, nil
	}
	return row{}, damaged(store, found.Key, errors.New("it is not the reservation that its executor was given"))
}

func damaged(store storage.Store, key storage.Key, cause error) error {
	return storage.ReportDamage(store, &storage.DamageError{Key: key, Cause: cause})
}
