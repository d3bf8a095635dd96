package executorstore

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// openCallLimit is the most open calls, of all executors, that a list reads.
const openCallLimit = 10_000

// Leave records that an executor which joined is stopping, and whether its results have all been collected.
// It does nothing if the executor has joined again since seen was read.
func (s Store) Leave(ctx context.Context, seen contracts.Executor, collected bool) error {
	return storage.Transact(ctx, s.Store, func(tx *storage.Tx) error {
		row, err := s.Find(ctx, seen.Name)
		record := &row.Value
		if err != nil || !record.RegisteredAt.Equal(seen.RegisteredAt) || !record.MayKeepResults() ||
			(record.HasLeft() && !collected) {
			return err
		}
		record.LeftAt, record.Collected = cmp.Or(record.LeftAt, tx.Now), collected
		audit.Append(tx, access.OperatorTenant, contracts.AuditEntry{
			Actor: "pod:" + record.Pod, Action: "executor.leave", Target: record.Name,
			Detail: map[string]string{"collected": strconv.FormatBool(collected)},
		})
		return s.Stage(ctx, tx, row)
	})
}

// InService names the executors whose journals a restore must read: all but the retired. However
// long ago a backup says that one left, it may have come back since.
func (s Store) InService(ctx context.Context) (names []string, err error) {
	rows, err := s.All(ctx)
	for _, row := range rows {
		if row.Value.State != contracts.ExecutorRetired {
			names = append(names, row.Value.Name)
		}
	}
	return names, err
}

// CountOpenCalls sets OpenCalls of the executors that have left and are not retired, unless too many calls are open.
func (s Store) CountOpenCalls(ctx context.Context, statuses []contracts.ExecutorStatus) error {
	counted := func(e contracts.ExecutorStatus) bool { return e.HasLeft() && e.State != contracts.ExecutorRetired }
	if !slices.ContainsFunc(statuses, counted) {
		return nil
	}
	// Each open call is due for a check, and no other is.
	query := storage.Query{Index: storage.ByDue, DueBy: time.Now().Add(24 * time.Hour), Limit: openCallLimit}
	calls, err := callstore.Invocations.Salvage(ctx, s.Store, query)
	if err != nil || len(calls) == openCallLimit {
		return err
	}
	open := map[string]int{}
	for _, call := range storage.Undamaged(calls) {
		if !call.Value.State.Final() {
			open[call.Value.Executor]++
		}
	}
	for i, status := range statuses {
		if counted(status) {
			statuses[i].OpenCalls = new(open[status.Name])
		}
	}
	return nil
}

// WhyNeeded says why retiring an executor that has left could lose an outcome, or is empty.
func (s Store) WhyNeeded(ctx context.Context, record contracts.Executor) string {
	if !record.Collected {
		return "left before its results were collected: start it again on its volume"
	}
	statuses := []contracts.ExecutorStatus{{Executor: record}}
	switch err := s.CountOpenCalls(ctx, statuses); {
	case err != nil || statuses[0].OpenCalls == nil:
		return "may have open calls, which cannot be counted now"
	case *statuses[0].OpenCalls > 0:
		return "has open calls: start it again on its volume, or resolve them"
	}
	return ""
}
