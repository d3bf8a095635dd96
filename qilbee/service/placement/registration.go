package placement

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
	// LeftToOriginal marks an executor that a copy of that database retired, so as to run on its own.
	LeftToOriginal bool `json:"left_to_original,omitzero"`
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

func (s *Service) verify(row storage.Row[registration]) error {
	if err := row.Value.check(row.Key.ID); err != nil {
		return storage.ReportDamage(s.store, &storage.DamageError{Key: row.Key, Cause: err})
	}
	return nil
}

func (s *Service) find(ctx context.Context, name string) (storage.Row[registration], error) {
	row, err := executors.Find(ctx, s.store, everywhere, name)
	if err != nil {
		return row, err
	}
	return row, s.verify(row)
}

// registrations reads every executor's record. A damaged one has only its name.
func (s *Service) registrations(ctx context.Context) ([]storage.Salvaged[registration], error) {
	rows, err := executors.Salvage(ctx, s.store, storage.Query{Limit: math.MaxInt32})
	for i := range rows {
		row := &rows[i]
		if row.Damage == nil {
			row.Damage = s.verify(row.Row)
		}
		if row.Damage != nil {
			row.Value = registration{Executor: contracts.Executor{Name: row.Key.ID}}
		}
	}
	return rows, err
}

// InService names the executors that are not known to be retired.
func (s *Service) InService(ctx context.Context) (names []string, err error) {
	rows, err := s.registrations(ctx)
	for _, row := range rows {
		if row.Value.State != contracts.ExecutorRetired {
			names = append(names, row.Value.Name)
		}
	}
	return names, err
}
