package vault_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

// withSecretID is the login of another machine, which has the same role.
func withSecretID(t *testing.T, login vault.Login, secretID string) vault.Login {
	login.SecretIDFile = filepath.Join(t.TempDir(), "secret-id")
	must(0, os.WriteFile(login.SecretIDFile, []byte(secretID), 0o600))
	return login
}

func logIn(server *vaulttest.Server, login vault.Login) error {
	secretID := string(must(os.ReadFile(login.SecretIDFile)))
	_, err := server.Root.Logical().Write(
		"auth/approle/login", map[string]any{"role_id": login.RoleID, "secret_id": secretID},
	)
	return err
}

func TestRestartsWithAnOldSecretIDLockNobodyOut(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	good := server.AppRole("1h")
	var refusal error
	for range 3 {
		old := vault.Config{Address: server.Address, Login: withSecretID(t, good, "old")}
		for range 6 {
			if _, refusal = vault.Open(t.Context(), old); refusal == nil {
				t.Fatal("Open accepted an old secret ID")
			}
		}
	}
	if err := logIn(server, good); err != nil {
		t.Fatalf("the role is locked: %v", err)
	}

	mark := regexp.MustCompile(`delete (\S+)`).FindStringSubmatch(refusal.Error())
	if mark == nil {
		t.Fatalf("the refusal does not say how to try again: %v", refusal)
	}
	must(0, os.Remove(mark[1]))
	again := good
	again.SecretIDFile = filepath.Join(filepath.Dir(mark[1]), "secret-id")
	if _, err := vault.Open(t.Context(), vault.Config{Address: server.Address, Login: again}); !strings.Contains(
		err.Error(), "Vault answered 400",
	) {
		t.Errorf("with the mark deleted, Open = %v, want Vault asked again", err)
	}
}

func TestARefusalIsRememberedWhenTheSecretIDsFolderIsReadOnly(t *testing.T) {
	server := vaulttest.Start(t)
	old := withSecretID(t, server.AppRole("1h"), "old")
	file := must(os.Open(old.SecretIDFile))
	defer file.Close()
	old.SecretIDFile = fmt.Sprint("/proc/self/fd/", file.Fd()) // in a folder where not even root can write
	t.Setenv("TMPDIR", t.TempDir())
	for _, says := range []string{"Vault answered 400", "delete " + os.TempDir()} {
		if _, err := vault.Open(t.Context(), vault.Config{Address: server.Address, Login: old}); err == nil ||
			!strings.Contains(err.Error(), says) {
			t.Errorf("Open = %v, want %q", err, says)
		}
	}
}

// failedLogins counts the rounds of the login loop that fail.
type failedLogins struct {
	slog.Handler
	atomic.Int32
}

func (*failedLogins) Enabled(context.Context, slog.Level) bool { return true }

func (f *failedLogins) Handle(_ context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "not logged in") {
		f.Add(1)
	}
	return nil
}

func TestRunningServersSendAnOldSecretIDOnce(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	good := server.AppRole("1h")
	var logins atomic.Int32
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/login") {
			logins.Add(1)
		}
		proxyTo(server).ServeHTTP(w, r)
	})
	current := must(os.ReadFile(good.SecretIDFile))
	failures := &failedLogins{Handler: slog.DiscardHandler}
	sessions := map[string]*vault.Secrets{}
	for range 3 {
		login := withSecretID(t, good, string(current))
		secrets := must(vault.Open(t.Context(), vault.Config{Address: front, Login: login, Log: slog.New(failures)}))
		defer secrets.Close()
		sessions[login.SecretIDFile] = secrets
		must(0, os.WriteFile(login.SecretIDFile, []byte("old"), 0o600))
	}
	logins.Store(0)
	must(0, server.Root.Sys().RevokePrefix("auth/approle/login"))
	sandboxtest.Eventually(t, "they have had time to lock the role", func() bool {
		for _, secrets := range sessions {
			secrets.Get(t.Context(), "a")
		}
		return failures.Load() >= 9 || logins.Load() >= 9
	})
	if err := logIn(server, good); err != nil || logins.Load() != 3 {
		t.Fatalf("after %d logins by three servers, another got %v", logins.Load(), err)
	}
	for file, secrets := range sessions {
		must(0, os.WriteFile(file, current, 0o600))
		sandboxtest.Eventually(
			t, "it takes the new secret ID", func() bool { return secrets.Put(t.Context(), "a", "x") == nil },
		)
	}
}

func TestAnothersLockoutPasses(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	good := server.AppRole("1h")
	for range 5 {
		logIn(server, withSecretID(t, good, "old"))
	}
	if logIn(server, good) == nil {
		t.Fatal("five failures did not lock the role")
	}
	secrets, err := vault.Open(
		t.Context(), vault.Config{Address: server.Address, Login: good, Log: slog.New(slog.DiscardHandler)},
	)
	if err != nil {
		t.Fatalf("the lockout stopped a start: %v", err)
	}
	defer secrets.Close()
	if err := secrets.Check(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), "locked") {
		t.Errorf("Check = %v, want it to name the lockout", err)
	}
	// Vault answers 403 to this too.
	mistyped := good
	mistyped.AppRoleMount = "aprole"
	if _, err := vault.Open(t.Context(), vault.Config{Address: server.Address, Login: mistyped}); err == nil ||
		!strings.Contains(err.Error(), "aprole") {
		t.Errorf("with a mistyped mount, Open = %v", err)
	}

	must(server.Root.Logical().Write(
		"sys/auth/approle/tune", map[string]any{"user_lockout_config": map[string]any{"lockout_duration": "1s"}},
	))
	sandboxtest.Eventually(
		t, "it logs in once the lockout ends", func() bool { return secrets.Put(t.Context(), "a", "x") == nil },
	)
}
