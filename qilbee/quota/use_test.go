package quota_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/quota"
)

var midnight = time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)

func dailyCalls(limit, used int64) []contracts.QuotaUse {
	calls := contracts.Quota{Resource: contracts.ResourceCalls, Limit: limit, Per: contracts.PerDay, ByOperator: true}
	return []contracts.QuotaUse{{Quota: calls, Used: used, ResetsAt: midnight}}
}

func settled(purpose invocation.Purpose) (call invocation.Invocation) {
	call.Tenant, call.Request.Purpose = "acme", purpose
	return call
}

func TestUseNeverFallsWithinAPeriod(t *testing.T) {
	var q quota.Quota
	q.Update("acme", dailyCalls(2, 1))
	q.Spend(settled(invocation.HiddenEvaluation))
	if !q.HasRoom("acme") {
		t.Fatal("a hidden case was counted")
	}
	q.Spend(settled(invocation.Live))
	q.Update("acme", dailyCalls(2, 1))
	if q.NeedsUpdate("acme", midnight.Add(-1)) || !q.NeedsUpdate("acme", midnight) {
		t.Error("an idle tenant needs an update when its period ends, and not before")
	}
	_, err := q.Admit(t.Context(), "acme")
	const want = "quota of 2 calls a day has no room for this, with 2 used: it resets at 2027-01-03T00:00:00Z"
	if !errors.Is(err, contracts.QuotaExceeded) || !strings.Contains(err.Error(), want) || q.HasRoom("acme") {
		t.Errorf("got %v", err)
	}
	if _, err := q.AdmitOngoing(t.Context(), "acme"); err != nil || !q.NeedsUpdate("acme", midnight.Add(-1)) {
		t.Errorf("work under way got %v, or the busy tenant needs no update", err)
	}
	tomorrow := dailyCalls(2, 0)
	tomorrow[0].ResetsAt = midnight.AddDate(0, 0, 1)
	q.Update("acme", tomorrow)
	if !q.HasRoom("acme") {
		t.Error("the new period has no room")
	}
}

func TestAServerAdmitsNothingBeforeItHasReadTheQuotas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q quota.Quota
		ready := q.AwaitUpdates()
		if _, err := q.Admit(t.Context(), "acme"); !errors.Is(err, contracts.Unavailable) || q.HasRoom("acme") {
			t.Errorf("got %v", err)
		}
		time.AfterFunc(time.Second, func() {
			q.Update("acme", dailyCalls(1, 1))
			ready()
		})
		if _, err := q.Admit(t.Context(), "acme"); !errors.Is(err, contracts.QuotaExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

// The bound is that of docs/reference/quotas.md, with the lag counted in calls.
func TestOvershootIsWithinItsBound(t *testing.T) {
	const servers, concurrency, limit = 2, 4, 100
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		lag := int64(random.IntN(2 * limit))
		var admitted, total int64
		var gateways [servers]quota.Quota
		var inFlight [servers][]func()
		for range 20 * limit {
			i := random.IntN(servers)
			q := &gateways[i]
			q.Default = quota.Limits{Concurrency: concurrency, Rate: 1e9}
			q.Update("acme", dailyCalls(limit, max(0, total-lag)))
			if random.IntN(3) > 0 && q.HasRoom("acme") {
				done, _ := q.Admit(t.Context(), "acme")
				admitted, inFlight[i] = admitted+1, append(inFlight[i], done)
			} else if len(inFlight[i]) > 0 {
				q.Spend(settled(invocation.Live))
				inFlight[i][0]()
				total, inFlight[i] = total+1, inFlight[i][1:]
			}
		}
		if most := limit + servers*concurrency + min(lag, (servers-1)*limit); admitted < limit || admitted > most {
			t.Errorf("seed %d: with a lag of %d, %d calls ran, want %d to %d", seed, lag, admitted, limit, most)
		}
	}
}
