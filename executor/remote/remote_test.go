package remote_test

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
)

func connect(t *testing.T, handler http.Handler, credential string) executor.Executor {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := remote.NewConnector(nil).Connect(server.URL, credential)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestADispatchIsSentOnce(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"hang-up on a reused connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/v1/dispatch", http.StatusTemporaryRedirect)
		},
	} {
		var dispatches atomic.Int64
		client := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			io.Copy(io.Discard, r.Body)
			if r.URL.Path == "/v1/dispatch" {
				dispatches.Add(1)
				fault(w, r)
			}
			w.Write([]byte(`{}`))
		}), "secret")
		if _, err := client.Info(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := client.Dispatch(t.Context(), executor.Dispatch{}); err == nil || dispatches.Load() != 1 {
			t.Errorf("%s: %d dispatches, %v", name, dispatches.Load(), err)
		}
	}
}

func TestTheCredentialIsChecked(t *testing.T) {
	handler := remote.Handler(
		struct{ executor.Executor }{}, func(credential string) bool { return credential == "secret" }, slog.Default(),
	)
	for _, credential := range []string{"wrong", ""} {
		_, err := connect(t, handler, credential).Info(t.Context())
		if !errors.Is(err, contracts.Unauthenticated) {
			t.Errorf("%q gave %v", credential, err)
		}
	}
}

// Connect sends nothing, so these hosts are never contacted.
func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for address, allowed := range map[string]bool{
		"http://127.0.0.1:1": true, "http://[::1]:1": true, "http://localhost:1": true, "https://executor.example": true,
		"http://executor.example": false, "http://127.0.0.1.example": false, "https://me:secret@executor.example": false, "executor.example": false,
	} {
		if _, err := remote.NewConnector(nil).Connect(address, "secret"); (err == nil) != allowed {
			t.Errorf("Connect(%q) = %v", address, err)
		}
	}
}
