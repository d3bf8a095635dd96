package placement

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/executor"
)

var (
	errStopping = errors.New("it is shutting down")
	errLeft     = errors.New("it has left")
)

// checkIn tells an executor what this server needs of it before it stops, and records that one which joined is
// leaving. It reports whether the executor is stopping. A failure is left to the next probe.
func (s *Service) checkIn(ctx context.Context, m *member, client executor.Executor, info executor.Info) bool {
	stopping := info.Capacity == 0
	s.mu.Lock()
	if stopping { // before busy is read, so that no slot is given after it
		s.setFault(m, errStopping)
	}
	record, isOriginal := m.record.Executor, !s.servesAnother(m.record)
	mayLeave := record.Pod != "" && !record.Collected
	needs := executor.CheckIn{Server: s.id, Placing: !stopping || m.busy > 0, Collected: record.Collected}
	needs.Collecting = mayLeave && s.halted() == nil // a halted platform collects nothing
	s.mu.Unlock()
	drainer, ok := client.(executor.Drainer)
	if !ok || !isOriginal || !slices.Contains(info.Features, executor.FeatureDrain) {
		return stopping
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	progress, _ := drainer.CheckIn(ctx, needs)
	collected := needs.Collecting && progress.Empty
	if mayLeave && progress.Stopping && (collected || !record.HasLeft()) {
		if err := s.records.Leave(ctx, record, collected); err != nil {
			s.log.WarnContext(ctx, "record that an executor has left", "executor", record.Name, "error", err)
		}
	}
	return stopping || progress.Stopping
}

// CheckOut spares the executors a wait for a server that has stopped. Call it once Run has returned.
func (s *Service) CheckOut(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	var sent sync.WaitGroup
	defer sent.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		drainer, ok := m.link.client.(executor.Drainer)
		if ok && m.busy == 0 && slices.Contains(m.info.Features, executor.FeatureDrain) {
			sent.Go(func() { _, _ = drainer.CheckIn(ctx, executor.CheckIn{Server: s.id}) })
		}
	}
}
