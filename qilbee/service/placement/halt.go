package placement

import (
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

// Halted is the refusal while a restore is pending or the database is a copy, or nil.
func (s *Service) Halted() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.halted()
}

// halted needs s.mu.
func (s *Service) halted() error {
	switch {
	case s.latestRestore.Value.Pending():
		return restore.ErrPending
	case s.isCopy():
		return restore.ErrCopy
	}
	return nil
}

// CheckRestorePending is Halted, but also refuses until the journals have had their chance to show a restore.
func (s *Service) CheckRestorePending(ctx context.Context) error {
	// Callers give up on that refusal, and the restore may just have been acknowledged.
	if s.Halted() != nil {
		if _, err := s.readRecords(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.halted(); err != nil || s.allProbed() {
		return err
	}
	return errNoView
}

// Refresh implements restore.Executors.
func (s *Service) Refresh(ctx context.Context) (latest restore.Restore, isCopy bool, err error) {
	_, err = s.readRecords(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latestRestore.Value, s.isCopy(), err
}

// Halt stops new calls on every server, until an operator acknowledges the restore.
func (s *Service) Halt(ctx context.Context, cause string) error {
	latest, err := restore.Latest(ctx, s.store)
	if err != nil {
		return err
	}
	return s.halt(ctx, latest, cause)
}

func (s *Service) halt(ctx context.Context, latest storage.Row[restore.Restore], cause string) error {
	s.invalidateView()
	if err := restore.Notice(ctx, s.store, latest, cause); err != nil {
		return err
	}
	_, err := s.readRecords(ctx)
	return err
}

// InService implements restore.Executors.
func (s *Service) InService(ctx context.Context) ([]string, error) { return s.records.InService(ctx) }

// Journal reaches the journal of an executor in service.
func (s *Service) Journal(ctx context.Context, name string) (restore.Journal, error) {
	row, err := s.records.Find(ctx, name)
	if err != nil {
		return restore.Journal{}, err
	}
	client, err := s.Client(ctx, name)
	if err != nil {
		return restore.Journal{}, err
	}
	info, err := executor.Identify(ctx, client, row.Value.PublicKey, probeTimeout)
	if err != nil {
		return restore.Journal{}, err
	}
	return restore.OpenJournal(ctx, s.store, row.Value.Executor, client, info)
}

// CompareJournal halts if an executor's journal has a call that the database lacks.
func (s *Service) CompareJournal(ctx context.Context, name string) error {
	return s.haltIfCallsLost(ctx, name, func() error {
		journal, err := s.Journal(ctx, name)
		if err != nil {
			return err
		}
		return journal.CompareEntries(ctx)
	})
}

// haltIfCallsLost runs a comparison with an executor's journal, unless a restore is pending already.
func (s *Service) haltIfCallsLost(ctx context.Context, name string, compare func() error) error {
	before, err := restore.Latest(ctx, s.store)
	if err == nil && before.Value.Pending() && !errors.Is(s.Halted(), restore.ErrPending) {
		_, err = s.readRecords(ctx)
	}
	if err != nil || before.Value.Pending() {
		return err
	}
	if err := compare(); !errors.Is(err, restore.ErrCallsLost) {
		return err
	}
	return s.halt(ctx, before, fmt.Sprintf("the journal of executor %s has calls that the database lacks", name))
}

// Acknowledge tells an executor that the database has its final reports on some operations.
func (s *Service) Acknowledge(ctx context.Context, name string, operations []string) error {
	if err := s.checkWritable(name); err != nil {
		return err
	}
	journal, err := s.Journal(ctx, name)
	if err != nil {
		return err
	}
	return journal.Acknowledge(ctx, operations)
}
