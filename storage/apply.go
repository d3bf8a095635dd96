package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/qilbee-tools/platform/internal/wait"
)

// applyTimeout is how long Apply repeats a commit whose outcome is unknown.
const applyTimeout = 10 * time.Second

// NewID returns a unique string that sorts after those made before it.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// Rank returns a unique string that sorts by a time on the store's clock.
func Rank(at time.Time) string { return at.UTC().Format("20060102T150405.000000-") + NewID() }

// Apply commits a change under a fresh token, and repeats it while the outcome
// is unknown (S2). Nil means that this very attempt was committed, which is
// what entitles a reservation's maker to dispatch. The other results are
// ErrConflict, ErrFull and ErrUnknown.
//
// It outlives ctx, because giving up halfway would turn a caller's timeout
// into an unknown outcome.
func Apply(ctx context.Context, store Store, change Change) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), applyTimeout)
	defer cancel()
	change.Token = NewID()
	const firstPause = 10 * time.Millisecond
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, time.Second/2) {
		err := store.Commit(ctx, change)
		// After a long pause of this process, the conflict may be with its own commit, whose token was pruned.
		// The monotonic clock stands still while a machine sleeps, and the wall clock does not.
		if errors.Is(err, ErrConflict) && max(time.Since(began), time.Since(began.Round(0))) >= tokenLife {
			return fmt.Errorf("%w: its answer came too late to be trusted", ErrUnknown)
		}
		// ErrFull is final only the first time: before a repeat, an earlier attempt may have committed.
		if err == nil || errors.Is(err, ErrConflict) || (errors.Is(err, ErrFull) && pause == firstPause) {
			return err
		}
		if !wait.Sleep(ctx, pause) {
			return fmt.Errorf("%w: %w", ErrUnknown, err)
		}
	}
}

// Tx gathers the writes and guards of one change.
type Tx struct {
	// Now is the store's time when the change was begun.
	Now time.Time

	change Change
	err    error
}

// Begin starts a change, for a caller that commits it by itself.
func Begin(ctx context.Context, store Store) (*Tx, error) {
	now, err := Now(ctx, store)
	return &Tx{Now: now}, err
}

// Now reads the store's clock.
func Now(ctx context.Context, store Store) (time.Time, error) {
	now, err := store.Now(ctx)
	if err != nil {
		return now, fmt.Errorf("%w: read the clock: %w", ErrUnavailable, err)
	}
	return now, nil
}

// Transact runs plan, which reads records and stages writes on tx, and commits
// what it staged. If another writer got there first, plan runs again from the
// start, so it must have no other effects.
func Transact(ctx context.Context, store Store, plan func(tx *Tx) error) error {
	for {
		tx, err := Begin(ctx, store)
		if err != nil {
			return err
		}
		if err := plan(tx); err != nil {
			return err
		}
		if err := tx.Commit(ctx, store); !errors.Is(err, ErrConflict) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// Scrub marks the change as an erasure. See Change.Scrub.
func (tx *Tx) Scrub() { tx.change.Scrub = true }

// Commit applies what has been staged, if anything has.
func (tx *Tx) Commit(ctx context.Context, store Store) error {
	if tx.err != nil || len(tx.change.Writes) == 0 {
		return tx.err
	}
	return Apply(ctx, store, tx.change)
}

// Attempt is Commit for a change whose outcome may be left unknown. It tries
// once, and leaves no token behind.
func (tx *Tx) Attempt(ctx context.Context, store Store) error {
	if tx.err != nil {
		return tx.err
	}
	return store.Commit(ctx, tx.change)
}
