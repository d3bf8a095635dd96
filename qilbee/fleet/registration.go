package fleet

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const executors storage.Table[registration] = "executor"

// registration is an executor's record.
type registration struct {
	contracts.Executor
	// Database is the identity of the database that the executor serves, if its store has one.
	Database string `json:"database,omitzero"`
}

// check finds damage that still decodes.
func (r registration) check(name string) error {
	states := []contracts.ExecutorState{contracts.ExecutorActive, contracts.ExecutorDraining, contracts.ExecutorRetired}
	switch {
	case r.Name != name:
		return fmt.Errorf("its content belongs under the ID %q", r.Name)
	case !slices.Contains(states, r.State):
		return fmt.Errorf("%q is not a state", r.State)
	}
	return nil
}

func (f *Fleet) verify(row storage.Row[registration]) error {
	if err := row.Value.check(row.Key.ID); err != nil {
		return storage.ReportDamage(f.store, &storage.DamageError{Key: row.Key, Cause: err})
	}
	return nil
}

func (f *Fleet) find(ctx context.Context, name string) (storage.Row[registration], error) {
	row, err := executors.Find(ctx, f.store, everywhere, name)
	if err != nil {
		return row, err
	}
	return row, f.verify(row)
}

// registrations reads every executor's record. A damaged one has only its name.
func (f *Fleet) registrations(ctx context.Context) ([]storage.Salvaged[registration], error) {
	rows, err := executors.Salvage(ctx, f.store, storage.Query{Limit: math.MaxInt32})
	for i := range rows {
		row := &rows[i]
		if row.Damage == nil {
			row.Damage = f.verify(row.Row)
		}
		if row.Damage != nil {
			row.Value = registration{Executor: contracts.Executor{Name: row.Key.ID}}
		}
	}
	return rows, err
}

// InService names the executors that are not known to be retired.
func (f *Fleet) InService(ctx context.Context) (names []string, err error) {
	rows, err := f.registrations(ctx)
	for _, row := range rows {
		if row.Value.State != contracts.ExecutorRetired {
			names = append(names, row.Value.Name)
		}
	}
	return names, err
}
