package learningfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/qilbee/trials/workflowhttp"
	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage"
)

// secretPrefix keeps a file from sending a host an executor's credential, or a tool's secret.
const secretPrefix = "learning/"

var (
	variablePattern       = regexp.MustCompile(`^[A-Z0-9_]{1,128}$`)
	errSecretsUnavailable = errors.New("secrets cannot be read")
)

// Bind checks the file's values and its tokens, and contacts no host. Tokens
// come from the environment, or from secrets, which may be unavailable for now.
func (f File) Bind(ctx context.Context, secrets storage.Secrets) (trials.Config, error) {
	bound := trials.Config{Automatic: f.Automatic, Interval: milliseconds(f.IntervalMS)}
	for _, s := range f.Scopes {
		bindings, host, err := s.bind(secrets)
		if err == nil {
			err = host.ReadTokens(ctx)
		}
		if err != nil && !errors.Is(err, errSecretsUnavailable) {
			return bound, fmt.Errorf("scope %s of tenant %s: %w", s.Scope, s.Tenant, err)
		}
		bound.Scopes = append(bound.Scopes, bindings)
	}
	return bound, nil
}

// Check refuses values that would stop a start. It reads no token.
func (s Scope) Check() error {
	_, _, err := s.bind(nil)
	return err
}

func (s Scope) bind(secrets storage.Secrets) (trials.Bindings, *workflowhttp.Host, error) {
	host, err := s.host(secrets)
	if err != nil {
		return trials.Bindings{}, nil, err
	}
	bindings := trials.Bindings{
		Namespace:       contracts.Namespace{Tenant: s.Tenant, Scope: s.Scope},
		Executor:        host,
		Observer:        host,
		Source:          host,
		Identity:        s.Identity,
		SourcePin:       learning.SourcePin{ID: s.SourceID, Digest: s.SourceDigest},
		Registration:    s.Registration,
		Calibration:     s.Calibration,
		Enabled:         s.Enabled,
		Automation:      contracts.Automation(s.Automation),
		Storage:         contracts.LearningStorage(s.Storage),
		CallbackTimeout: milliseconds(s.CallbackTimeoutMS),
		ObserverKey:     s.ObserverKey,
		Bootstrap:       s.Bootstrap,
	}
	return bindings, host, cmp.Or(bindings.Check(), s.checkObserverDigest())
}

func (s Scope) checkObserverDigest() error {
	observer, err := s.observerConfiguration()
	if err == nil && observer != s.Registration.Observer.ConfigurationDigest {
		return errors.New("the observer's configuration_digest is not that of workflow_digest and the budget")
	}
	return err
}

func (s Scope) host(secrets storage.Secrets) (*workflowhttp.Host, error) {
	if s.Adapter != workflowhttp.ID {
		return nil, errors.New("id must be " + workflowhttp.ID)
	}
	executor, err := token("executor", s.ExecutorTokenEnv, s.ExecutorTokenSecret, secrets)
	if err != nil {
		return nil, err
	}
	observer, err := token("observer", s.ObserverTokenEnv, s.ObserverTokenSecret, secrets)
	if err != nil {
		return nil, err
	}
	source, err := token("source", s.SourceTokenEnv, s.SourceTokenSecret, secrets)
	if err != nil {
		return nil, err
	}
	roots, err := config.Roots(s.CAFile)
	if err != nil {
		return nil, err
	}
	return workflowhttp.New(workflowhttp.Config{
		Executor: workflowhttp.Endpoint{URL: s.ExecutorEndpoint, Token: executor},
		Observer: workflowhttp.Endpoint{URL: s.ObserverEndpoint, Token: observer},
		Source:   workflowhttp.Endpoint{URL: s.SourceEndpoint, Token: source},
		Roots:    roots, Timeout: milliseconds(s.CallbackTimeoutMS),
	})
}

// token names the field and never its value, in case someone has put the token itself there.
func token(role, variable, secret string, secrets storage.Secrets) (func(context.Context) (string, error), error) {
	switch {
	case (variable == "") == (secret == ""):
		return nil, fmt.Errorf("set either %[1]s_token_env or %[1]s_token_secret", role)
	case secret != "" && (!strings.HasPrefix(secret, secretPrefix) || storage.CheckSecretName(secret) != nil):
		return nil, fmt.Errorf("%[1]s_token_secret must name a secret under %[2]s, like %[2]s%[1]s", role, secretPrefix)
	case secret != "":
		return func(ctx context.Context) (string, error) {
			value, err := secrets.Get(ctx, secret)
			if errors.Is(err, storage.ErrNotFound) {
				err = fmt.Errorf("there is no secret %s", secret)
			} else if err != nil {
				err = fmt.Errorf("%w: %w", errSecretsUnavailable, err)
			}
			return value, err
		}, nil
	case !variablePattern.MatchString(variable) || strings.HasPrefix(variable, "QILBEED_"):
		return nil, fmt.Errorf(
			"%s_token_env must be a variable's name: 1 to 128 of A-Z 0-9 _, not starting with QILBEED_", role)
	}
	return func(context.Context) (string, error) {
		if value := os.Getenv(variable); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the variable that %s_token_env names is not set", role)
	}, nil
}

func milliseconds(n uint32) time.Duration { return time.Duration(n) * time.Millisecond }
