package join

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
)

const podField = "{pod}"

// A pod's name goes into a URL, so it must be one label of a host's name.
var isPodName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`).MatchString

// Verifier decides which tokens may join.
type Verifier interface {
	// Verify returns the name of the pod that a token was issued to. A token that
	// may not join is contracts.Unauthenticated, whose message the caller sees.
	Verify(ctx context.Context, token string) (pod string, err error)
}

// Config says who may join, and where they are reached.
type Config struct {
	Verifier Verifier
	// URL is an executor's address, with {pod} in place of its pod's name. An executor never chooses its own.
	URL string
}

// Check refuses a Config that could admit no executor.
func (c Config) Check(connect executor.Connector) error {
	if c.Verifier == nil || !strings.Contains(c.URL, podField) {
		return errors.New("joining needs a verifier of tokens, and a URL with " + podField + " in it")
	}
	// Digits, since they fit anywhere in a URL.
	_, err := connect(strings.ReplaceAll(c.URL, podField, "1"), "")
	return err
}

// Caller is a pod whose token has been verified.
type Caller struct{ pod, token string }

// Principal names the pod in logs and in the audit log. It has no capability.
func (c Caller) Principal() contracts.Principal {
	return contracts.Principal{Tenant: access.OperatorTenant, Grant: contracts.Grant{Subject: "pod:" + c.pod}}
}

// Authenticate verifies a pod's token.
func (s Service) Authenticate(ctx context.Context, token string) (Caller, error) {
	if s.Verifier == nil {
		return Caller{}, contracts.Unauthenticated.Errorf("this server lets no executor join: set executors.join")
	}
	pod, err := s.Verifier.Verify(ctx, token)
	switch {
	case errors.Is(err, contracts.Unauthenticated):
		return Caller{}, err
	case err != nil: // the caller may be anyone, so only the log has the cause
		s.Gate.Log.WarnContext(ctx, "verify a pod's token", "error", err)
		return Caller{}, contracts.Unavailable.Retryf("the token cannot be verified now: the server's log says why")
	case !isPodName(pod):
		return Caller{}, contracts.Unauthenticated.Errorf("the pod's name, %.80q, is not a DNS label", pod)
	}
	return Caller{pod, token}, nil
}
