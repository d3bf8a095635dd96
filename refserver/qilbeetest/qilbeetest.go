// Package qilbeetest runs a real platform, with a real sandbox, inside a test.
// It needs Linux, bubblewrap and Python.
package qilbeetest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// Options change what Start runs. The zero value will do.
type Options struct {
	// Config is completed with SQLite, private files and the test's log.
	Config refserver.Config
	// Runner, if set, replaces sandboxed Python.
	Runner worker.Runner
	// Node adds JavaScript and TypeScript, with their default profile, and GVisor adds that isolation.
	// The test is skipped on a machine that lacks one of them, except under CI, where it fails.
	Node, GVisor bool
	// Between, if set, stands between the platform and its executor.
	Between func(executor http.Handler) http.Handler
}

// Server is a running platform. It ends with its test.
type Server struct {
	URL string
	// Token is a key with every capability, and Client uses it.
	Token    string
	Client   *client.Client
	Platform *refserver.Platform
	// Config is the one in use. Start another server with it to have two on one store.
	Config refserver.Config
}

// Start runs a platform with one executor and a default profile.
func Start(tb testing.TB, options Options) *Server {
	tb.Helper()
	config, dir := complete(tb, options.Config), tb.TempDir()
	workerConfig := worker.Config{Dir: dir, Runner: options.Runner, Log: config.Log}
	if options.Runner == nil {
		runners := builtinRunners(tb, dir, options)
		workerConfig.Runner, workerConfig.OtherRunners = runners.First, runners.Others
	}
	w, err := worker.Open(tb.Context(), workerConfig)
	check(tb, err)
	credential, err := identity.Dir(dir).Credential()
	check(tb, err)
	handler := remote.Handler(w, identity.Dir(dir).Accepts, config.Log)
	if options.Between != nil {
		handler = options.Between(handler)
	}
	executor := httptest.NewServer(handler)
	tb.Cleanup(func() {
		check(tb, w.Close())
		executor.CloseClientConnections()
		executor.Close()
	})

	s := StartWithoutExecutor(tb, config)
	info, err := w.Info(tb.Context())
	check(tb, err)
	request := contracts.ExecutorRequest{URL: executor.URL, Credential: credential, PublicKey: info.PublicKey}
	check(tb, s.Platform.AdoptExecutor(tb.Context(), "test-"+info.PublicKey[:8], request))
	return s
}

func builtinRunners(tb testing.TB, dir string, options Options) *builtin.Runners {
	tb.Helper()
	config := builtin.Config{Dir: dir}
	if !options.Node {
		config.Node.Interpreter = builtin.None
	}
	if !options.GVisor {
		config.GVisor.Program = builtin.None
	}
	runners, err := builtin.All(tb.Context(), config)
	check(tb, err)
	tb.Cleanup(runners.Close)
	if len(runners.Missing) > 0 && os.Getenv("CI") == "" {
		tb.Skip(runners.Missing)
	}
	check(tb, errors.Join(runners.Missing...))
	return runners
}

// StartWithoutExecutor runs a platform that has only the executors which its store knows of.
func StartWithoutExecutor(tb testing.TB, config refserver.Config) *Server {
	tb.Helper()
	s := &Server{Config: complete(tb, config), Token: access.NewToken()}
	var err error
	s.Platform, err = refserver.New(s.Config)
	check(tb, err)
	listener := httptest.NewServer(s.Platform)
	tb.Cleanup(func() {
		expired, cancel := context.WithCancel(context.Background())
		cancel()
		s.Platform.Shutdown(expired)
		listener.CloseClientConnections()
		listener.Close()
	})
	check(tb, s.Platform.TrustOperatorToken(tb.Context(), s.Token))
	s.URL = listener.URL
	s.Client = s.Connect(tb, s.Token, "")
	return s
}

func complete(tb testing.TB, config refserver.Config) refserver.Config {
	tb.Helper()
	if config.Store == nil {
		store, err := sqlite.Open(tb.Context(), filepath.Join(tb.TempDir(), "qilbee.db"))
		check(tb, err)
		tb.Cleanup(func() { check(tb, store.Close()) })
		config.Store = store
	}
	if config.Secrets == nil {
		config.Secrets = secretfile.Dir(tb.TempDir())
	}
	config.ReadyNeedsExecutor = true
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	return config
}

// Connect returns a client with another key, or in another scope.
func (s *Server) Connect(tb testing.TB, token, scope string) *client.Client {
	tb.Helper()
	c, err := client.New(client.Config{URL: s.URL, Token: token, Scope: scope})
	check(tb, err)
	return c
}

// Ship releases a Python source as a tool, given the text of a cases file. It
// fails the test unless the candidate is accepted.
func Ship(tb testing.TB, c *client.Client, tool, source, cases string) contracts.Release {
	tb.Helper()
	parsed, err := casefile.Parse([]byte(cases))
	check(tb, err)
	evaluation, err := c.Evaluate(tb.Context(), client.NewID(), contracts.EvaluationRequest{
		Tool: tool, Push: &contracts.PushRequest{Source: source}, Cases: parsed,
	})
	check(tb, err)
	evaluation, err = c.Decide(tb.Context(), evaluation, nil)
	check(tb, err)
	release, err := c.Publish(tb.Context(), tool, contracts.PublishRequest{Decision: evaluation.ID})
	check(tb, err)
	return release
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
