package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// loginPause spaces out logins while Vault is unreachable, and reads of a refused credential's file.
const loginPause = time.Second

// Login is a token, or an AppRole. The files are read at each login, so an
// agent can replace them.
type Login struct {
	TokenFile string

	RoleID, SecretIDFile string
	// AppRoleMount is "approle" by default.
	AppRoleMount string
}

// login gets a token, and returns it in the form that a watcher can renew.
func (s *Secrets) login(ctx context.Context) (*api.Secret, error) {
	lease, err := s.authenticate(ctx)
	if err == nil && (lease == nil || lease.Auth == nil) {
		err = errors.New("it gave no token")
	}
	if err != nil {
		err = fmt.Errorf("log in to Vault: %w", err)
		s.loginFailure.Store(&err)
		return nil, err
	}
	s.loginFailure.Store(nil)
	s.client.SetToken(lease.Auth.ClientToken)
	return lease, nil
}

func (s *Secrets) authenticate(ctx context.Context) (*api.Secret, error) {
	how := s.config.Login
	if (how.TokenFile == "") == (how.RoleID == "") || (how.RoleID == "") != (how.SecretIDFile == "") {
		return nil, errors.New("give either a token file, or a role ID and a secret ID file")
	}
	content, err := secretfile.Read(cmp.Or(how.TokenFile, how.SecretIDFile))
	if err != nil {
		return nil, err
	}
	credential := strings.TrimSpace(string(content))
	if how.TokenFile != "" {
		return s.lookUp(ctx, credential)
	}
	return s.loginAppRole(ctx, credential)
}

func (s *Secrets) lookUp(ctx context.Context, token string) (*api.Secret, error) {
	s.client.SetToken(token)
	self, err := s.client.Auth().Token().LookupSelfWithContext(ctx)
	if err != nil {
		return nil, s.failed(err)
	}
	life, errLife := self.TokenTTL()
	renewable, errRenewable := self.TokenIsRenewable()
	return &api.Secret{
		Auth: &api.SecretAuth{ClientToken: token, LeaseDuration: int(life.Seconds()), Renewable: renewable},
	}, errors.Join(errLife, errRenewable)
}

// stayLoggedIn renews the token while it can be, and then logs in again.
func (s *Secrets) stayLoggedIn(ctx context.Context, lease *api.Secret) {
	for level, wasUnavailable := slog.LevelWarn, false; ; {
		if lease != nil {
			s.renew(ctx, lease)
			level = slog.LevelWarn
		}
		var err error
		if lease, err = s.login(ctx); err != nil && ctx.Err() == nil {
			// An outage can end in a refusal, which needs an operator and so a warning of its own.
			if unavailable(err) != wasUnavailable {
				level = slog.LevelWarn
			}
			s.config.Log.Log(ctx, level, "not logged in to Vault", "error", err)
			level, wasUnavailable = slog.LevelDebug, unavailable(err)
		}
		if !wait.Sleep(ctx, loginPause) {
			return
		}
	}
}

// renew returns when the token is about to expire, or has been revoked.
func (s *Secrets) renew(ctx context.Context, lease *api.Secret) {
	var expiring <-chan error // never, for a token with no expiry
	if watcher, err := s.client.NewLifetimeWatcher(&api.LifetimeWatcherInput{Secret: lease}); err == nil &&
		lease.Auth.LeaseDuration > 0 {
		go watcher.Start()
		defer watcher.Stop()
		expiring = watcher.DoneCh()
	}
	for {
		select {
		case cause := <-expiring:
			s.config.Log.DebugContext(ctx, "the Vault token cannot be renewed further", "cause", cause)
			return
		case <-s.stale:
			// A live token that lacks a permission would only be replaced by another like it.
			if _, err := s.client.Auth().Token().LookupSelfWithContext(ctx); err != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
