// Package cluster sets a deployment up from real processes, in the steps that
// the manual gives an operator.
package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

// Cluster is a PostgreSQL and a Vault, bootstrapped, to which a test adds servers and executors.
type Cluster struct {
	Database   *postgrestest.Server
	Vault      *vaulttest.Server
	Login      vault.Login
	ConfigFile string
	// Token is the operator's first key.
	Token string
	// ExecutorFlags are given to each executor, before its own. At first they are programs.PythonOnly.
	ExecutorFlags []string

	tb         testing.TB
	bin        programs.Bin
	mu         sync.Mutex
	dispatches map[string]int
	intercept  Interception
}

// Interception answers a request, of which it is also given the body, that was meant for an executor.
type Interception func(w http.ResponseWriter, r *http.Request, body []byte, executor http.Handler)

// Intercept takes over the requests to the executors that were added, or with nil, gives them back.
func (c *Cluster) Intercept(with Interception) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = with
}

// New bootstraps a cluster. Its configuration file ends with settings.
func New(tb testing.TB, bin programs.Bin, settings string) *Cluster {
	tb.Helper()
	c := &Cluster{
		Vault:         vaulttest.Start(tb),
		Database:      postgrestest.NewServer(tb, FreePort()),
		ConfigFile:    filepath.Join(tb.TempDir(), "qilbee.toml"),
		ExecutorFlags: programs.PythonOnly(),
		tb:            tb,
		bin:           bin,
		dispatches:    map[string]int{},
	}
	c.Login = c.Vault.AppRole("1h")
	config := fmt.Appendf(nil, "[database]\nurl = %q\n[vault]\naddress = %q\nrole_id = %q\nsecret_id_file = %q\n%s",
		c.Database.URL, c.Vault.Address, c.Login.RoleID, c.Login.SecretIDFile, settings)
	check(tb, os.WriteFile(c.ConfigFile, config, 0o600))
	token, err := c.Qilbeed("bootstrap", "--config", c.ConfigFile)
	check(tb, err)
	c.Token = strings.TrimSpace(token)
	return c
}

// Qilbeed runs a command that ends, and returns its standard output.
func (c *Cluster) Qilbeed(args ...string) (string, error) {
	return c.bin.Qilbeed(c.tb.Context(), args...)
}

// Server is a qilbeed serve, and a client of it with the operator's key.
type Server struct {
	*Node
	Client *client.Client
	Config client.Config
}

// Serve starts a server, with variables that override the configuration.
func (c *Cluster) Serve(env ...string) *Server {
	c.tb.Helper()
	listen := []string{"QILBEED_LISTEN=" + freeAddress(), "QILBEED_TELEMETRY_METRICS_LISTEN=" + freeAddress()}
	s := &Server{Node: StartNode(c.tb, c.bin, append(listen, env...), "serve", "--config", c.ConfigFile)}
	s.Config = client.Config{URL: s.URL, Token: c.Token}
	var err error
	s.Client, err = client.New(s.Config)
	check(c.tb, err)
	return s
}

// Qilbee runs the client against a server, and fails the test unless it succeeds.
func (c *Cluster) Qilbee(server *Server, stdin string, args ...string) string {
	c.tb.Helper()
	result, err := c.bin.Qilbee(c.tb.Context(), server.Config, []byte(stdin), args...)
	check(c.tb, err)
	if result.Status != 0 {
		c.tb.Fatalf("qilbee %v: status %d: %s", args, result.Status, result.Stderr)
	}
	return string(result.Stdout)
}

// Executor is a qilbeed executor.
type Executor struct {
	*Node
	Name, Dir string
	// Front is the URL at which it is registered. It counts dispatches on their way in.
	Front string
}

// StartExecutor starts an executor, and registers nothing.
func (c *Cluster) StartExecutor(name string, args ...string) *Executor {
	c.tb.Helper()
	e := &Executor{Name: name, Dir: c.tb.TempDir()}
	args = slices.Concat([]string{"executor", "--data", e.Dir, "--listen", freeAddress()}, c.ExecutorFlags, args)
	e.Node = StartNode(c.tb, c.bin, nil, args...)
	e.Front = e.URL
	return e
}

// AddExecutor starts an executor behind a counting proxy, registers it through
// the first server, and waits until all of them find it healthy.
func (c *Cluster) AddExecutor(name string, servers []*Server, args ...string) *Executor {
	c.tb.Helper()
	e := c.StartExecutor(name, args...)
	target, err := url.Parse(e.URL)
	check(c.tb, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(c.counting(proxy))
	c.tb.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	e.Front = front.URL
	c.Register(e, servers[0])
	up := `qilbee_executor_up{executor="` + name + `"}`
	for _, server := range servers {
		sandboxtest.Eventually(c.tb, name+" is healthy", func() bool { return server.Metric(up) == 1 })
	}
	return e
}

// Register pipes qilbeed identity, with any flags, into qilbee executor register.
func (c *Cluster) Register(e *Executor, through *Server, flags ...string) {
	c.tb.Helper()
	identity, err := c.Qilbeed(append([]string{"identity", "--data", e.Dir}, flags...)...)
	check(c.tb, err)
	c.Qilbee(through, identity, "executor", "register", e.Name, "--url", e.Front)
}

func (c *Cluster) counting(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var d executor.Dispatch
		isDispatch := r.URL.Path == "/v1/dispatch" && json.Unmarshal(body, &d) == nil
		c.mu.Lock()
		if isDispatch {
			c.dispatches[path.Base(d.Ticket.Operation)]++
		}
		intercept := c.intercept
		c.mu.Unlock()
		if intercept == nil {
			next.ServeHTTP(w, r)
		} else {
			intercept(w, r, body, next)
		}
	})
}

// Dispatches counts how often a call was sent, to any executor.
func (c *Cluster) Dispatches(id string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dispatches[id]
}

// Metrics is the server's /metrics, or nothing while it is down.
func (s *Server) Metrics() string {
	response, err := http.Get(s.MetricsURL) //nolint:noctx // a local process
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// Metric is the value of a series, or -1 if there is none.
func (s *Server) Metric(series string) float64 {
	value := -1.0
	if _, rest, found := strings.Cut(s.Metrics(), "\n"+series+" "); found {
		_, _ = fmt.Sscan(rest, &value)
	}
	return value
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
