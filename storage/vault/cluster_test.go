package vault_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

func proxyTo(server *vaulttest.Server) http.Handler {
	return httputil.NewSingleHostReverseProxy(must(url.Parse(server.Address)))
}

func serve(t *testing.T, handler http.HandlerFunc) (address string) {
	front := httptest.NewServer(handler)
	t.Cleanup(front.Close)
	return front.URL
}

func TestAStandbysRedirectIsAnOutage(t *testing.T) {
	t.Parallel()
	active, standby := vaulttest.StartCluster(t)
	var redirecting atomic.Bool
	balancer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if redirecting.Load() {
			// The standby then answers as it does when it cannot forward to the active node.
			r.Header.Set("X-Vault-No-Request-Forwarding", "true")
		}
		proxyTo(standby).ServeHTTP(w, r)
	})
	config := vault.Config{Address: balancer, Login: active.AppRole("1h")}
	secrets := open(t, config)
	must(0, secrets.Put(t.Context(), "a", "kept"))

	redirecting.Store(true)
	_, errGet := secrets.Get(t.Context(), "a")
	for name, err := range map[string]error{"Get": errGet, "Put": secrets.Put(t.Context(), "a", "x"), "Check": secrets.Check(t.Context(), "a")} {
		if err == nil || !strings.Contains(err.Error(), "standby") {
			t.Errorf("%s = %v, want it to name the standby", name, err)
		}
	}
	late, err := vault.Open(t.Context(), config)
	if err != nil {
		t.Fatalf("a standby stopped a start: %v", err)
	}
	defer late.Close()

	redirecting.Store(false)
	sandboxtest.Eventually(t, "it logs in", func() bool {
		value, _ := late.Get(t.Context(), "a")
		return value == "kept"
	})
}

// Only Vault Enterprise answers 412, so a proxy does that in front of a real Vault.
func TestAnswersThatAreNotAboutTheSecret(t *testing.T) {
	t.Parallel()
	server := vaulttest.Start(t)
	var status, left atomic.Int32
	var withBody atomic.Bool
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/secret/") && left.Add(-1) >= 0 {
			w.WriteHeader(int(status.Load()))
			if withBody.Load() {
				io.WriteString(w, `{"message": "no route"}`)
			}
			return
		}
		proxyTo(server).ServeHTTP(w, r)
	})
	answer := func(code, times int32) {
		status.Store(code)
		left.Store(times)
	}
	secrets := open(t, vault.Config{Address: front, Login: server.AppRole("1h")})
	must(0, secrets.Put(t.Context(), "a", "kept"))

	for _, code := range []int32{412, 502} {
		answer(code, 2)
		if value, err := secrets.Get(t.Context(), "a"); value != "kept" {
			t.Errorf("after two answers of %d, Get = %q, %v", code, value, err)
		}
	}
	answer(412, 1)
	if err := secrets.Put(t.Context(), "a", "kept"); err != nil {
		t.Errorf("after a 412, Put = %v", err)
	}
	answer(502, 1)
	if err := secrets.Put(t.Context(), "a", "x"); err == nil {
		t.Error("a write that may have happened was sent again")
	}
	for _, code := range []int32{200, 300, 308, 404, 412} {
		answer(code, 100)
		if _, err := secrets.Get(t.Context(), "a"); err == nil || errors.Is(err, storage.ErrNotFound) {
			t.Errorf("after an empty %d, Get = %v", code, err)
		}
	}
	withBody.Store(true)
	for _, code := range []int32{200, 404} {
		answer(code, 100)
		if _, err := secrets.Get(t.Context(), "a"); err == nil || errors.Is(err, storage.ErrNotFound) {
			t.Errorf("after a proxy's own %d, Get = %v", code, err)
		}
	}
	answer(0, 0)
	must(0, server.Root.Sys().Unmount("secret"))
	if _, err := secrets.Get(t.Context(), "a"); err == nil || errors.Is(err, storage.ErrNotFound) {
		t.Errorf("with no engine, Get = %v", err)
	}
}
