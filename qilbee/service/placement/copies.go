package placement

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

// A copy of the database names the same executors as the original. If it dispatched, cancelled
// or acknowledged there, it would take the original's results and look like a restore to it.
// So each executor's record has the identity of the database that may use it. A server that
// runs through a change of identity, as in a failover, is the original's, and updates the records.

// servesAnother reports whether an executor's record was copied from another database. It needs s.mu.
func (s *Service) servesAnother(record executorstore.Record) bool {
	return s.identity != "" && record.Database != "" && !s.identities[record.Database]
}

// isCopy reports whether an executor in service serves the database of which this one is a copy. It needs s.mu.
func (s *Service) isCopy() bool {
	for _, m := range s.members {
		if m.inService() && s.servesAnother(m.record) {
			return true
		}
	}
	return false
}

// ServedDatabase is the identity that the executors serve. On a copy that is the original's, so an executor
// which joins the copy is only read, until an operator acknowledges the restore.
func (s *Service) ServedDatabase(ctx context.Context) (string, error) {
	_, err := s.readRecords(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		if m.inService() && s.servesAnother(m.record) {
			return m.record.Database, err
		}
	}
	return s.identity, err
}

// RunsAsCopy implements files.Restores.
func (s *Service) RunsAsCopy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	leftToOriginal := func(m *member) bool { return m.record.LeftToOriginal && s.servesAnother(m.record) }
	return slices.ContainsFunc(slices.Collect(maps.Values(s.members)), leftToOriginal)
}

// checkWritable refuses to change anything on an executor while this database may be a copy.
func (s *Service) checkWritable(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, latest := s.members[name], s.latestRestore.Value
	switch {
	case m == nil:
		return errUnprobed
	case s.servesAnother(m.record):
		return restore.ErrCopy
	case latest.Pending() && !latest.Confirmed:
		return restore.ErrPending
	case !latest.Pending() && !m.compared.After(s.recheckSince):
		return errUnprobed
	}
	return nil
}

// guard returns a client that only reads, unless the executor is writable.
func (s *Service) guard(name string, client executor.Executor) executor.Executor {
	if err := s.checkWritable(name); err != nil {
		client = executor.ReadOnly(client, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.members[name]; m != nil && m.record.Collected {
		return executor.Emptied(client)
	}
	return client
}

// followIdentity gives the database's identity to the records that have none, or one that it had earlier.
func (s *Service) followIdentity(ctx context.Context) error {
	return s.bind(ctx, func(record executorstore.Record) bool { return !s.servesAnother(record) })
}

// Claim implements restore.Executors.
func (s *Service) Claim(ctx context.Context, confirm func() error) error {
	if _, err := s.readRecords(ctx); err != nil {
		return err
	}
	if err := s.bind(ctx, func(executorstore.Record) bool { return true }); err != nil {
		return err
	}
	if err := confirm(); err != nil {
		return err
	}
	members, err := s.readRecords(ctx)
	restorePending := errors.Is(s.Halted(), restore.ErrPending)
	for _, m := range members {
		s.mu.Lock()
		record := m.record
		s.mu.Unlock()
		// One that was retired while this might have been a copy has kept its credential.
		if record.State == contracts.ExecutorRetired && restorePending {
			s.blankCredential(ctx, record.Name)
		}
	}
	return err
}

// bind stores the database's identity in the records that chosen picks. It holds s.mu for chosen.
func (s *Service) bind(ctx context.Context, chosen func(executorstore.Record) bool) (err error) {
	outdated := map[string]string{}
	s.mu.Lock()
	identity := s.identity
	for name, m := range s.members {
		if (m.inService() || m.record.LeftToOriginal) && identity != "" &&
			m.record.Database != identity && chosen(m.record) {
			outdated[name] = m.record.Database
		}
	}
	s.mu.Unlock()
	for name, before := range outdated {
		err = errors.Join(err, storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
			row, err := s.records.Find(ctx, name)
			if err == nil && row.Value.Database == before {
				row.Value.Database = identity
				row.Put(tx)
			}
			return err
		}))
	}
	return err
}
