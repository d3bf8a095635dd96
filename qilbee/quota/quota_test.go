package quota_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/quota"
)

func expectOverloaded(t *testing.T, err error, says string, retryAfter time.Duration) {
	t.Helper()
	if refusal, ok := errors.AsType[*contracts.Error](err); !ok || refusal.Code != contracts.Overloaded ||
		refusal.RetryAfter != retryAfter || !strings.Contains(refusal.Message, says) {
		t.Errorf("got %#v, want overloaded saying %q, for %v", err, says, retryAfter)
	}
}

func TestConcurrencyAndQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &quota.Quota{Default: quota.Limits{Queue: 2}, Tenants: map[string]quota.Limits{"flood": {Concurrency: 1}}}
		done, _ := q.Admit(t.Context(), "flood")
		queued := make(chan error)
		for range 2 {
			go func() {
				_, err := q.Admit(t.Context(), "flood")
				queued <- err
			}()
		}
		synctest.Wait()
		_, err := q.Admit(t.Context(), "flood")
		expectOverloaded(t, err, "1 calls in flight and 2 waiting", time.Second)
		if _, err := q.Admit(t.Context(), "quiet"); err != nil {
			t.Errorf("another tenant got %v", err)
		}

		done()
		if err := <-queued; err != nil {
			t.Errorf("the first in the queue got %v", err)
		}
		expectOverloaded(t, <-queued, "for 5s", time.Second)
	})
}

func TestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &quota.Quota{Default: quota.Limits{Rate: 0.4, Burst: 3}}
		admit := func() error {
			_, err := q.Admit(t.Context(), "flood")
			return err
		}
		if err := errors.Join(admit(), admit(), admit()); err != nil {
			t.Fatal(err)
		}
		expectOverloaded(t, admit(), "0.4 calls a second", 3*time.Second)
		time.Sleep(3 * time.Second) // of the bubble's clock
		if err := admit(); err != nil {
			t.Errorf("after Retry-After: %v", err)
		}
	})
}

func TestRoomAndRefunds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &quota.Quota{Default: quota.Limits{Concurrency: 1, Rate: 1, Burst: 2}}
		expectRoom := func(when string, want bool) {
			t.Helper()
			if q.HasRoom("a") != want {
				t.Errorf("%s, HasRoom is %t", when, !want)
			}
		}
		expectRoom("at first", true)
		done, _ := q.Admit(t.Context(), "a")
		expectRoom("at the limit of calls in flight", false)
		done()
		done, _ = q.Admit(t.Context(), "a")
		done()
		expectRoom("at the limit of the rate", false)
		q.Refund("a")
		expectRoom("after a refund", true)
	})
}

func TestOnlyATenantThatIsBeingRefusedIsGathered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &quota.Quota{Default: quota.Limits{Rate: 0.001, Burst: 1}}
		expectHeld := func(tenant string, want time.Duration) {
			t.Helper()
			start := time.Now()
			if q.Gather(t.Context(), tenant); time.Since(start) != want {
				t.Errorf("%s was held for %v, want %v", tenant, time.Since(start), want)
			}
		}
		q.Admit(t.Context(), "flood")
		expectHeld("flood", 0)
		q.Admit(t.Context(), "flood")
		time.Sleep(3 * time.Millisecond) // of the bubble's clock
		expectHeld("quiet", 0)
		expectHeld("flood", 7*time.Millisecond)
		time.Sleep(time.Second)
		expectHeld("flood", 0)
	})
}
