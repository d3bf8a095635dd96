package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/memo"
)

const (
	// An address may fail to authenticate failureRate times a second, after a first failureBurst.
	failureRate, failureBurst = 50, 200
	// lookupPatience is how long a token from an address over that limit waits to be looked up.
	lookupPatience = 2 * time.Second
)

// ErrTooManyFailures is the refusal of a request past a FailureLimit.
var ErrTooManyFailures = contracts.Overloaded.Retryf("too many requests from this address had no valid key")

// FailureLimit keeps requests with no valid key from loading the database, or a host's
// authenticator. Behind a proxy all callers share an address, so a token that has worked
// is never held up. The zero value is ready, and it is safe for concurrent use.
type FailureLimit struct {
	byNetwork memo.Cache[netip.Prefix, *rate.Limiter]
	worked    memo.Cache[[sha256.Size]byte, bool]
}

// Try looks a token up, when its address may. A contracts.Unauthenticated from lookup counts as a failure.
func (f *FailureLimit) Try(ctx context.Context, remoteAddr, token string, lookup func() error) error {
	hash, from := sha256.Sum256([]byte(token)), networkOf(remoteAddr)
	worked, _ := f.worked.Get(hash)
	limiter, _ := f.byNetwork.Get(from)
	overLimit := !worked && limiter != nil && limiter.Tokens() < 1
	if overLimit {
		turn, cancel := context.WithTimeout(ctx, lookupPatience)
		defer cancel()
		if token == "" || limiter.Wait(turn) != nil {
			return ErrTooManyFailures
		}
	}

	err := lookup()
	failed := errors.Is(err, contracts.Unauthenticated)
	if (err == nil && !worked) || (failed && worked) {
		f.worked.Put(hash, err == nil, 128)
	}
	if !failed {
		return err
	}
	if limiter == nil {
		limiter = rate.NewLimiter(failureRate, failureBurst)
		f.byNetwork.Put(from, limiter, 256)
	}
	if overLimit || !limiter.Allow() {
		return ErrTooManyFailures
	}
	return err
}

// networkOf is an IPv4 address, or the /64 of an IPv6 one, which one host can have whole.
func networkOf(remoteAddr string) netip.Prefix {
	peer, _ := netip.ParseAddrPort(remoteAddr)
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return network
}
