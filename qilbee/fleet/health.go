package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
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
			f.log.WarnContext(ctx, "list the executors", "error", err)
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

// list reads every executor's record.
func (f *Fleet) list(ctx context.Context) ([]*member, error) {
	began := time.Now()
	rows, err := executors.Scan(ctx, f.store, storage.Query{Limit: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	members := make([]*member, len(rows))
	for i, row := range rows {
		members[i] = f.learn(row)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listed = began
	return members, nil
}

// Suspect keeps new work from an executor until it passes a probe, which starts at once.
func (f *Fleet) Suspect(name string, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.setFault(f.members[name], cause)
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// learn takes in an executor's record, unless a newer one is known.
func (f *Fleet) learn(row storage.Row[contracts.Executor]) *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.members[row.Value.Name]
	if m == nil {
		m = &member{fault: errUnprobed}
		f.members[row.Value.Name] = m
	}
	if row.Version > m.version {
		m.record, m.version = row.Value, row.Version
	}
	return m
}

// probe needs m.probing.
func (f *Fleet) probe(ctx context.Context, m *member) {
	f.mu.Lock()
	record, held, ailing := m.record, m.link, m.fault != nil
	f.mu.Unlock()

	var info executor.Info
	err := ErrRetired
	if record.State == contracts.ExecutorRetired {
		held = link{}
	} else if held, err = f.relink(ctx, record, held, ailing); err == nil {
		info, err = examine(ctx, held.client, record)
	}
	if ctx.Err() == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		m.link, m.info = held, info
		f.setFault(m, err)
	}
}

// relink reads the credential again when that is due. While the keeper of
// secrets is away, the one in hand serves new calls for the time of the hold,
// and questions about old calls for as long as it takes.
func (f *Fleet) relink(ctx context.Context, record contracts.Executor, held link, ailing bool) (link, error) {
	if !ailing && held.doubtedSince.IsZero() && held.registration.Equal(record.RegisteredAt) && time.Since(held.readAt) < rereadInterval {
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
		f.log.WarnContext(ctx, "using an executor's credential from memory", "executor", record.Name, "for", f.hold.String(), "error", err)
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

// examine checks that an executor is still as it was registered.
func examine(ctx context.Context, client executor.Executor, record contracts.Executor) (executor.Info, error) {
	info, err := identify(ctx, client, record.PublicKey)
	switch {
	case err != nil:
	case info.Runtime != record.Runtime:
		err = fmt.Errorf("its runtime has changed to %s (%s): register it again, for new profiles", info.Runtime.Name, info.Runtime.Digest.Short())
	case info.Capacity == 0:
		err = errors.New("it is shutting down")
	}
	return info, err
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
// Surveyed is whether it has probed each of them since it started.
func (f *Fleet) Health() (statuses []contracts.ExecutorStatus, surveyed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	surveyed = !f.listed.IsZero()
	for _, name := range slices.Sorted(maps.Keys(f.members)) {
		statuses = append(statuses, f.members[name].status())
		surveyed = surveyed && !errors.Is(f.members[name].fault, errUnprobed)
	}
	return statuses, surveyed
}

// status needs f.mu.
func (m *member) status() contracts.ExecutorStatus {
	if m.fault != nil {
		return contracts.ExecutorStatus{Executor: m.record, Fault: m.fault.Error()}
	}
	return contracts.ExecutorStatus{Executor: m.record, Healthy: true, Held: new(m.info.Held)}
}
