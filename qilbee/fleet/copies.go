package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/storage"
)

// A copy of the database names the same executors as the original. If it dispatched, cancelled
// or acknowledged there, it would take the original's results and look like a restore to it.
// So each executor's record has the identity of the database that may use it. A server that
// runs through a change of identity, as in a failover, is the original's, and updates the records.

var errCopy = &contracts.Error{
	Code:       contracts.RestorePending,
	RetryAfter: time.Minute,
	Message: "the database was restored, or is a copy of the one that its executors serve, so it cannot say which IDs were used: " +
		"if it is now the real one, an operator runs qilbeed restore, and then again with --acknowledge",
}

// servesAnother reports whether an executor's record was copied from another database. It needs f.mu.
func (f *Fleet) servesAnother(record registration) bool {
	return f.identity != "" && record.Database != "" && !f.identities[record.Database]
}

// IsCopy reports whether an executor in service serves the database of which this one is a copy.
func (f *Fleet) IsCopy() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.isCopy()
}

// isCopy needs f.mu.
func (f *Fleet) isCopy() bool {
	for _, m := range f.members {
		if m.inService() && f.servesAnother(m.record) {
			return true
		}
	}
	return false
}

// checkWritable refuses to change anything on an executor while this database may be a copy.
func (f *Fleet) checkWritable(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, restore := f.members[name], f.restore.Value
	switch {
	case m == nil:
		return errUnprobed
	case f.servesAnother(m.record):
		return errCopy
	case restore.Pending() && !restore.Confirmed:
		return errRestorePending
	case !restore.Pending() && !m.surveyed.After(f.doubted):
		return errUnprobed
	}
	return nil
}

// guard returns a client that only reads, unless the executor is writable.
func (f *Fleet) guard(name string, client executor.Executor) executor.Executor {
	if err := f.checkWritable(name); err != nil {
		return readOnly{client, err}
	}
	return client
}

// readOnly changes nothing on an executor. A fence or a cancel becomes a plain question, and is sent again later.
type readOnly struct {
	executor.Executor
	cause error
}

func (r readOnly) Status(ctx context.Context, query executor.Query) (contracts.Report, error) {
	query.Fence = false
	return r.Executor.Status(ctx, query)
}

func (r readOnly) Cancel(ctx context.Context, query executor.Query) (contracts.Report, error) {
	return r.Status(ctx, query)
}

func (r readOnly) Dispatch(context.Context, executor.Dispatch) (contracts.Report, error) {
	return contracts.Report{}, r.cause
}

func (r readOnly) Answer(context.Context, executor.Answer) error { return r.cause }

func (r readOnly) Acknowledge(context.Context, executor.Acknowledgement) error { return r.cause }

// followIdentity gives the database's identity to the records that have none, or one that it had earlier.
func (f *Fleet) followIdentity(ctx context.Context) error {
	return f.bind(ctx, func(record registration) bool { return !f.servesAnother(record) })
}

// Confirm takes an operator's word that this database is the real one.
func (f *Fleet) Confirm(ctx context.Context) error {
	if _, err := f.list(ctx); err != nil {
		return err
	}
	if err := f.bind(ctx, func(registration) bool { return true }); err != nil {
		return err
	}
	err := storage.Transact(ctx, f.store, func(tx *storage.Tx) error {
		row, err := f.readRestore(ctx)
		if row.Value.Pending() && !row.Value.Confirmed {
			row.Value.Confirmed = true
			row.Put(tx)
		}
		return err
	})
	if err != nil {
		return err
	}
	members, err := f.list(ctx)
	restorePending := f.latestRestore().Pending()
	for _, m := range members {
		f.mu.Lock()
		record := m.record
		f.mu.Unlock()
		// One that was retired while this might have been a copy has kept its credential.
		if record.State == contracts.ExecutorRetired && restorePending {
			f.blankCredential(ctx, record.Name)
		}
	}
	return err
}

// bind stores the database's identity in the records that chosen picks. It holds f.mu for chosen.
func (f *Fleet) bind(ctx context.Context, chosen func(registration) bool) (err error) {
	outdated := map[string]string{}
	f.mu.Lock()
	identity := f.identity
	for name, m := range f.members {
		if m.inService() && identity != "" && m.record.Database != identity && chosen(m.record) {
			outdated[name] = m.record.Database
		}
	}
	f.mu.Unlock()
	for name, before := range outdated {
		err = errors.Join(err, storage.Transact(ctx, f.store, func(tx *storage.Tx) error {
			row, err := f.find(ctx, name)
			if err == nil && row.Value.Database == before {
				row.Value.Database = identity
				row.Put(tx)
			}
			return err
		}))
	}
	return err
}
