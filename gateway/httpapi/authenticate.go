package httpapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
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

var (
	errNoKey           = contracts.Unauthenticated.Errorf("send a key in the header Authorization: Bearer TOKEN")
	errTooManyFailures = contracts.Overloaded.Retryf("too many requests from this address had no valid key")
)

// failureLimits keeps requests with no valid key from loading the database, or a host's
// authenticator. Behind a proxy all callers share an address, so valid keys must still get in.
type failureLimits struct {
	byNetwork memo.Cache[netip.Prefix, *rate.Limiter]
	// worked says whether a token authenticated when it last did or failed to.
	worked memo.Cache[[sha256.Size]byte, bool]
}

// authenticate runs before the body is read, so a stranger cannot make the server hold one.
func (s *server) authenticate(ctx huma.Context, next func(huma.Context)) {
	scheme, token, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	e := exchangeOf(ctx.Context())
	caller, err := s.identify(ctx.Context(), networkOf(ctx.RemoteAddr()), strings.TrimSpace(token))
	if err != nil {
		e.unlogged = errors.Is(err, errTooManyFailures)
		s.fail(ctx, err)
		return
	}
	e.caller = caller
	next(ctx)
}

func (s *server) identify(ctx context.Context, from netip.Prefix, token string) (contracts.Principal, error) {
	if token == "" {
		return contracts.Principal{}, s.failures.count(from, errNoKey)
	}
	hash := sha256.Sum256([]byte(token))
	worked, _ := s.failures.worked.Get(hash)
	limiter, _ := s.failures.byNetwork.Get(from)
	overLimit := !worked && limiter != nil && limiter.Tokens() < 1
	if overLimit {
		turn, cancel := context.WithTimeout(ctx, lookupPatience)
		defer cancel()
		if limiter.Wait(turn) != nil {
			return contracts.Principal{}, errTooManyFailures
		}
	}

	caller, err := s.Authenticator.Authenticate(ctx, token)
	invalid := errors.Is(err, contracts.Unauthenticated)
	if (err == nil && !worked) || (invalid && worked) {
		s.failures.worked.Put(hash, err == nil, 128)
	}
	switch {
	case invalid && overLimit:
		return caller, errTooManyFailures
	case invalid:
		return caller, s.failures.count(from, err)
	}
	return caller, err
}

// count returns the refusal of a failure, or past the limit, errTooManyFailures.
func (f *failureLimits) count(from netip.Prefix, refusal error) error {
	limiter, ok := f.byNetwork.Get(from)
	if !ok {
		limiter = rate.NewLimiter(failureRate, failureBurst)
		f.byNetwork.Put(from, limiter, 256)
	}
	if !limiter.Allow() {
		return errTooManyFailures
	}
	return refusal
}

// networkOf is an IPv4 address, or the /64 of an IPv6 one, which one host can have whole.
func networkOf(remoteAddr string) netip.Prefix {
	peer, _ := netip.ParseAddrPort(remoteAddr)
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	return network
}
