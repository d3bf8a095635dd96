package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/storage"
)

const (
	probeInterval = time.Second
	probeTimeout  = 3 * time.Second
)

var errUnprobed = errors.New("it has not been probed yet")

// Run probes the executors until ctx ends. A slow one delays no other's probe.
func (f *Fleet) Run(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for ctx.Err() == nil {
		rows, err := executors.Scan(ctx, f.store, storage.Query{Limit: math.MaxInt32})
		if err != nil && ctx.Err() == nil {
			f.log.WarnContext(ctx, "list the executors", "error", err)
		}
		for _, row := range rows {
			if f.beginProbe(row.Value.Name) {
				probes.Go(func() { f.probe(ctx, row.Value) })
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
	f.setFault(f.member(name), name, cause)
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *Fleet) beginProbe(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.member(name)
	idle := !m.probing
	m.probing = true
	return idle
}

func (f *Fleet) probe(ctx context.Context, record contracts.Executor) {
	var info executor.Info
	client, err := f.dial(ctx, record)
	if err == nil {
		info, err = ask(ctx, client, record.PublicKey)
	}
	switch {
	case err != nil:
	case info.Runtime != record.Runtime:
		err = fmt.Errorf("its runtime is %s (%s), not the one pinned: register it again", info.Runtime.Name, info.Runtime.Digest.Short())
	case info.Capacity == 0:
		err = errors.New("it is shutting down")
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.member(record.Name)
	m.probing = false
	// A registration may have overtaken this probe.
	if ctx.Err() == nil && !record.RegisteredAt.Before(m.record.RegisteredAt) {
		m.record, m.client, m.info = record, client, info
		f.setFault(m, record.Name, err)
	}
}

func (f *Fleet) dial(ctx context.Context, record contracts.Executor) (executor.Executor, error) {
	credential, err := f.secrets.Get(ctx, credentialName(record.Name))
	if err != nil {
		return nil, fmt.Errorf("read its credential: %w", err)
	}
	return f.connect(record.URL, credential)
}

// ask checks that an executor is the one whose key was pinned.
func ask(ctx context.Context, client executor.Executor, publicKey string) (executor.Info, error) {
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

// member needs f.mu.
func (f *Fleet) member(name string) *member {
	if f.members[name] == nil {
		f.members[name] = &member{fault: errUnprobed}
	}
	return f.members[name]
}

// setFault needs f.mu.
func (f *Fleet) setFault(m *member, name string, fault error) {
	if fault != nil && m.fault == nil {
		f.log.Warn("an executor gets no new work", "executor", name, "cause", fault)
	}
	m.fault = fault
}
