package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

const (
	probeInterval = time.Second
	probeTimeout  = 3 * time.Second
	// staleView is how long a server gives out work without having read the executors' records.
	staleView = 5 * time.Second
	// rereadInterval is how often a credential is read again when nothing says that it has changed.
	rereadInterval = 5 * time.Second
	// leftInterval replaces probeInterval for an executor that left with results, and has stopped answering.
	leftInterval = 30 * time.Second
)

var (
	errUnprobed = errors.New("it has not been probed yet")
	// ErrRetired is why a retired executor cannot be reached.
	ErrRetired = errors.New("it is retired")
)

// link is how to reach an executor, under a credential held in memory.
type link struct {
	client executor.Executor
	// registration is the one for which the credential was read, at readAt.
	registration, readAt time.Time
	// unconfirmedSince is when reading it again first failed, or zero.
	unconfirmedSince time.Time
}

// Run probes the executors until ctx ends. A slow one delays no other's probe.
func (s *Service) Run(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for ctx.Err() == nil {
		members, err := s.readRecords(ctx)
		if err != nil && ctx.Err() == nil {
			s.invalidateView()
			s.log.WarnContext(ctx, "list the executors", "error", err)
		}
		if err := s.followIdentity(ctx); err != nil && ctx.Err() == nil {
			s.log.WarnContext(ctx, "store the database's identity", "error", err)
		}
		for _, m := range members {
			if s.needsProbe(m) && m.probing.TryLock() {
				probes.Go(func() {
					defer m.probing.Unlock()
					s.probe(ctx, m)
				})
			}
		}
		wait.Signal(ctx, probeInterval, s.wake)
	}
}

// needsProbe leaves out the executors that are retired or have left. Those come back only by joining.
func (s *Service) needsProbe(m *member) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !m.inService():
		return !errors.Is(m.fault, ErrRetired)
	case !m.record.HasLeft() || !errors.Is(m.fault, errLeft) || m.probed.Before(s.recheckSince):
		return true // a restore may have lost its return
	}
	// One that missed a probe while it stops is still waiting for this server.
	return !m.record.Collected &&
		(time.Since(m.answered) < executor.CollectingLease || time.Since(m.probed) >= leftInterval)
}

// ProbeOnce probes each executor that has not left, and halts nothing. It is for a Service that is not Run.
func (s *Service) ProbeOnce(ctx context.Context) ([]contracts.ExecutorStatus, error) {
	s.diagnosing = true
	members, err := s.readRecords(ctx)
	for _, m := range members {
		if !m.record.HasLeft() {
			s.probe(ctx, m)
		}
	}
	statuses, _ := s.Health()
	return statuses, err
}

// Suspect keeps new work from an executor until it passes a probe, which starts at once.
func (s *Service) Suspect(name string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setFault(s.members[name], cause)
	s.probeSoon()
}

func (s *Service) probeSoon() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// probe needs m.probing.
func (s *Service) probe(ctx context.Context, m *member) {
	s.mu.Lock()
	began, record, held, faulty := time.Now(), m.record.Executor, m.link, m.fault != nil
	inService, damage, compareEntries := m.inService(), m.damage, !m.compared.After(s.recheckSince)
	s.mu.Unlock()

	var info executor.Info
	err := cmp.Or(damage, ErrRetired)
	if !inService {
		held = link{}
	} else if held, err = s.refreshLink(ctx, record, held, faulty); err == nil {
		info, err = executor.Identify(ctx, held.client, record.PublicKey, probeTimeout)
	}
	answered := err == nil
	if answered && !s.diagnosing {
		if s.checkIn(ctx, m, held.client, info) {
			info.Capacity = 0
		}
		err = s.haltIfCallsLost(ctx, record.Name, func() error {
			journal, err := restore.OpenJournal(ctx, s.store, record, held.client, info)
			switch {
			case err != nil:
				return err
			case compareEntries:
				return journal.CompareEntries(ctx)
			}
			return journal.CompareMarks()
		})
	}
	// That is no fault of the executor's, and nothing runs until the journals have been compared again.
	if errors.Is(err, storage.ErrUnavailable) {
		s.invalidateView()
		err = nil
	}
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.link, m.info, m.probed = held, info, began
	if answered {
		m.answered = began
	}
	if err == nil && compareEntries {
		m.compared = began
	}
	if inService && s.servesAnother(m.record) {
		err = restore.ErrCopy
	} else if err == nil {
		err = checkUnchanged(info, record)
	}
	if inService && record.HasLeft() && !errors.Is(err, errStopping) {
		err = errLeft
	}
	s.setFault(m, err)
}

// refreshLink reads the credential again when that is due. While the keeper of
// secrets is away, the one in hand serves new calls for the time of the hold,
// and questions about old calls for as long as it takes.
func (s *Service) refreshLink(ctx context.Context, record contracts.Executor, held link, faulty bool) (link, error) {
	if !faulty && held.unconfirmedSince.IsZero() && held.registration.Equal(record.RegisteredAt) &&
		time.Since(held.readAt) < rereadInterval {
		return held, nil
	}
	client, err := s.dial(ctx, record)
	switch {
	case err == nil:
		return link{client: client, registration: record.RegisteredAt, readAt: time.Now()}, nil
	case held.client == nil || errors.Is(err, storage.ErrNotFound):
		return link{}, err
	case held.unconfirmedSince.IsZero():
		held.unconfirmedSince = time.Now()
		s.log.WarnContext(
			ctx, "using an executor's credential from memory", "executor", record.Name, "for", s.hold.String(), "error",
			err,
		)
	}
	if time.Since(held.unconfirmedSince) >= s.hold {
		return held, fmt.Errorf("its credential has gone unconfirmed for over %v: %w", s.hold, err)
	}
	return held, nil
}

func (s *Service) dial(ctx context.Context, record contracts.Executor) (executor.Executor, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	credential, err := s.secrets.Get(ctx, executorstore.CredentialName(record.Name))
	if err != nil {
		return nil, fmt.Errorf("read its credential: %w", err)
	}
	return s.connect(record.URL, credential)
}

// checkUnchanged checks that an executor is still as it was registered, and takes work.
// Its other runtimes may come and go, which stops only their own calls.
func checkUnchanged(info executor.Info, record contracts.Executor) error {
	switch {
	case info.Capacity == 0:
		return errStopping
	case info.Runtime != record.Runtime:
		const changed = "its runtime has changed to %s: register it again, for new profiles"
		return fmt.Errorf(changed, info.Runtime)
	case info.Obstacle != "":
		return errors.New(info.Obstacle)
	}
	return nil
}

// setFault needs s.mu.
func (s *Service) setFault(m *member, fault error) {
	if fault != nil && m.fault == nil {
		level := slog.LevelWarn
		if errors.Is(fault, errStopping) || errors.Is(fault, errLeft) {
			level = slog.LevelInfo
		}
		const message = "an executor gets no new work"
		s.log.Log(context.Background(), level, message, "executor", m.record.Name, "cause", fault)
	}
	if fault == nil {
		m.faultSince = time.Time{}
	} else if m.faultSince.IsZero() {
		m.faultSince = time.Now()
	}
	m.fault = fault
}

// Health is this server's view of every executor that has not left, by name.
// allProbed is whether it has probed each of them since it last could not read the database.
func (s *Service) Health() (statuses []contracts.ExecutorStatus, allProbed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.members)) {
		if m := s.members[name]; !m.record.HasLeft() {
			statuses = append(statuses, m.status())
		}
	}
	return statuses, s.allProbed()
}

// status needs s.mu.
func (m *member) status() contracts.ExecutorStatus {
	if m.fault != nil {
		return contracts.ExecutorStatus{Executor: m.record.Executor, Fault: m.fault.Error(), FaultSince: m.faultSince}
	}
	return contracts.ExecutorStatus{Executor: m.record.Executor, Healthy: true, Held: new(m.info.Held)}
}
