package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/storage/secretfile"
)

// loginPause spaces out logins while Vault is away.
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
	how := s.config.Login
	if (how.TokenFile == "") == (how.RoleID == "") || (how.RoleID == "") != (how.SecretIDFile == "") {
		return nil, errors.New("to log in to Vault, give either a token file, or a role ID and a secret ID file")
	}
	content, err := secretfile.Read(cmp.Or(how.TokenFile, how.SecretIDFile))
	if err != nil {
		return nil, err
	}
	credential := strings.TrimSpace(string(content))

	var lease *api.Secret
	if how.TokenFile != "" {
		lease, err = s.lookUp(ctx, credential)
	} else {
		lease, err = s.client.Logical().WriteWithContext(ctx, "auth/"+cmp.Or(how.AppRoleMount, "approle")+"/login",
			map[string]any{"role_id": how.RoleID, "secret_id": credential})
	}
	if err != nil || lease == nil || lease.Auth == nil {
		return nil, fmt.Errorf("log in to Vault: %w", cmp.Or(s.failed(err), errors.New("it gave no token")))
	}
	s.client.SetToken(lease.Auth.ClientToken)
	return lease, nil
}

func (s *Secrets) lookUp(ctx context.Context, token string) (*api.Secret, error) {
	s.client.SetToken(token)
	self, err := s.client.Auth().Token().LookupSelfWithContext(ctx)
	if err != nil {
		return nil, err
	}
	life, errLife := self.TokenTTL()
	renewable, errRenewable := self.TokenIsRenewable()
	return &api.Secret{Auth: &api.SecretAuth{ClientToken: token, LeaseDuration: int(life.Seconds()), Renewable: renewable}}, errors.Join(errLife, errRenewable)
}

// stayLoggedIn renews the token while it can be, and then logs in again.
func (s *Secrets) stayLoggedIn(ctx context.Context, lease *api.Secret) {
	for warned := false; ; {
		if lease != nil {
			s.renew(ctx, lease)
		}
		var err error
		if lease, err = s.login(ctx); err != nil && !warned && ctx.Err() == nil {
			s.config.Log.WarnContext(ctx, "not logged in to Vault; trying again", "error", err)
		}
		warned = err != nil
		select {
		case <-time.After(loginPause):
		case <-ctx.Done():
			return
		}
	}
}

// renew returns when the token is about to expire, or has been revoked.
func (s *Secrets) renew(ctx context.Context, lease *api.Secret) {
	var expiring <-chan error // never, for a token with no expiry
	if watcher, err := s.client.NewLifetimeWatcher(&api.LifetimeWatcherInput{Secret: lease}); err == nil && lease.Auth.LeaseDuration > 0 {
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
