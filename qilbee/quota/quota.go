// Package quota keeps one tenant from taking a server's capacity from the rest, and within the quotas
// that are set on it for all servers together.
package quota

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// queueTimeout is how long a request may wait for its turn.
	queueTimeout = 5 * time.Second
	// For sheddingTime after a refusal, a tenant's requests are let go together, at each gatherInterval.
	sheddingTime, gatherInterval = 100 * time.Millisecond, 10 * time.Millisecond
)

// Limits bound one tenant at one server. A zero field takes its default.
type Limits struct {
	// Concurrency is how many of its calls may be in flight: 32.
	Concurrency int
	// Queue is how many more may wait for a turn: 128.
	Queue int
	// Rate is how many may start each second, after a first Burst: 500, and twice the rate.
	Rate  float64
	Burst int
	// StoredBytes is the size of all its files, at all servers together: 10 GiB.
	// A quota on storage that the operator sets at run time replaces it.
	StoredBytes int64
}

func (l Limits) or(fallback Limits) Limits {
	return Limits{
		cmp.Or(l.Concurrency, fallback.Concurrency),
		cmp.Or(l.Queue, fallback.Queue),
		cmp.Or(l.Rate, fallback.Rate),
		cmp.Or(l.Burst, fallback.Burst),
		cmp.Or(l.StoredBytes, fallback.StoredBytes),
	}
}

// Quota admits tenants' work. The zero value has the default limits, and it is safe for concurrent use.
type Quota struct {
	Default Limits
	// Tenants overrides Default, field by field.
	Tenants map[string]Limits

	mu       sync.Mutex
	limiters map[string]*limiter
	// starting, unless nil, is closed once the quotas have been read.
	starting chan struct{}
}

type limiter struct {
	limits Limits
	rate   *rate.Limiter
	// admitted counts the calls in flight and those in the queue, and running only those in flight.
	admitted, running *semaphore.Weighted
	// refused is when it last refused a request, or nil.
	refused atomic.Pointer[time.Time]
	view    view
}

// StoredBytes is the most that a tenant's files may come to, beside what CheckStorage allows.
func (q *Quota) StoredBytes(tenant string) int64 {
	if q.limiterOf(tenant).view.operatorLimitsStorage() {
		return math.MaxInt64
	}
	return cmp.Or(q.Tenants[tenant].or(q.Default).StoredBytes, 10<<30)
}

// Admit waits for the turn of a tenant's new work. Call done when the work has ended.
// A refusal is as from Check, or contracts.Overloaded, with a time after which to try again.
func (q *Quota) Admit(ctx context.Context, tenant string) (done func(), err error) {
	if err := q.Check(ctx, tenant); err != nil {
		return nil, err
	}
	if done, err = q.AdmitOngoing(ctx, tenant); err != nil {
		return nil, err
	}
	// The calls that it waited for may have used up a quota.
	if err := q.Check(ctx, tenant); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// AdmitOngoing is Admit for a step of work that is under way. No quota stops that, or a candidate would be blamed.
func (q *Quota) AdmitOngoing(ctx context.Context, tenant string) (done func(), err error) {
	l := q.limiterOf(tenant)
	if done, err = l.admit(ctx); err != nil {
		l.refused.Store(new(time.Now()))
	}
	return done, err
}

// HasRoom reports whether Admit would give a tenant its turn at once, as things stand.
func (q *Quota) HasRoom(tenant string) bool {
	l := q.limiterOf(tenant)
	if !q.isReady() || l.view.check(usedUp) != nil || l.rate.Tokens() < 1 || !l.running.TryAcquire(1) {
		return false
	}
	l.running.Release(1)
	return true
}

// Refund takes a request that was admitted, and proved to be no new work, off its tenant's rate.
func (q *Quota) Refund(tenant string) { q.limiterOf(tenant).rate.AllowN(time.Now(), -1) }

// Gather holds a request for a moment if its tenant's calls are being refused, and lets it go with the
// others that came meanwhile. A store can then make their reads in one batch, which keeps a refusal cheap.
func (q *Quota) Gather(ctx context.Context, tenant string) {
	if refused := q.limiterOf(tenant).refused.Load(); refused != nil && time.Since(*refused) < sheddingTime {
		wait.Sleep(ctx, time.Until(time.Now().Truncate(gatherInterval).Add(gatherInterval)))
	}
}

func (l *limiter) admit(ctx context.Context) (done func(), err error) {
	if !l.admitted.TryAcquire(1) {
		return nil, contracts.Overloaded.Retryf(
			"the tenant is at its limit of %d calls in flight and %d waiting", l.limits.Concurrency, l.limits.Queue,
		)
	}
	if err := l.enter(ctx); err != nil {
		l.admitted.Release(1)
		return nil, err
	}
	return func() {
		l.running.Release(1)
		l.admitted.Release(1)
	}, nil
}

func (l *limiter) enter(ctx context.Context) error {
	if !l.rate.Allow() {
		refill := time.Duration((1 - l.rate.Tokens()) / l.limits.Rate * float64(time.Second))
		return &contracts.Error{
			Code:       contracts.Overloaded,
			Message:    fmt.Sprintf("the tenant is over its limit of %g calls a second", l.limits.Rate),
			RetryAfter: refill.Truncate(time.Second) + time.Second,
		}
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	if l.running.Acquire(ctx, 1) != nil {
		return contracts.Overloaded.Retryf(
			"the tenant has been at its limit of %d calls in flight for %v", l.limits.Concurrency, queueTimeout,
		)
	}
	return nil
}

func (q *Quota) limiterOf(tenant string) *limiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.limiters == nil {
		q.limiters = map[string]*limiter{}
	}
	if q.limiters[tenant] == nil {
		limits := q.Tenants[tenant].or(q.Default).or(Limits{Concurrency: 32, Queue: 128, Rate: 500})
		q.limiters[tenant] = &limiter{
			limits:   limits,
			rate:     rate.NewLimiter(rate.Limit(limits.Rate), cmp.Or(limits.Burst, max(1, int(2*limits.Rate)))),
			admitted: semaphore.NewWeighted(int64(limits.Concurrency + limits.Queue)),
			running:  semaphore.NewWeighted(int64(limits.Concurrency)),
		}
	}
	return q.limiters[tenant]
}
