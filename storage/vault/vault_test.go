package vault_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/storagetest"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, config vault.Config) *vault.Secrets {
	config.Log = slog.New(slog.DiscardHandler)
	secrets := must(vault.Open(t.Context(), config))
	t.Cleanup(func() { secrets.Close() })
	return secrets
}

func TestContract(t *testing.T) {
	server := vaulttest.Start(t)
	t.Setenv("VAULT_NAMESPACE", "elsewhere")
	t.Setenv("VAULT_AGENT_ADDR", "http://127.0.0.1:1")
	secrets := open(t, vault.Config{Address: server.Address, Login: server.AppRole("1h")})
	storagetest.Secrets(t, secrets)

	must(0, server.Root.KVv2("secret").Delete(t.Context(), "qilbee/a"))
	if _, err := secrets.Get(t.Context(), "a"); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("a deleted secret gave %v", err)
	}
}

func TestOutlivesItsFirstToken(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	renewed, replaced := server.Token("5s"), server.AppRole("5s")
	var sessions []*vault.Secrets
	for _, login := range []vault.Login{renewed, replaced} {
		sessions = append(sessions, open(t, vault.Config{Address: server.Address, Login: login}))
	}
	// Issued later and never renewed, so once it has expired, so would the others have.
	witness := strings.TrimSpace(string(must(os.ReadFile(server.Token("7s").TokenFile))))
	sandboxtest.Eventually(t, "an untended token expires", func() bool {
		_, err := server.Root.Auth().Token().Lookup(witness)
		for _, session := range sessions {
			if _, err := session.Get(t.Context(), "a"); !errors.Is(err, storage.ErrNotFound) {
				t.Fatal(err)
			}
		}
		return err != nil
	})
}

func TestSealedAtStartAndRevokedLater(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	login := server.AppRole("1h")
	server.Seal()
	secrets := open(t, vault.Config{Address: server.Address, Login: login})
	if _, err := secrets.Get(t.Context(), "a"); err == nil || errors.Is(err, storage.ErrNotFound) {
		t.Errorf("while sealed, Get = %v", err)
	}
	if err := secrets.Check(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), "vault operator unseal") {
		t.Errorf("while sealed, Check = %v", err)
	}
	works := func() bool { return secrets.Put(t.Context(), "a", "x") == nil }
	server.Unseal()
	sandboxtest.Eventually(t, "it logs in", works)
	must(0, secrets.Check(t.Context(), "a"))
	must(0, server.Root.Sys().RevokePrefix("auth/approle/login"))
	sandboxtest.Eventually(t, "it logs in again", works)
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	wrongRole, exposed := server.AppRole("1h"), server.Token("1h")
	wrongRole.RoleID = "nobody"
	must(0, os.Chmod(exposed.TokenFile, 0o644))
	for says, config := range map[string]vault.Config{
		"Vault answered 400": {Address: server.Address, Login: wrongRole},
		"chmod 600":          {Address: server.Address, Login: exposed},
		"exactly one way":    {Address: server.Address},
		"https://":           {Address: "http://vault.example", Login: wrongRole}, // refused before anything is sent
	} {
		if _, err := vault.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("Open = %v, want %q", err, says)
		}
	}
	outside := open(t, vault.Config{Address: server.Address, Prefix: "other", Login: server.AppRole("1h")})
	tokens := func() int { return len(must(server.Root.Logical().List("auth/token/accessors")).Data["keys"].([]any)) }
	before := tokens()
	for range 200 {
		outside.Get(t.Context(), "a")
	}
	if after := tokens(); after != before {
		t.Errorf("being refused made %d more tokens", after-before)
	}
	err := outside.Check(t.Context(), "a")
	if err == nil || !strings.Contains(err.Error(), `"secret/data/other/*"`) {
		t.Errorf("outside the policy, Check = %v", err)
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }),
	)
	defer elsewhere.Close()
	redirector := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirector.Close()
	token := filepath.Join(t.TempDir(), "token")
	must(0, os.WriteFile(token, []byte("x"), 0o600))
	secrets := open(t, vault.Config{Address: redirector.URL, Login: vault.Login{TokenFile: token}})
	if _, err := secrets.Get(t.Context(), "a"); err == nil || errors.Is(err, storage.ErrNotFound) {
		t.Errorf("Get = %v", err)
	}
}
