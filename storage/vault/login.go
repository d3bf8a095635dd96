package vault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// loginPause spaces out logins while Vault is unreachable, and reads of a refused credential's file.
const loginPause = time.Second

// Login is one of a token, an AppRole and a Kubernetes role. The files are read
// at each login, so an agent or the kubelet can replace them.
type Login struct {
	TokenFile string

	RoleID, SecretIDFile string
	// AppRoleMount is "approle" by default.
	AppRoleMount string

	KubernetesRole string
	// KubernetesTokenFile is by default the pod's service account token, and KubernetesMount "kubernetes".
	KubernetesTokenFile, KubernetesMount string
}

func (l Login) check() error {
	appRole, kubernetes := l.RoleID+l.SecretIDFile != "", l.KubernetesRole+l.KubernetesTokenFile != ""
	switch {
	case l.TokenFile != "" && !appRole && !kubernetes:
	case l.RoleID != "" && l.SecretIDFile != "" && l.TokenFile == "" && !kubernetes:
	case l.KubernetesRole != "" && l.TokenFile == "" && !appRole:
	default:
		return errors.New("give exactly one way to log in to Vault: " +
			"token_file, role_id with secret_id_file, or kubernetes_role")
	}
	return nil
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
	switch how := s.config.Login; {
	case how.KubernetesRole != "":
		return s.loginKubernetes(ctx)
	case how.RoleID != "":
		return s.loginAppRole(ctx)
	default:
		return s.loginToken(ctx)
	}
}

func readCredential(path string) (string, error) {
	content, err := secretfile.Read(path)
	return strings.TrimSpace(string(content)), err
}

// lacksAuthMethod reports whether nothing is enabled at a mount. An auth method answers an empty login with 400.
func (s *Secrets) lacksAuthMethod(ctx context.Context, mount string) bool {
	_, err := s.client.Logical().WriteWithContext(ctx, mount+"/login", nil)
	return statusOf(s.failed(err)) == http.StatusForbidden
}

func (s *Secrets) loginToken(ctx context.Context) (*api.Secret, error) {
	token, err := readCredential(s.config.Login.TokenFile)
	if err != nil {
		return nil, err
	}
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
