package placement

import (
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

var errNoView = contracts.NoExecutor.Retryf("this server has no current view of the executors")

// readRecords reads every executor's record, and that of the latest restore.
func (s *Service) readRecords(ctx context.Context) ([]*member, error) {
	began := time.Now()
	rows, err := s.records.All(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := restore.Latest(ctx, s.store)
	if err != nil {
		return nil, err
	}
	// Last, so that it is no older than the identities in those records.
	identity, err := storage.Identity(ctx, s.store)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identities[identity] = true
	// Versions would not do, since a restore takes them back.
	newest := began.After(s.listed)
	members := make([]*member, len(rows))
	for i, row := range rows {
		m := s.members[row.Value.Name]
		if m == nil {
			m = &member{record: row.Value, damage: row.Damage, fault: errUnprobed, probed: began}
		} else if newest {
			m.record, m.damage = row.Value, row.Damage
		}
		members[i], s.members[row.Value.Name] = m, m
	}
	if !newest {
		return members, nil
	}
	if latest.Value.Pending() && !s.latestRestore.Value.Pending() {
		s.log.ErrorContext(ctx, "the database was restored: new calls are refused until you run qilbeed restore, "+
			"and then again with --acknowledge", "cause", latest.Value.Cause)
	}
	if !s.current() || latest.Version != s.latestRestore.Version || identity != s.identity {
		s.requireJournalCheck(members)
	}
	s.listed, s.latestRestore, s.identity = began, latest, identity
	return members, nil
}

// requireJournalCheck has the journals compared again, of the executors that the database now has. It needs s.mu.
func (s *Service) requireJournalCheck(listed []*member) {
	for _, m := range s.members {
		if !slices.Contains(listed, m) {
			m.record.State = contracts.ExecutorRetired
		}
	}
	s.recheckSince = time.Now()
	s.probeSoon()
}

// invalidateView gives out no work until the database has been read again.
func (s *Service) invalidateView() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.invalidated = time.Now()
}

// current needs s.mu.
func (s *Service) current() bool {
	return s.listed.After(s.invalidated) && time.Since(s.listed) <= staleView
}

// allProbed reports whether each executor has been probed since requireJournalCheck. One that
// is away does not stop the platform, and gets no work until it has answered. It needs s.mu.
func (s *Service) allProbed() bool {
	for _, m := range s.members {
		if m.inService() && m.probed.Before(s.recheckSince) {
			return false
		}
	}
	return s.current()
}

// ViewSince is when this server last found that the database may have been restored.
// What it read before then cannot be trusted by its version.
func (s *Service) ViewSince() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recheckSince
}
