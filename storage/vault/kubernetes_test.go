package vault_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

// kubernetes is an API server that reviews tokens, and a kubelet that projects them into one folder.
type kubernetes struct {
	dir string
	// valid is the newest token. The older ones have expired.
	valid atomic.Value
	down  atomic.Bool
}

func (k *kubernetes) review(w http.ResponseWriter, r *http.Request) {
	var review struct{ Spec struct{ Token string } }
	if json.NewDecoder(r.Body).Decode(&review) != nil || k.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintf(w, `{"status": {"authenticated": %t, "audiences": ["vault"],
		"user": {"username": "system:serviceaccount:tools:server", "uid": "1"}}}`, review.Spec.Token == k.valid.Load())
}

// project replaces the token as the kubelet does, by pointing the link ..data at a new folder.
func (k *kubernetes) project(account, audience string, mode fs.FileMode) {
	encode := func(part string) string { return base64.RawURLEncoding.EncodeToString([]byte(part)) }
	claims := fmt.Sprintf(
		`{"aud": [%q], "kubernetes.io": {"namespace": "tools", "serviceaccount": {"name": %q, "uid": "1"}}}`,
		audience, account,
	)
	// Vault leaves the signature to Kubernetes.
	token := encode(`{"alg": "RS256"}`) + "." + encode(claims) + "." + encode(rand.Text())
	file := filepath.Join(must(os.MkdirTemp(k.dir, "..")), "token")
	must(0, os.WriteFile(file, []byte(token), mode))
	must(0, os.Chmod(file, mode))
	must(0, os.Symlink(filepath.Dir(file), filepath.Join(k.dir, "..new")))
	must(0, os.Rename(filepath.Join(k.dir, "..new"), filepath.Join(k.dir, "..data")))
	k.valid.Store(token)
}

func TestKubernetesLogin(t *testing.T) {
	t.Parallel()
	server, cluster := vaulttest.Start(t), &kubernetes{dir: t.TempDir()}
	must(0, server.Root.Sys().EnableAuthWithOptions("kubernetes", &api.EnableAuthOptions{Type: "kubernetes"}))
	must(server.Root.Logical().Write("auth/kubernetes/config", map[string]any{
		"kubernetes_host": serve(t, cluster.review), "disable_local_ca_jwt": true,
	}))
	must(server.Root.Logical().Write("auth/kubernetes/role/qilbee", map[string]any{
		"bound_service_account_names": "server", "bound_service_account_namespaces": "tools",
		"audience": "vault", "token_policies": "qilbee",
	}))
	token := filepath.Join(cluster.dir, "token")
	must(0, os.Symlink("..data/token", token))
	config := vault.Config{
		Address: server.Address, Login: vault.Login{KubernetesRole: "qilbee", KubernetesTokenFile: token},
	}
	awaitLogin := func(t *testing.T, secrets *vault.Secrets) {
		sandboxtest.Eventually(t, "it logs in", func() bool { return secrets.Put(t.Context(), "a", "x") == nil })
	}

	t.Run("with each mode that the kubelet gives a token", func(t *testing.T) {
		for _, mode := range []fs.FileMode{0o644, 0o640, 0o600} {
			cluster.project("server", "vault", mode)
			awaitLogin(t, open(t, config))
		}
	})

	t.Run("again, with a rotated token", func(t *testing.T) {
		secrets := open(t, config)
		awaitLogin(t, secrets)
		cluster.project("server", "vault", 0o640)
		must(0, server.Root.Sys().RevokePrefix("auth/kubernetes/login"))
		awaitLogin(t, secrets)
	})

	t.Run("after an outage of Kubernetes", func(t *testing.T) {
		cluster.down.Store(true)
		secrets := open(t, config)
		sandboxtest.Eventually(t, "Check names the outage", func() bool {
			return strings.Contains(fmt.Sprint(secrets.Check(t.Context(), "a")), "could not ask it")
		})
		cluster.down.Store(false)
		awaitLogin(t, secrets)
	})

	t.Run("is refused with the reason", func(t *testing.T) {
		for _, mistake := range []struct {
			says string
			make func(*vault.Login)
		}{
			{`invalid role name "other"`, func(l *vault.Login) { l.KubernetesRole = "other" }},
			{"enabled at auth/other", func(l *vault.Login) { l.KubernetesMount = "other" }},
			{"read the pod's service account token", func(l *vault.Login) { l.KubernetesTokenFile += "s" }},
			{"exactly one way", func(l *vault.Login) { l.KubernetesRole = "" }},
			{"exactly one way", func(l *vault.Login) { l.TokenFile = token }},
			{"exactly one way", func(l *vault.Login) { l.RoleID, l.SecretIDFile = "id", token }},
			{"service account name not authorized", func(*vault.Login) { cluster.project("other", "vault", 0o640) }},
			{"invalid audience", func(*vault.Login) { cluster.project("server", "other", 0o640) }},
		} {
			mistaken := config
			mistake.make(&mistaken.Login)
			if _, err := vault.Open(t.Context(), mistaken); err == nil || !strings.Contains(err.Error(), mistake.says) {
				t.Errorf("Open = %v, want %q", err, mistake.says)
			}
		}
	})
}
