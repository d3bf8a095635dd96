package usage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	activities storage.Table[contracts.Activity] = "usage_activity"

	activityWindow = 7 * 24 * time.Hour
)

func (s Service) stageActivity(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool string, calls []contracts.CallSummary,
) error {
	row, err := activities.Get(ctx, s.Gate.Store, in, tool)
	if err != nil {
		return err
	}
	for _, call := range calls {
		row.Value = count(row.Value, call)
	}
	row.Value = recent(row.Value, tx.Now)
	row.Put(tx)
	return nil
}

func count(a contracts.Activity, call contracts.CallSummary) contracts.Activity {
	hour := contracts.ActivityHour{Start: call.SettledAt.Truncate(time.Hour), Release: *call.Release}
	at, found := slices.BinarySearchFunc(a.Hours, hour, func(a, b contracts.ActivityHour) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Release, b.Release))
	})
	if !found {
		a.Hours = slices.Insert(a.Hours, at, hour)
	}
	switch {
	case call.State == contracts.StateSucceeded:
		a.Hours[at].Succeeded++
	case call.State == contracts.StateFailed && call.Code != contracts.FailInvalidInput: // that is the caller's mistake
		a.Hours[at].Failed++
	default:
		a.Hours[at].Other++
	}
	return a
}

func recent(a contracts.Activity, now time.Time) contracts.Activity {
	a.Hours = slices.DeleteFunc(
		a.Hours, func(h contracts.ActivityHour) bool { return now.Sub(h.Start) > activityWindow },
	)
	return a
}

// Activity counts a tool's calls by the hour. It is about a second behind them.
func (s Service) Activity(
	ctx context.Context, caller contracts.Principal, scope, tool string,
) (contracts.Activity, error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "activity.read", contracts.CanRead, contracts.CanAudit)
	if err == nil {
		err = contracts.CheckName("tool", tool)
	}
	if err != nil {
		return contracts.Activity{}, err
	}
	return s.Recent(ctx, permit.In, tool)
}

// Recent is Activity for a service that has authorised its caller.
func (s Service) Recent(ctx context.Context, in contracts.Namespace, tool string) (contracts.Activity, error) {
	row, err := activities.Get(ctx, s.Gate.Store, in, tool)
	return recent(row.Value, time.Now()), err
}
