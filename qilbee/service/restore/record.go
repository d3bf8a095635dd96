package restore

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// restores has one record, of the latest.
const restores storage.Table[Restore] = "restore"

const restoreID = "latest"

var everywhere contracts.Namespace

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

// The refusals of a new call while a restore is pending, and while the database is a copy.
var (
	ErrPending = &contracts.Error{
		Code: contracts.RestorePending, RetryAfter: time.Minute,
		Message: "the database was restored and has lost calls, so it cannot say which IDs were used: " +
			"keep yours, and try it again once an operator has run qilbeed restore and acknowledged the loss",
	}
	ErrCopy = &contracts.Error{
		Code: contracts.RestorePending, RetryAfter: time.Minute,
		Message: "the database was restored, or is a copy of the one that its executors serve, " +
			"so it cannot say which IDs were used: " +
			"if it is now the real one, an operator runs qilbeed restore, and then again with --acknowledge",
	}
)

// Latest reads the latest restore, which is zero if there has been none. So is
// a damaged one, and a journal that shows a loss then has it written again.
func Latest(ctx context.Context, store storage.Store) (storage.Row[Restore], error) {
	found, err := restores.SalvageOne(ctx, store, everywhere, restoreID)
	return found.Row, err
}

// Notice stops new calls on every server. If they are stopped already, it extends the loss to now. It takes the
// record as it was before the cause was found, so that a finding which an operator has overtaken stops nothing.
func Notice(ctx context.Context, store storage.Store, latest storage.Row[Restore], cause string) error {
	tx, err := storage.Begin(ctx, store)
	if err != nil {
		return err
	}
	if !latest.Value.Pending() {
		wholeUntil, err := lastCollected(ctx, store)
		if err != nil {
			return err
		}
		latest.Value = Restore{Cause: cause, WholeUntil: wholeUntil}
		entry := contracts.AuditEntry{
			Actor:  "host",
			Action: "restore.notice",
			Detail: map[string]string{"cause": cause},
		}
		audit.Append(tx, access.OperatorTenant, entry)
	}
	latest.Value.NoticedAt = tx.Now
	latest.Value.Confirmed = latest.Value.Confirmed || cause == declared
	latest.Put(tx)
	if err := tx.Commit(ctx, store); !errors.Is(err, storage.ErrConflict) {
		return err
	}
	return nil
}

// declared is the cause of a restore that an operator reported. It is confirmed, so cancels still reach the executors.
const declared = "an operator said so"

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(marks, nil),
		integrity.Of(restores, func(e integrity.Exam, restore Restore) {
			e.Named(restoreID)
			e.Want(!restore.NoticedAt.IsZero(), "it does not say when it was noticed")
		}),
	}
}
