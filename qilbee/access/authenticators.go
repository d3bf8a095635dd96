package access

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
)

// maxNameBytes bounds the subject and the key ID that a host gives. They are part of records' keys.
const maxNameBytes = 256

// Authenticator turns a bearer token into a caller.
type Authenticator interface {
	// Authenticate returns a contracts.Unauthenticated refusal for a token that
	// is unknown, expired or revoked. It is asked on every request (I10).
	//
	// The caller's tenant must pass contracts.CheckTenant. Its subject is 1 to 256
	// bytes of text with no control characters, and does not start with _.
	Authenticate(ctx context.Context, token string) (contracts.Principal, error)
}

// Checked refuses the callers of a host's authenticator whose names the platform cannot store, or keeps for itself.
func Checked(host Authenticator) Authenticator { return checked{host} }

type checked struct{ host Authenticator }

func (c checked) Authenticate(ctx context.Context, token string) (contracts.Principal, error) {
	caller, err := c.host.Authenticate(ctx, token)
	if err != nil {
		return contracts.Principal{}, err
	}
	if err := cmp.Or(contracts.CheckTenant(caller.Tenant), checkHostNames(caller)); err != nil {
		return contracts.Principal{}, contracts.Forbidden.Errorf(
			"the host's authenticator gave a caller that cannot be used: %v", err,
		)
	}
	return caller, nil
}

func checkHostNames(caller contracts.Principal) error {
	storable := func(name string) bool {
		return len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
	}
	switch {
	case caller.Subject == "":
		return errors.New("it has no subject")
	case strings.HasPrefix(caller.Subject, "_"):
		return errors.New("subjects that start with _ are reserved for the platform")
	case !storable(caller.Subject) || !storable(caller.Key):
		return errors.New("its subject and its key must be text of at most 256 bytes, with no control characters")
	}
	return nil
}

// Beside returns an authenticator that takes the directory's keys as well as a host's tokens.
func (d Directory) Beside(host Authenticator) Authenticator { return beside{d, host} }

type beside struct{ keys, host Authenticator }

func (b beside) Authenticate(ctx context.Context, token string) (contracts.Principal, error) {
	// The host may pass a token on to its identity provider, which must not get a key.
	if strings.HasPrefix(token, tokenPrefix) {
		return b.keys.Authenticate(ctx, token)
	}
	caller, refusal := b.host.Authenticate(ctx, token)
	if !errors.Is(refusal, contracts.Unauthenticated) {
		return caller, refusal
	}
	// TrustOperatorToken takes a token of any form.
	if caller, err := b.keys.Authenticate(ctx, token); !errors.Is(err, contracts.Unauthenticated) {
		return caller, err
	}
	return contracts.Principal{}, refusal
}
