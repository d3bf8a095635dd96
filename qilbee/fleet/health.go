package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/storage"
)

const (
	probeInterval = time.Second
	probeTimeout  = 3 * time.Second
	// staleView is how long a server gives out work without having read the executors' records.
	staleView = 5 * time.Second
	// rereadInterval is how often a credential is read again when nothing says that it has changed.
	rereadInterval = 5 * time.Second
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
	// doubtedSince is when reading it again first failed, or zero.
	doubtedSince time.Time
}

// Run probes the executors until ctx ends. A slow one delays no other's probe.
func (f *Fleet) Run(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for ctx.Err() == nil {
		members, err := f.list(ctx)
		if err != nil && ctx.Err() == nil {
			f.blind()
			f.log.WarnContext(ctx, "list the executors", "error", err)
		}
		if err := f.followIdentity(ctx); err != nil && ctx.Err() == nil {
			f.log.WarnContext(ctx, "store the database's identity", "error", err)
		}
		for _, m := range members {
			if m.probing.TryLock() {
				probes.Go(func() {
					defer m.probing.Unlock()
					f.probe(ctx, m)
				})
			}
		}
		select {
		case <-time.After(probeInterval):
		case <-f.wake:
		case <-ctx.Done():
		}
	}
}

// Suspect keeps new work from an executor until it passes a probe, which starts at once.
func (f *Fleet) Suspect(name string, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.setFault(f.members[name], cause)
	f.probeSoon()
}

func (f *Fleet) probeSoon() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// probe needs m.probing.
func (f *Fleet) probe(ctx context.Context, m *member) {
	f.mu.Lock()
	began, record, held, ailing, survey := time.Now(), m.record.Executor, m.link, m.fault != nil, !m.surveyed.After(
		f.doubted,
	)
	inService, damage := m.inService(), m.damage
	f.mu.Unlock()

	var info executor.Info
	err := cmp.Or(damage, ErrRetired)
	if !inService {
		held = link{}
	} else if held, err = f.relink(ctx, record, held, ailing); err == nil {
		info, err = identify(ctx, held.client, record.PublicKey)
	}
	if err == nil && f.ledger != nil {
		err = f.compare(ctx, survey, func() (Journal, error) { return f.journal(ctx, record, held.client, info) })
	}
	// That is no fault of the executor's, and nothing runs until the journals have been compared again.
	if errors.Is(err, storage.ErrUnavailable) {
		f.blind()
		err = nil
	}
	if ctx.Err() == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if m.link, m.info, m.probed = held, info, began; err == nil && survey {
			m.surveyed = began
		}
		if inService && f.servesAnother(m.record) {
			err = errCopy
		}
		err = cmp.Or(err, examine(info, record))
		f.setFault(m, err)
	}
}

// relink reads the credential again when that is due. While the keeper of
// secrets is away, the one in hand serves new calls for the time of the hold,
// and questions about old calls for as long as it takes.
func (f *Fleet) relink(ctx context.Context, record contracts.Executor, held link, ailing bool) (link, error) {
	if !ailing && held.doubtedSince.IsZero() && held.registration.Equal(record.RegisteredAt) &&
		time.Since(held.readAt) < rereadInterval {
		return held, nil
	}
	client, err := f.dial(ctx, record)
	switch {
	case err == nil:
		return link{client: client, registration: record.RegisteredAt, readAt: time.Now()}, nil
	case held.client == nil || errors.Is(err, storage.ErrNotFound):
		return link{}, err
	case held.doubtedSince.IsZero():
		held.doubtedSince = time.Now()
		f.log.WarnContext(
			ctx, "using an executor's credential from memory", "executor", record.Name, "for", f.hold.String(), "error",
			err,
		)
	}
	if time.Since(held.doubtedSince) >= f.hold {
		return held, fmt.Errorf("its credential has gone unconfirmed for over %v: %w", f.hold, err)
	}
	return held, nil
}

func (f *Fleet) dial(ctx context.Context, record contracts.Executor) (executor.Executor, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	credential, err := f.secrets.Get(ctx, CredentialName(record.Name))
	if err != nil {
		return nil, fmt.Errorf("read its credential: %w", err)
	}
	return f.connect(record.URL, credential)
}

// examine checks that an executor is still as it was registered, and takes work.
func examine(info executor.Info, record contracts.Executor) error {
	switch {
	case info.Runtime != record.Runtime:
		return fmt.Errorf(
			"its runtime has changed to %s (%s): register it again, for new profiles", info.Runtime.Name,
			info.Runtime.Digest.Short(),
		)
	case info.Obstacle != "":
		return errors.New(info.Obstacle)
	case info.Capacity == 0:
		return errors.New("it is shutting down")
	}
	return nil
}

// identify checks that an executor is the one whose key was pinned.
func identify(ctx context.Context, client executor.Executor, publicKey string) (executor.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := client.Info(ctx)
	switch {
	case err != nil:
	case info.Protocol != executor.Protocol:
		err = fmt.Errorf("it speaks protocol %d, and this server speaks %d", info.Protocol, executor.Protocol)
	case info.PublicKey != publicKey:
		err = errors.New("its signing key is not the one given")
	}
	return info, err
}

// setFault needs f.mu.
func (f *Fleet) setFault(m *member, fault error) {
	if fault != nil && m.fault == nil {
		f.log.Warn("an executor gets no new work", "executor", m.record.Name, "cause", fault)
	}
	m.fault = fault
}

// Health is this server's view of every executor that it knows, by name.
// Surveyed is whether it has probed each of them since it last lost sight of the database.
func (f *Fleet) Health() (statuses []contracts.ExecutorStatus, surveyed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(f.members)) {
		statuses = append(statuses, f.members[name].status())
	}
	return statuses, f.surveyed()
}

// status needs f.mu.
func (m *member) status() contracts.ExecutorStatus {
	if m.fault != nil {
		return contracts.ExecutorStatus{Executor: m.record.Executor, Fault: m.fault.Error()}
	}
	return contracts.ExecutorStatus{Executor: m.record.Executor, Healthy: true, Held: new(m.info.Held)}
}
