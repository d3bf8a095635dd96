// Package executorstore keeps the executors' records, for the services that register them and place work on them.
package executorstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// Records has each executor, by name.
const Records storage.Table[Record] = "executor"

// Collections has a job for each executor, named after it: to fetch the results that it still keeps, and
// acknowledge them.
const Collections storage.Table[struct{}] = "collection"

// everywhere is the namespace of executors, which belong to no tenant.
var everywhere contracts.Namespace

// CredentialName is where an executor's credential is among the secrets.
func CredentialName(executor string) string { return "executors/" + executor }

// Record is an executor as it is stored.
type Record struct {
	contracts.Executor
	// Database is the identity of the database that the executor serves, if its store has one.
	Database string `json:"database,omitzero"`
	// LeftToOriginal marks an executor that a copy of that database retired, so as to run on its own.
	LeftToOriginal bool `json:"left_to_original,omitzero"`
}

// Check finds damage that still decodes.
func (r Record) Check(name string) error {
	states := []contracts.ExecutorState{contracts.ExecutorActive, contracts.ExecutorDraining, contracts.ExecutorRetired}
	switch {
	case r.Name != name:
		return fmt.Errorf("its content belongs under the ID %q", r.Name)
	case !slices.Contains(states, r.State):
		return fmt.Errorf("%q is not a state", r.State)
	case r.HasLeft() && r.Pod == "":
		return errors.New("it has left, and never joined")
	case r.Collected && !r.HasLeft():
		return errors.New("it is marked as collected, and has not left")
	}
	return nil
}

// MayKeepResults reports whether its job in Collections must be scheduled.
func (r Record) MayKeepResults() bool { return r.State != contracts.ExecutorRetired && !r.Collected }

// Store reads and writes the records.
type Store struct{ storage.Store }

func (s Store) verify(row storage.Row[Record]) error {
	if err := row.Value.Check(row.Key.ID); err != nil {
		return storage.ReportDamage(s.Store, &storage.DamageError{Key: row.Key, Cause: err})
	}
	return nil
}

// Find reads a record that must exist.
func (s Store) Find(ctx context.Context, name string) (storage.Row[Record], error) {
	row, err := Records.Find(ctx, s.Store, everywhere, name)
	if err != nil {
		return row, err
	}
	return row, s.verify(row)
}

// All reads every record. A damaged one has only its name.
func (s Store) All(ctx context.Context) ([]storage.Salvaged[Record], error) {
	rows, err := Records.Salvage(ctx, s.Store, storage.Query{Limit: math.MaxInt32})
	for i := range rows {
		row := &rows[i]
		if row.Damage == nil {
			row.Damage = s.verify(row.Row)
		}
		if row.Damage != nil {
			row.Value = Record{Executor: contracts.Executor{Name: row.Key.ID}}
		}
	}
	return rows, err
}

// Stage writes a record, and starts or stops its job in Collections to match.
func (s Store) Stage(ctx context.Context, tx *storage.Tx, row storage.Row[Record]) error {
	row.Put(tx)
	job, err := Collections.SalvageOne(ctx, s.Store, everywhere, row.Key.ID)
	if err != nil || (job.Damage == nil && job.Due.IsZero() != row.Value.MayKeepResults()) {
		return err
	}
	job.Due = time.Time{}
	if row.Value.MayKeepResults() {
		job.Due = tx.Now
	}
	job.Put(tx)
	return nil
}
