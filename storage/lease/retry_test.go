package lease_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/storage/lease"
)

func TestAJobThatKeepsFailingIsTriedLessOftenUntilItSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const succeeds = 60
		var pauses []time.Duration
		last, done := time.Now(), make(chan struct{})
		run(t, withJobs(t, 1), 1, func(ctx context.Context, job *lease.Lease[string]) error {
			pauses, last = append(pauses, time.Since(last)), time.Now()
			switch len(pauses) {
			case succeeds:
				return job.Postpone(ctx, 0)
			case succeeds + 2:
				close(done)
			}
			return errors.New("it rests on a damaged record")
		})
		<-done
		got := []time.Duration{pauses[10], pauses[11], pauses[succeeds-1], pauses[succeeds+1]}
		want := []time.Duration{time.Second, 2 * time.Second, 16 * time.Second, time.Second}
		if !slices.Equal(got, want) {
			t.Errorf("the pauses were %v", pauses)
		}
	})
}
