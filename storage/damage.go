package storage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// A Monitor remembers up to damageLimit records, each for damageMemory after it last met it.
	damageMemory = 10 * time.Minute
	damageLimit  = 10_000
)

// DamageError names a damaged record. It is an ErrCorrupt.
type DamageError struct {
	Key   Key
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%v: %s %q: %v", ErrCorrupt, e.Key.Kind, e.Key.ID, e.Cause)
}

func (e *DamageError) Unwrap() error { return ErrCorrupt }

// IsDamage reports whether a record that another refers to is damaged or missing. No retry fixes that.
func IsDamage(err error) bool {
	return errors.Is(err, ErrCorrupt) || errors.Is(err, contracts.NotFound)
}

// Monitor is a Store that remembers the damaged records which its readers meet, so
// that work can go past one and an operator still learns of it.
type Monitor struct {
	Store
	log *slog.Logger

	mu   sync.Mutex
	seen map[Key]time.Time
}

// NewMonitor returns a monitor that logs each damaged record when it first meets it.
func NewMonitor(store Store, log *slog.Logger) *Monitor {
	return &Monitor{Store: store, log: log, seen: map[Key]time.Time{}}
}

// unmonitored returns the store below any monitors, which has the optional methods.
func unmonitored(store Store) Store {
	if monitor, monitored := store.(*Monitor); monitored {
		return unmonitored(monitor.Store)
	}
	return store
}

// ReportDamage tells a store of the DamageError in err, if the store is a Monitor. It returns err.
// Tables report a record that does not decode by themselves.
func ReportDamage(store Store, err error) error {
	monitor, monitored := store.(*Monitor)
	if damage, ok := errors.AsType[*DamageError](err); ok && monitored {
		monitor.note(damage)
	}
	return err
}

func (m *Monitor) note(damage *DamageError) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := damage.Key
	if _, known := m.seen[key]; !known {
		m.forgetOld()
		if len(m.seen) >= damageLimit {
			return
		}
		// The cause is left out, since it may quote the record.
		m.log.Error("stored content is damaged: run qilbeed check",
			"kind", key.Kind, "tenant", key.Tenant, "scope", key.Scope, "id", key.ID)
	}
	m.seen[key] = time.Now()
}

// forgetOld needs m.mu.
func (m *Monitor) forgetOld() {
	maps.DeleteFunc(m.seen, func(_ Key, at time.Time) bool { return time.Since(at) > damageMemory })
}

// Damaged lists the damaged records that were met in the last ten minutes, in no order.
func (m *Monitor) Damaged() []Key {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgetOld()
	return slices.Collect(maps.Keys(m.seen))
}

// Identity implements Identifier.
func (m *Monitor) Identity(ctx context.Context) (string, error) { return Identity(ctx, m.Store) }
