package quota

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// view is what one server knows of a tenant's quotas and of their use. Asking it reads nothing from the store.
type view struct {
	mu     sync.Mutex
	quotas []contracts.QuotaUse
	// asked is whether work has come since the last Update.
	asked bool
}

// AwaitUpdates has new work wait until ready is called, so that a server
// which has just started admits nothing past a quota. Call it before any other method.
func (q *Quota) AwaitUpdates() (ready func()) {
	q.starting = make(chan struct{})
	return sync.OnceFunc(func() { close(q.starting) })
}

// Update replaces a tenant's quotas. Within a period their use never falls, since the totals lag behind Spend.
func (q *Quota) Update(tenant string, quotas []contracts.QuotaUse) {
	v := &q.limiterOf(tenant).view
	v.mu.Lock()
	defer v.mu.Unlock()
	quotas = slices.Clone(quotas)
	for i, fresh := range quotas {
		for _, old := range v.quotas {
			if fresh.Per != "" && old.Resource == fresh.Resource && old.Per == fresh.Per &&
				old.ResetsAt.Equal(fresh.ResetsAt) {
				quotas[i].Used = max(quotas[i].Used, old.Used)
			}
		}
	}
	v.quotas, v.asked = quotas, false
}

// NeedsUpdate reports whether a tenant has asked for work since its last Update, or one of its periods has ended.
func (q *Quota) NeedsUpdate(tenant string, now time.Time) bool {
	v := &q.limiterOf(tenant).view
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.asked || slices.ContainsFunc(v.quotas, func(u contracts.QuotaUse) bool {
		return u.Per != "" && !now.Before(u.ResetsAt)
	})
}

// Spend counts a call that this server has settled, so that a quota holds even while nothing totals usage.
func (q *Quota) Spend(call invocation.Invocation) {
	if call.Request.Rules().Hidden { // a refusal would tell what the tool did there (R6)
		return
	}
	v := &q.limiterOf(call.Tenant).view
	v.mu.Lock()
	defer v.mu.Unlock()
	for i, u := range v.quotas {
		switch outcome := call.Outcome(); {
		case u.Resource == contracts.ResourceCalls:
			v.quotas[i].Used++
		case u.Resource == contracts.ResourceCPU && outcome != nil && outcome.Usage.CPUMS != nil:
			v.quotas[i].Used += *outcome.Usage.CPUMS
		}
	}
}

// Check refuses new work, as contracts.QuotaExceeded, once its tenant has used up any quota.
func (q *Quota) Check(ctx context.Context, tenant string) error {
	if err := q.awaitReady(ctx); err != nil {
		return err
	}
	return q.limiterOf(tenant).view.check(usedUp)
}

// CheckStorage refuses to store some bytes, at least 1, past a tenant's quota on storage. Its caller
// may know that at least a number of bytes are stored, which is more recent than the totals.
func (q *Quota) CheckStorage(ctx context.Context, tenant string, stored, adding int64) error {
	if err := q.awaitReady(ctx); err != nil {
		return err
	}
	return q.limiterOf(tenant).view.check(func(u *contracts.QuotaUse) bool {
		u.Used = max(u.Used, stored)
		return u.Resource == contracts.ResourceStorage && u.Used+max(adding, 1) > u.Limit
	})
}

func (q *Quota) isReady() bool {
	select {
	case <-q.starting:
		return true
	default:
		return q.starting == nil
	}
}

func (q *Quota) awaitReady(ctx context.Context) error {
	if q.isReady() || wait.Signal(ctx, queueTimeout, q.starting) {
		return nil
	}
	return contracts.Unavailable.Retryf("this server has not yet read the tenants' quotas")
}

func usedUp(u *contracts.QuotaUse) bool { return u.Used >= u.Limit }

// check returns the refusal for the first quota that is exceeded, if any. exceeded gets a copy.
func (v *view) check(exceeded func(*contracts.QuotaUse) bool) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.asked = true
	for _, u := range v.quotas {
		if exceeded(&u) {
			return refusal(u)
		}
	}
	return nil
}

func (v *view) operatorLimitsStorage() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.ContainsFunc(v.quotas, func(u contracts.QuotaUse) bool {
		return u.ByOperator && u.Resource == contracts.ResourceStorage
	})
}

func refusal(u contracts.QuotaUse) error {
	whose, who := "the tenant's own", "its administrator"
	if u.ByOperator {
		whose, who = "the operator's", "the operator"
	}
	remedy := "it resets at " + u.ResetsAt.Format(time.RFC3339) + ", or"
	if u.Per == "" {
		remedy = "it does not reset, but erasing calls or a shorter retention frees storage, and"
	}
	return contracts.QuotaExceeded.Errorf("%s quota of %s has no room for this, with %s used: %s %s can raise it",
		whose, Describe(u.Quota), u.Resource.Format(u.Used), remedy, who)
}

// Describe names a quota, as in "100 calls a day".
func Describe(q contracts.Quota) string {
	switch amount := q.Resource.Format(q.Limit); q.Resource {
	case contracts.ResourceCalls:
		if q.Limit == 1 {
			return "1 call a " + string(q.Per)
		}
		return fmt.Sprintf("%s calls a %s", amount, q.Per)
	case contracts.ResourceCPU:
		return fmt.Sprintf("%s of processor time a %s", amount, q.Per)
	default:
		return amount + " of storage"
	}
}
