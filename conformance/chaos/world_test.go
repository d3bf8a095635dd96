package chaos_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// part is a gateway or an executor, and the network on the way to it.
type part struct {
	*cluster.Node
	wire
	dir string
	// proxy is in front of a gateway.
	proxy *proxy
	// suffering is held for the length of a fault.
	suffering sync.Mutex
	backup    map[string][]byte
	key       string
	// blackouts are when an executor may have lost the evidence of what it held or was sent. They need suffering.
	blackouts [][2]time.Time
}

// world is one PostgreSQL, two gateways and two executors.
type world struct {
	*testing.T
	database *postgrestest.Server
	// databaseUp is held by a crash of the database, and shared by a starting gateway, which needs it.
	databaseUp          sync.RWMutex
	gateways, executors [2]*part
	clients             [2]*client.Client
	effectsFile         string

	mu         sync.Mutex
	dispatches map[string]int
}

func newWorld(t *testing.T) *world {
	w := &world{
		T:           t,
		database:    postgrestest.NewServer(t, cluster.FreePort()),
		effectsFile: filepath.Join(t.TempDir(), "effects"),
		dispatches:  map[string]int{},
	}
	bin, secrets, token := t.TempDir(), t.TempDir(), access.NewToken()
	must(0, os.Symlink(must(os.Executable()), filepath.Join(bin, "qilbeed")))
	start := func(role, dir string) *part {
		env := []string{"DATABASE=" + w.database.URL, "TOKEN=" + token, "EFFECTS=" + w.effectsFile}
		p := &part{
			Node: cluster.StartNode(t, programs.Bin(bin), env, role, fmt.Sprint("127.0.0.1:", cluster.FreePort()), dir),
			dir:  dir,
		}
		p.next = &http.Transport{MaxIdleConnsPerHost: 128}
		p.trouble.Store(new(trouble))
		return p
	}
	for i := range 2 {
		w.gateways[i], w.executors[i] = start("gateway", secrets), start("executor", t.TempDir())
		w.gateways[i].proxy = startProxy(t, w.gateways[i])
		w.clients[i] = must(
			client.New(client.Config{URL: "http://" + w.gateways[i].proxy.address, Token: token, Patience: patience}),
		)

		dir := identity.Dir(w.executors[i].dir)
		w.executors[i].key = contracts.PublicKey(must(dir.Key()))
		must(w.clients[0].RegisterExecutor(t.Context(), fmt.Sprint("executor-", i), contracts.ExecutorRequest{
			URL: w.front(w.executors[i]), Credential: must(dir.Credential()), PublicKey: w.executors[i].key,
		}))
	}
	must(w.clients[0].CreateProfile(
		t.Context(), "standard", contracts.ProfileRequest{Spec: contracts.ProfileSpec{Runtime: runtime}, Default: true},
	))
	return w
}

func (w *world) setProxyErrorRate(rate float64) {
	for _, gateway := range w.gateways {
		gateway.proxy.errorRate.Store(rate)
	}
}

// front counts every dispatch that leaves a gateway, whether or not it arrives.
func (w *world) front(executor *part) string {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(executor.URL)))
	proxy.Transport, proxy.ErrorLog = &executor.wire, log.New(io.Discard, "", 0)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var d struct{ Ticket contracts.Ticket }
		if r.URL.Path == "/v1/dispatch" && json.Unmarshal(body, &d) == nil {
			w.mu.Lock()
			w.dispatches[path.Base(d.Ticket.Operation)]++
			w.mu.Unlock()
		}
		proxy.ServeHTTP(rw, r)
	}))
	w.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

// trouble is what a wire does to the exchanges on it.
type trouble struct {
	lostRequests, lostReplies float64
	delay                     time.Duration
}

type wire struct {
	next    http.RoundTripper
	trouble atomic.Pointer[trouble]
	dropped atomic.Int64
}

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	t := w.trouble.Load()
	if rand.Float64() < t.lostRequests {
		w.dropped.Add(1)
		return nil, io.ErrUnexpectedEOF
	}
	time.Sleep(rand.N(t.delay + 1))
	response, err := w.next.RoundTrip(r)
	time.Sleep(rand.N(t.delay + 1))
	if err == nil && rand.Float64() < t.lostReplies {
		w.dropped.Add(1)
		response.Body.Close()
		return nil, io.ErrUnexpectedEOF
	}
	return response, err
}
