package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/memo"
)

const (
	// An address may fail to authenticate failureRate times a second, after a first failureBurst.
	failureRate, failureBurst = 50, 200
	// Tokens from addresses over that limit are looked up lookupsAtOnce at a time, in the order that they came.
	lookupsAtOnce = 4
	// failureDelay is the longest that a failure over the limit is held, which slows its sender down.
	failureDelay = time.Second
)

// ErrTooManyFailures is the refusal of a request past a FailureLimit.
var ErrTooManyFailures = contracts.Overloaded.Retryf("too many requests from this address had no valid key")

// FailureLimit keeps requests with no valid key from loading the database, or a host's
// authenticator. Behind a proxy all callers share an address, so it refuses no valid
// token, and never holds up one that has worked. The zero value is ready, and it is safe for concurrent use.
type FailureLimit struct {
	byNetwork memo.Cache[netip.Prefix, *rate.Limiter]
	worked    memo.Cache[[sha256.Size]byte, bool]

	once    sync.Once
	lookups *semaphore.Weighted
}

// Try looks a token up. A contracts.Unauthenticated from lookup is a failure, and past the limit becomes ErrTooManyFailures.
func (f *FailureLimit) Try(ctx context.Context, remoteAddr, token string, lookup func() error) error {
	hash := sha256.Sum256([]byte(token))
	if worked, _ := f.worked.Get(hash); !worked && f.overLimit(remoteAddr) {
		return f.count(ctx, remoteAddr, hash, f.queueLookup(ctx, lookup))
	}
	return f.count(ctx, remoteAddr, hash, lookup())
}

// count notes what a lookup returned, and holds a failure that is past the limit.
func (f *FailureLimit) count(ctx context.Context, remoteAddr string, hash [sha256.Size]byte, err error) error {
	worked, _ := f.worked.Get(hash)
	failed := errors.Is(err, contracts.Unauthenticated)
	if (err == nil && !worked) || (failed && worked) {
		f.worked.Put(hash, err == nil, 128)
	}
	if !failed {
		return err
	}
	from := networkOf(remoteAddr)
	limiter, _ := f.byNetwork.Get(from)
	if limiter == nil {
		limiter = rate.NewLimiter(failureRate, failureBurst)
		f.byNetwork.Put(from, limiter, 256)
	}
	if limiter.Allow() {
		return err
	}
	held, cancel := context.WithTimeout(ctx, failureDelay)
	defer cancel()
	// With too many waiting to get a turn in time, Wait returns at once.
	if limiter.Wait(held) != nil {
		<-held.Done()
	}
	return ErrTooManyFailures
}

// TryStrictly is Try for a lookup that loads another system. Past the limit, it looks up only a token that has worked.
func (f *FailureLimit) TryStrictly(ctx context.Context, remoteAddr, token string, lookup func() error) error {
	hash := sha256.Sum256([]byte(token))
	if worked, _ := f.worked.Get(hash); worked {
		return f.count(ctx, remoteAddr, hash, lookup())
	}
	// Failures count only once they are known, so lookups that start together must take turns.
	return f.count(ctx, remoteAddr, hash, f.queueLookup(ctx, func() error {
		if f.overLimit(remoteAddr) {
			return contracts.Unauthenticated.Errorf("too many requests from this address had no valid token")
		}
		return lookup()
	}))
}

func (f *FailureLimit) overLimit(remoteAddr string) bool {
	limiter, _ := f.byNetwork.Get(networkOf(remoteAddr))
	return limiter != nil && limiter.Tokens() < 1
}

func (f *FailureLimit) queueLookup(ctx context.Context, lookup func() error) error {
	f.once.Do(func() { f.lookups = semaphore.NewWeighted(lookupsAtOnce) })
	if err := f.lookups.Acquire(ctx, 1); err != nil {
		return ErrTooManyFailures
	}
	defer f.lookups.Release(1)
	return lookup()
}

// networkOf is an IPv4 address, or the /64 of an IPv6 one, which one host can have whole.
func networkOf(remoteAddr string) netip.Prefix {
	peer, _ := netip.ParseAddrPort(remoteAddr)
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return network
}
