package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// script is a tool that runs its input, so that one release serves every test.
const script = `import os, sys, time
def script(code="", value=None):
    names = {"os": os, "sys": sys, "time": time, "value": value}
    exec(code, names)
    return names["value"]
`

// interception answers a request that was meant for the executor.
type interception func(w http.ResponseWriter, r *http.Request, executor http.Handler)

// rig is a platform with the script tool released, whose store and executor can be made to fail.
type rig struct {
	*testing.T
	*qilbeetest.Server
	store *faultyStore

	mu            sync.Mutex
	dispatches    map[string]int
	interceptions map[string]interception
}

func onBothDatabases(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(newRig(t)) })
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
		t.Cleanup(func() { store.Close() })
		test(rigOn(t, store))
	})
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	t.Cleanup(func() { store.Close() })
	return rigOn(t, store)
}

func rigOn(t *testing.T, store storage.Store) *rig { return rigWith(t, refserver.Config{Store: store}) }

func rigWith(t *testing.T, config refserver.Config) *rig {
	r := &rig{
		T:             t,
		store:         &faultyStore{Store: config.Store},
		dispatches:    map[string]int{},
		interceptions: map[string]interception{},
	}
	config.Store = r.store
	r.Server = qilbeetest.Start(t, qilbeetest.Options{Config: config, Between: r.between})
	r.setLimits("patient", contracts.Limits{WallMS: 300_000})
	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {}, "expected": null}`)
	return r
}

// setLimits makes the default profile one with these limits.
func (r *rig) setLimits(name string, limits contracts.Limits) {
	runtime := must(client.Collect(r.Client.Executors(r.Context())))[0].Runtime
	must(r.Client.CreateProfile(
		r.Context(), name,
		contracts.ProfileRequest{Spec: contracts.ProfileSpec{Runtime: runtime, Limits: limits}, Default: true},
	))
}

// padding is white space that makes an input large for a gateway alone.
var padding = sync.OnceValue(func() []byte { return bytes.Repeat([]byte(" "), 15<<20) })

// between counts the dispatches that leave a gateway, which is where effects would start.
func (r *rig) between(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if len(body) > len(padding()) {
			body = bytes.Replace(body, padding(), nil, 1)
		}
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		method := strings.TrimPrefix(request.URL.Path, "/v1/")
		r.mu.Lock()
		if method == "dispatch" {
			var d executor.Dispatch
			json.Unmarshal(body, &d)
			r.dispatches[d.Ticket.Operation[strings.LastIndex(d.Ticket.Operation, "/")+1:]]++
		}
		intercept := r.interceptions[method]
		r.mu.Unlock()
		if intercept == nil {
			next.ServeHTTP(w, request)
		} else {
			intercept(w, request, next)
		}
	})
}

// intercept takes over some of the executor's methods, or with nil, gives them back.
func (r *rig) intercept(with interception, methods ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, method := range methods {
		r.interceptions[method] = with
	}
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func (r *rig) expectDispatches(id string, want int) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := r.dispatches[id]; got != want {
		r.Errorf("%s was dispatched %d times, want %d", id, got, want)
	}
}

// replica starts a second gateway on the same store.
func (r *rig) replica() *qilbeetest.Server {
	replica := qilbeetest.StartWithoutExecutor(r.T, r.Config)
	sandboxtest.Eventually(r, "the replica is ready", func() bool { return ready(replica) })
	return replica
}

func ready(s *qilbeetest.Server) bool {
	response := must(http.Get(s.URL + "/readyz"))
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func running(code string, wait time.Duration) contracts.CallRequest {
	return contracts.CallRequest{
		Tool:   "script",
		Input:  must(json.Marshal(map[string]string{"code": code})),
		WaitMS: new(wait.Milliseconds()),
	}
}

func echoing(value string) contracts.CallRequest {
	return contracts.CallRequest{
		Tool:   "script",
		Input:  []byte(`{"value":` + value + `}`),
		WaitMS: new(long.Milliseconds()),
	}
}

// long is a wait that no test expects to run out.
const long = 2 * time.Minute

func (r *rig) call(id string, request contracts.CallRequest) contracts.Receipt {
	r.Helper()
	return r.receipt(r.Client.Call(r.Context(), id, request))
}

func (r *rig) status(id string, wait time.Duration) contracts.Receipt {
	r.Helper()
	return r.receipt(r.Client.Status(r.Context(), id, wait))
}

func (r *rig) receipt(receipt contracts.Receipt, err error) contracts.Receipt {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	return receipt
}

// hold starts a call that runs until its marked process is killed.
func (r *rig) hold(id string) sandboxtest.Marker {
	r.Helper()
	marker := sandboxtest.NewMarker()
	r.call(id, running("value = "+marker.Raise()+".wait()", 0))
	sandboxtest.Eventually(r, "the tool is running", marker.Raised)
	return marker
}

func (r *rig) expectState(receipt contracts.Receipt, want contracts.State) {
	r.Helper()
	known := want.Final() && want != contracts.StateAbandoned
	if receipt.State != want || receipt.Usage.Known() != known || (!known && receipt.Usage != contracts.Usage{}) {
		r.Fatalf("the receipt is %+v (error %+v), want %s", receipt, receipt.Error, want)
	}
}

func (r *rig) expectRefusal(err error, code contracts.Code, says string) {
	r.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		r.Errorf("got %v, want %s saying %q", err, code, says)
	}
}

func (r *rig) expectUnused(id string) {
	r.Helper()
	_, err := r.Client.Status(r.Context(), id, 0)
	r.expectRefusal(err, contracts.NotFound, "")
	r.expectDispatches(id, 0)
}

// impatient returns a client that repeats nothing.
func (r *rig) impatient() *client.Client {
	return must(client.New(client.Config{URL: r.URL, Token: r.Token, Patience: time.Nanosecond}))
}

func (r *rig) keyFor(subject string, can ...contracts.Capability) (*client.Client, string) {
	issued := must(r.Client.CreateKey(
		r.Context(), client.NewID(), contracts.Grant{Subject: subject, Scopes: []string{"default"}, Capabilities: can},
	))
	return r.Connect(r, issued.Token, ""), issued.ID
}

// faultyStore can skew its clock, and lose the replies to commits that write an input.
type faultyStore struct {
	storage.Store
	skew, repliesToLose atomic.Int64
}

func (s *faultyStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(time.Duration(s.skew.Load())), err
}

func (s *faultyStore) Commit(ctx context.Context, change storage.Change) error {
	err := s.Store.Commit(ctx, change)
	if slices.ContainsFunc(change.Writes, func(r storage.Record) bool { return r.Kind == "input" }) &&
		s.repliesToLose.Add(-1) >= 0 {
		return io.ErrUnexpectedEOF
	}
	return err
}

// damage rewrites every record of a kind, as a failing disk might.
func (r *rig) damage(kind, old, changed string) {
	for _, record := range must(r.store.Scan(r.Context(), storage.Query{Kind: kind, Tenant: "operator", Scope: "default", Limit: 100})) {
		record.Value = bytes.ReplaceAll(record.Value, []byte(old), []byte(changed))
		must(0, r.store.Commit(r.Context(), storage.Change{Writes: []storage.Record{record}}))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
