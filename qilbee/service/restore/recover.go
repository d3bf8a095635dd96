package restore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/storage"
)

// Recovery is what one executor's journal gave back after a restore.
type Recovery struct {
	// Calls counts the IDs that the database had lost.
	Calls int
	// Tenants are the tenants of those calls.
	Tenants []string
	// Twice names the operations whose IDs were used again before the restore was noticed.
	Twice []string
	// PrunedBefore, unless zero, is a time before which the journal has forgotten lost calls.
	PrunedBefore time.Time
}

// recoverCalls brings back the calls in a journal that a restore lost, and the outcomes of those that it
// took back. New calls must be stopped. It can be run again, and then gives the same answer.
func (j Journal) recoverCalls(ctx context.Context) (recovery Recovery, err error) {
	// An entry that cannot be recovered fails the recovery, but only after the rest.
	var unusable error
	recovery.PrunedBefore, err = j.walk(ctx, func(entry executor.Entry) error {
		ticket := entry.Evidence.Ticket
		v, err := j.recoverCall(ctx, entry)
		switch {
		case errors.Is(err, storage.ErrCorrupt): // the call is there, so its ID cannot run again
			return nil
		case errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrUnknown):
			return err
		case err != nil:
			unusable = cmp.Or(unusable, err)
			return nil
		case v.Ticket() != ticket:
			recovery.Twice = append(recovery.Twice, ticket.Operation)
			return nil
		case v.Recovered:
			recovery.Calls++
			if !slices.Contains(recovery.Tenants, v.Tenant) {
				recovery.Tenants = append(recovery.Tenants, v.Tenant)
			}
		}
		// The composite is abandoned, and so nothing waits for a child.
		if (v.Composite || v.Request.Purpose == invocation.Child) &&
			entry.Evidence.Outcome == contracts.OutcomeRunning {
			_, err = j.Client.Cancel(ctx, executor.Query{Ticket: ticket})
		}
		return err
	})
	return recovery, cmp.Or(err, unusable)
}

func (j Journal) recoverCall(ctx context.Context, entry executor.Entry) (v invocation.Invocation, err error) {
	ticket := entry.Evidence.Ticket
	err = storage.Transact(ctx, j.store, func(tx *storage.Tx) error {
		current, err := callstore.Calls{Store: j.store}.Locate(ctx, ticket)
		if err != nil {
			return err
		}
		// A journal has one entry for an ID, so a later reservation on the same executor never ran.
		blocked := current.Exists() && !current.Value.Knows(ticket) &&
			current.Value.PublicKey == j.PublicKey && !current.Value.State.Final()
		lost := !current.Exists() || blocked
		if lost {
			rebuilt, err := invocation.Recover(ticket, entry.Memo, j.Name, j.PublicKey)
			if err != nil {
				return err
			}
			version := current.Version
			current = callstore.NewRow(rebuilt, tx.Now)
			current.Version = version
		}
		event := invocation.Recalled{Evidence: entry.Evidence, Dropped: entry.Mark != executor.Unmarked}
		step, err := invocation.Apply(current.Value, event, tx.Now)
		v = step.Next
		if err != nil || (!lost && !step.Changed) {
			return err
		}
		// The scope itself may have been lost, and an erasure of the tenant must find it.
		if err := access.NoteScope(ctx, j.store, tx, v.Namespace); err != nil {
			return err
		}
		callstore.Stage(tx, current, step)
		// A composite's files are also its children's, which may have kept their results.
		if v.Erased && !current.Value.Erased && !v.Composite && v.Request.Root == "" {
			holds := files.Holds{Store: j.store, In: v.Namespace}
			if _, err := holds.Release(ctx, tx, files.CallHolder(v.Reservation), time.Time{}); err != nil {
				return err
			}
		}
		if blocked || (v.Erased && !current.Value.Erased && !v.Recovered) {
			return callstore.Inputs.Blank(ctx, j.store, tx, v.Namespace, v.ID)
		}
		return nil
	})
	return v, err
}
