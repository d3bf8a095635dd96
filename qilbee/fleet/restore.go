package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/storage"
)

// restores has one record, of the latest.
const restores storage.Table[Restore] = "restore"

const restoreID = "latest"

// Restore is a time at which the database was found to have lost what it once held.
type Restore struct {
	Cause string `json:"cause"`
	// The loss began after WholeUntil, which is zero if nothing shows when, and ended before NoticedAt.
	WholeUntil     time.Time `json:"whole_until,omitzero"`
	NoticedAt      time.Time `json:"noticed_at"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	// Confirmed is whether an operator has said that this database is the real one, and not a copy.
	Confirmed bool `json:"confirmed,omitzero"`
}

// Pending reports whether it stops new calls.
func (r Restore) Pending() bool { return !r.NoticedAt.IsZero() && r.AcknowledgedAt.IsZero() }

var errRestorePending = &contracts.Error{
	Code: contracts.RestorePending, RetryAfter: time.Minute,
	Message: "the database was restored and has lost calls, so it cannot say which IDs were used: " +
		"keep yours, and try it again once an operator has run qilbeed restore and acknowledged the loss",
}

// ReadRestore returns the latest restore, which is zero if there has been none.
func (f *Fleet) ReadRestore(ctx context.Context) (Restore, error) {
	_, err := f.list(ctx)
	return f.latestRestore(), err
}

// readRestore takes a damaged record for none. A journal that shows a loss then has it written again.
func (f *Fleet) readRestore(ctx context.Context) (storage.Row[Restore], error) {
	found, err := restores.SalvageOne(ctx, f.store, everywhere, restoreID)
	return found.Row, err
}

func (f *Fleet) latestRestore() Restore {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.restore.Value
}

// Halted is the refusal while a restore is pending or the database is a copy, or nil.
func (f *Fleet) Halted() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.halted()
}

// halted needs f.mu.
func (f *Fleet) halted() error {
	switch {
	case f.restore.Value.Pending():
		return errRestorePending
	case f.isCopy():
		return errCopy
	}
	return nil
}

// Standstill is Halted, but also refuses until the journals have had their chance to show a restore.
func (f *Fleet) Standstill(ctx context.Context) error {
	// Callers give up on that refusal, and the restore may just have been acknowledged.
	if f.Halted() != nil {
		if _, err := f.list(ctx); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.halted(); err != nil || f.surveyed() {
		return err
	}
	return contracts.NoExecutor.Retryf("this server has no current view of the executors")
}

// Halt stops new calls on every server, until Resume. If they are stopped already, it extends the loss to now.
// It is confirmed if an operator asked for it, and cancels then still reach the executors.
func (f *Fleet) Halt(ctx context.Context, cause string, confirmed bool) error {
	row, err := f.readRestore(ctx)
	if err != nil {
		return err
	}
	return f.halt(ctx, row, cause, confirmed)
}

// halt takes the record as it was before the cause was found, so that a finding which Resume has overtaken halts nothing.
func (f *Fleet) halt(ctx context.Context, row storage.Row[Restore], cause string, confirmed bool) error {
	f.blind()
	tx, errBegin := storage.Begin(ctx, f.store)
	wholeUntil, errMarks := f.lastCollected(ctx)
	if err := cmp.Or(errBegin, errMarks); err != nil {
		return err
	}
	if !row.Value.Pending() {
		row.Value = Restore{Cause: cause, WholeUntil: wholeUntil}
		audit.Append(
			tx, access.OperatorTenant,
			contracts.AuditEntry{Actor: "host", Action: "restore.notice", Detail: map[string]string{"cause": cause}},
		)
	}
	row.Value.NoticedAt, row.Value.Confirmed = tx.Now, row.Value.Confirmed || confirmed
	row.Put(tx)
	if err := tx.Commit(ctx, f.store); err != nil && !errors.Is(err, storage.ErrConflict) {
		return err
	}
	_, err := f.list(ctx)
	return err
}

// Resume ends a halt, once the journals given have been recovered, and audits that with entry.
func (f *Fleet) Resume(
	ctx context.Context, wholeUntil time.Time, recovered []Journal, entry contracts.AuditEntry,
) (Restore, error) {
	highest := map[string]int64{}
	for _, journal := range recovered {
		highest[journal.PublicKey] = journal.mark
	}
	err := storage.Transact(ctx, f.store, func(tx *storage.Tx) error {
		row, err := f.readRestore(ctx)
		if err != nil || !row.Value.Pending() {
			return err
		}
		for key, mark := range highest {
			stored, err := marks.SalvageOne(ctx, f.store, everywhere, key)
			if err != nil {
				return err
			}
			stored.Value = max(stored.Value, mark)
			stored.Put(tx)
		}
		row.Value.WholeUntil, row.Value.AcknowledgedAt = wholeUntil, tx.Now
		row.Put(tx)
		audit.Append(tx, access.OperatorTenant, entry)
		return nil
	})
	restore, errRead := f.ReadRestore(ctx)
	return restore, cmp.Or(err, errRead)
}
