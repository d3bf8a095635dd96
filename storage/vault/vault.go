// Package vault is a storage.Secrets in a KV version 2 engine of HashiCorp Vault.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// field is where a secret's value is, in its KV document.
	field   = "value"
	timeout = 5 * time.Second
)

// Config says where the secrets are. Nothing is taken from VAULT_* variables.
type Config struct {
	Address   string
	Namespace string
	// Roots, unless nil, replace the system's certificate authorities.
	Roots *x509.CertPool
	// Secrets are at Prefix/NAME in the engine at Mount: "qilbee" and "secret" by default.
	Mount, Prefix string
	Login         Login
	Log           *slog.Logger
}

// Secrets implements storage.Secrets. It caches nothing.
type Secrets struct {
	config Config
	client *api.Client
	// stale says that the token was refused something.
	stale   chan struct{}
	stop    context.CancelFunc
	session sync.WaitGroup
}

// Open logs in, and stays logged in until Close. If Vault refuses the login,
// that is an error. If it is sealed or away, Open succeeds and keeps trying, so
// that a server can start and answer what needs no secret.
func Open(ctx context.Context, config Config) (*Secrets, error) {
	address, err := url.Parse(config.Address)
	if err != nil || (address.Scheme != "https" && (address.Scheme != "http" || !contracts.IsLoopback(address.Hostname()))) {
		return nil, errors.New("the address of Vault must be an https:// URL, unless it is on loopback")
	}
	config.Mount, config.Prefix = cmp.Or(config.Mount, "secret"), cmp.Or(config.Prefix, "qilbee")
	config.Log = cmp.Or(config.Log, slog.Default())
	// A redirect would carry the token to any host.
	client, err := api.NewClient(&api.Config{
		Address: config.Address, Timeout: timeout, DisableRedirects: true,
		HttpClient: &http.Client{
			Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: config.Roots}, IdleConnTimeout: time.Minute},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	if err != nil {
		return nil, fmt.Errorf("a VAULT_ variable is malformed; Qilbee uses none of them, so unset it: %w", err)
	}
	client.ClearToken()
	client.SetHeaders(http.Header{api.RequestHeaderName: {"true"}})
	if config.Namespace != "" {
		client.SetNamespace(config.Namespace)
	}

	s := &Secrets{config: config, client: client, stale: make(chan struct{}, 1)}
	lease, err := s.login(ctx)
	if err != nil && !unavailable(err) {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.session.Go(func() { s.stayLoggedIn(ctx, lease) })
	return s, nil
}

// Close stops renewing the token.
func (s *Secrets) Close() error {
	s.stop()
	s.session.Wait()
	return nil
}

// Get implements storage.Secrets.
func (s *Secrets) Get(ctx context.Context, name string) (string, error) {
	if err := storage.CheckSecretName(name); err != nil {
		return "", err
	}
	secret, err := s.client.KVv2(s.config.Mount).Get(ctx, path.Join(s.config.Prefix, name))
	// A secret that was deleted, and could be undeleted, has no data and is no error.
	if errors.Is(err, api.ErrSecretNotFound) || (err == nil && secret.Data == nil) {
		return "", storage.ErrNotFound
	}
	if err != nil {
		return "", s.failed(err)
	}
	value, ok := secret.Data[field].(string)
	if !ok {
		return "", fmt.Errorf("the secret %s has no text in its field %q", name, field)
	}
	return value, nil
}

// Put implements storage.Secrets.
func (s *Secrets) Put(ctx context.Context, name, value string) error {
	if err := storage.CheckSecretName(name); err != nil {
		return err
	}
	_, err := s.client.KVv2(s.config.Mount).Put(ctx, path.Join(s.config.Prefix, name), map[string]any{field: value})
	return s.failed(err)
}

// Check says what, if anything, keeps secrets under a name from being read and written. It writes nothing.
func (s *Secrets) Check(ctx context.Context, name string) error {
	status, err := s.client.Sys().SealStatusWithContext(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%w: check its address and certificate", s.failed(err))
	case status.Sealed:
		return errors.New("it is sealed: run vault operator unseal")
	}
	where := path.Join(s.config.Mount, "data", s.config.Prefix)
	held, err := s.client.Sys().CapabilitiesSelfWithContext(ctx, path.Join(where, name))
	if err != nil {
		return s.failed(err)
	}
	for _, needed := range []string{"create", "read", "update"} {
		if !slices.Contains(held, needed) && !slices.Contains(held, "root") {
			return fmt.Errorf(`the token's policy must give "create", "read" and "update" on the path "%s/*"`, where)
		}
	}
	mount, err := s.client.Logical().ReadWithContext(ctx, "sys/internal/ui/mounts/"+s.config.Mount)
	if err != nil || mount == nil || !reflect.DeepEqual(mount.Data["options"], map[string]any{"version": "2"}) {
		return fmt.Errorf("there is no KV version 2 engine at %s: run vault secrets enable -path=%[1]s kv-v2", s.config.Mount)
	}
	return nil
}

// failed puts an error on one line, and has a token that was refused replaced.
func (s *Secrets) failed(err error) error {
	refusal, ok := errors.AsType[*api.ResponseError](err)
	if !ok {
		return err
	}
	if refusal.StatusCode == http.StatusForbidden {
		select {
		case s.stale <- struct{}{}:
		default:
		}
	}
	return answerError{refusal}
}

type answerError struct{ *api.ResponseError }

func (e answerError) Error() string {
	return fmt.Sprintf("Vault answered %d: %s", e.StatusCode, strings.Join(strings.Fields(strings.Join(e.Errors, "; ")), " "))
}

// unavailable reports whether an error may pass by itself.
func unavailable(err error) bool {
	if answer, ok := errors.AsType[answerError](err); ok {
		return answer.StatusCode >= http.StatusInternalServerError || answer.StatusCode == http.StatusTooManyRequests
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF)
}
