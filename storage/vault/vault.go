// Package vault is a storage.Secrets in a KV version 2 engine of HashiCorp Vault.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// field is where a secret's value is, in its KV document.
	field   = "value"
	timeout = 5 * time.Second
	// versionsPerRequest keeps a request within Vault's limit on the length of a JSON array.
	versionsPerRequest = 1000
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

// Secrets implements storage.VersionedSecrets. It caches nothing.
type Secrets struct {
	config Config
	client *api.Client
	// stale says that the token was refused something.
	stale   chan struct{}
	stop    context.CancelFunc
	session sync.WaitGroup
	// loginFailure is why the last login failed, if it did.
	loginFailure atomic.Pointer[error]
	// unwrittenMark is the mark of a refused secret ID, if no folder would take it.
	unwrittenMark string
}

// Open logs in, and stays logged in until Close. If Vault refuses the login,
// that is an error. If it is sealed or away, has locked the role, or cannot get a
// pod's token confirmed, Open succeeds and keeps trying, so that a server can start and
// answer what needs no secret.
func Open(ctx context.Context, config Config) (*Secrets, error) {
	address, err := url.Parse(config.Address)
	if err != nil || !contracts.IsSecureURL(address) {
		return nil, errors.New("the address of Vault must be an https:// URL, unless it is on loopback")
	}
	if err := config.Login.check(); err != nil {
		return nil, err
	}
	config.Mount, config.Prefix = cmp.Or(config.Mount, "secret"), cmp.Or(config.Prefix, "qilbee")
	config.Log = cmp.Or(config.Log, slog.Default())
	// A redirect would carry the token to any host.
	client, err := api.NewClient(&api.Config{
		Address:          config.Address,
		Timeout:          timeout,
		DisableRedirects: true,
		CheckRetry:       checkAnswer,
		MaxRetries:       3,
		MinRetryWait:     50 * time.Millisecond,
		MaxRetryWait:     100 * time.Millisecond,
		HttpClient: &http.Client{
			Transport: &http.Transport{
				TLSClientConfig: &tls.Config{RootCAs: config.Roots},
				IdleConnTimeout: time.Minute,
			},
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

// path is where one of the engine's endpoints has a secret.
func (s *Secrets) path(endpoint, name string) string {
	return path.Join(s.config.Mount, endpoint, s.config.Prefix, name)
}

// Get implements storage.Secrets.
func (s *Secrets) Get(ctx context.Context, name string) (string, error) {
	secret, err := s.read(ctx, name)
	if err != nil {
		return "", err
	}
	if secret.Data == nil { // it was deleted, or never written
		return "", storage.ErrNotFound
	}
	value, ok := secret.Data[field].(string)
	if !ok {
		return "", fmt.Errorf("the secret %s has no text in its field %q", name, field)
	}
	return value, nil
}

// version is the newest version of a secret, or zero if it has none.
type version struct {
	Data     map[string]any
	Metadata struct{ Version int }
}

// read does not use the client's KVv2, which takes any 404 or empty answer for a secret that does not exist.
func (s *Secrets) read(ctx context.Context, name string) (version, error) {
	if err := storage.CheckSecretName(name); err != nil {
		return version{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := s.client.Logical().ReadRawWithContext(ctx, s.path("data", name))
	if answer != nil {
		defer answer.Body.Close()
	}
	// The engine's own 404 has an empty list of errors, or a deleted version. That of a proxy, or for a missing engine, has neither.
	refusal, refused := errors.AsType[*api.ResponseError](err)
	absent := refused && refusal.StatusCode == http.StatusNotFound && len(refusal.Errors) == 0
	if err != nil && !absent {
		return version{}, s.failed(err)
	}
	var body struct {
		Data   version
		Errors []string
	}
	if err := answer.DecodeJSON(&body); err != nil {
		return version{}, fmt.Errorf("read Vault's answer: %w", err)
	}
	if body.Errors == nil && body.Data.Metadata.Version == 0 {
		return version{}, fmt.Errorf("the answer, of status %d, is not Vault's", answer.StatusCode)
	}
	return body.Data, nil
}

// Put implements storage.Secrets.
func (s *Secrets) Put(ctx context.Context, name, value string) error {
	if err := storage.CheckSecretName(name); err != nil {
		return err
	}
	_, err := s.client.KVv2(s.config.Mount).Put(ctx, path.Join(s.config.Prefix, name), map[string]any{field: value})
	return s.failed(err)
}

// DestroyOlderVersions implements storage.VersionedSecrets.
func (s *Secrets) DestroyOlderVersions(ctx context.Context, name string) error {
	newest, err := s.read(ctx, name)
	if err != nil {
		return err
	}
	// By number, since deleting the whole secret could take with it a value that was set meanwhile.
	var older []int
	for number := 1; number < newest.Metadata.Version; number++ {
		older = append(older, number)
	}
	for numbers := range slices.Chunk(older, versionsPerRequest) {
		err := s.failed(s.client.KVv2(s.config.Mount).Destroy(ctx, path.Join(s.config.Prefix, name), numbers))
		if statusOf(err) == http.StatusForbidden {
			return fmt.Errorf("%w; %w", err, s.policyLacks("destroy", "update"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
