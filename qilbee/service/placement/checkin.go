package placement

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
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
	collecting := record.Pod != "" && !record.Collected && s.halted() == nil
	needs := executor.CheckIn{Server: s.id, Placing: !stopping || m.busy > 0, Collecting: collecting}
	s.mu.Unlock()
	drainer, ok := client.(executor.Drainer)
	if !ok || !isOriginal || !slices.Contains(info.Features, executor.FeatureDrain) {
		return stopping
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	progress, _ := drainer.CheckIn(ctx, needs)
	if collecting && progress.Stopping && (progress.Empty || !record.HasLeft()) {
		if err := s.records.Leave(ctx, record, progress.Empty); err != nil {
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

// isGone reports whether an executor left with no result, and need not be probed until it joins again. A
// restore may have lost its return, so it is still probed once when the journals are compared. It needs s.mu.
func (s *Service) isGone(m *member) bool {
	return m.record.Collected && errors.Is(m.fault, errLeft) &&
		(m.probed.After(s.recheckSince) || m.record.Expired(time.Now()))
}

// collected is an executor that left with no result, so that an erasure need not reach it.
type collected struct{ executor.Executor }

func (collected) Unacknowledged(context.Context, string) ([]contracts.Ticket, error) { return nil, nil }
