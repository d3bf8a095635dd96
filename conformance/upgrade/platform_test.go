package upgrade_test

import (
	"crypto/sha256"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// Every fixture has these, so they can never change.
const (
	fixtureToken = "qb_this_key_opens_only_the_upgrade_fixtures"
	executorName = "main"
	journalFile  = "journal.db"
)

// realExecutor is a worker with a sandbox, whose signing key is the same in every build.
type realExecutor struct {
	*worker.Worker
	url     string
	request contracts.ExecutorRequest
	// deaf loses each of its replies.
	deaf atomic.Bool
}

func startExecutor(t *testing.T, dir string) *realExecutor {
	seed, log := sha256.Sum256([]byte(fixtureToken)), slog.New(slog.DiscardHandler)
	must(0, os.WriteFile(filepath.Join(dir, "signing-key"), seed[:], 0o600))
	python := must(builtin.Python(t.Context(), builtin.Config{Dir: dir}))
	t.Cleanup(python.Close)
	w := must(worker.Open(t.Context(), worker.Config{Dir: dir, Runner: python, Log: log}))
	x := &realExecutor{Worker: w, request: contracts.ExecutorRequest{
		URL:        "https://executor.example",
		Credential: must(identity.Dir(dir).Credential()),
		PublicKey:  must(w.Info(t.Context())).PublicKey,
	}}
	handler := remote.Handler(w, identity.Dir(dir).Accepts, log)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if x.deaf.Load() {
			reply.WriteHeader(http.StatusBadGateway)
			reply = httptest.NewRecorder()
		}
		handler.ServeHTTP(reply, r)
	}))
	t.Cleanup(func() {
		must(0, w.Close())
		server.CloseClientConnections()
		server.Close()
	})
	x.url = server.URL
	return x
}

// serve starts a platform that reaches the executor whatever URL is stored, so that a fixture holds no real address.
func (x *realExecutor) serve(t *testing.T, config refserver.Config) *qilbeetest.Server {
	connector := remote.NewConnector(nil)
	config.Connect = func(_, credential string) (executor.Executor, error) { return connector.Connect(x.url, credential) }
	s := qilbeetest.StartWithoutExecutor(t, config)
	must(0, s.Platform.AdoptExecutor(t.Context(), executorName, x.request))
	return s
}
