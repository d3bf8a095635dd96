package httpapi_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/gateway/httpapi"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func keyWith(t *testing.T, s *qilbeetest.Server, can contracts.Capability) string {
	grant := contracts.Grant{Subject: "someone", Scopes: []string{"*"}, Capabilities: []contracts.Capability{can}}
	return must(s.Client.CreateKey(t.Context(), client.NewID(), grant)).Token
}

// This measures the whole process, and so is not parallel.
func TestARefusedBodyTakesUnderTwiceItsSize(t *testing.T) {
	s := qilbeetest.Start(t, qilbeetest.Options{})
	qilbeetest.Ship(t, s.Client, "echo", "def echo(n=0): return n", `{"input": {}, "expected": 0}`)
	cases := `{"tool": "echo", "cases": [` + strings.Repeat("{},", 3<<20) + `{}]}`
	var keys strings.Builder
	for i := 0; keys.Len() < 15<<20; i++ {
		fmt.Fprintf(&keys, `"%x":0,`, i)
	}
	input := `{` + keys.String() + `"n": 1}`
	send(s, s.Token, "PUT ~/invocations/used", `{"tool": "echo", "input": {"n": 1}}`)
	respelt := `{"tool": "echo", "input": {` + strings.Repeat(" ", 2<<20) + `"\u006e": 1}}`
	if got := send(s, s.Token, "PUT ~/invocations/used", respelt); got.status != http.StatusOK {
		t.Errorf("a replay with more white space: %d %.200s", got.status, got.body)
	}
	for _, test := range []struct {
		token, request, body string
		status               int
		says                 string
	}{
		{keyWith(t, s, contracts.CanRead), "PUT ~/evaluations/e", cases, 403, "evaluate capability"},
		{keyWith(t, s, contracts.CanRead), "POST ~/mcp", cases, 413, "limit"},
		{s.Token, "PUT ~/evaluations/e", cases, 413, `/cases\" is over the limit of 10000`},
		{s.Token, "PUT ~/invocations/a", `{"tool": "echo", "input": ` + input + `}`, 413, "limit of 1 MiB"},
		{s.Token, "PUT ~/invocations/a", `{"input": ` + input + `, "tool": "absent"}`, 404, "absent"},
		{s.Token, "PUT ~/invocations/used", `{"tool": "echo", "input": ` + input + `}`, 409, "another input"},
		{s.Token, "PUT ~/invocations/a", `{"input": ` + input + `, "tool": "echo", "input": {}}`, 422, "duplicate"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := send(s, test.token, test.request, test.body)
		runtime.ReadMemStats(&after)
		used := int(after.TotalAlloc - before.TotalAlloc)
		if got.status != test.status || !strings.Contains(string(got.body), test.says) || used >= 2*len(test.body) {
			t.Errorf(
				"%s %.30s: %d %.200s, with %d MiB for %d", test.request, test.body, got.status, got.body, used>>20,
				len(test.body)>>20,
			)
		}
	}
}

// The MCP SDK reads a message many times, in about 35 times its size of garbage. Parsing the input would double that.
func TestALargeInputOverMCPIsRefusedUnparsed(t *testing.T) {
	s := qilbeetest.Start(t, qilbeetest.Options{})
	qilbeetest.Ship(t, s.Client, "echo", "def echo(n=0): return n", `{"input": {}, "expected": 0}`)
	var keys strings.Builder
	for i := 0; keys.Len() < 8<<20; i++ {
		fmt.Fprintf(&keys, `"%x":0,`, i)
	}
	body := `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "call_tool", "arguments": ` +
		`{"name": "echo", "input": {` + keys.String() + `"n": 1}}}}`
	request := httptest.NewRequest(http.MethodPost, "/v1/scopes/default/mcp", strings.NewReader(body))
	request.Header = http.Header{
		"Authorization": {
			"Bearer " + s.Token,
		},
		"Content-Type": {"application/json"},
		"Accept":       {"application/json, text/event-stream"},
	}
	var before, after runtime.MemStats
	reply := httptest.NewRecorder()
	runtime.ReadMemStats(&before)
	s.Platform.ServeHTTP(reply, request)
	runtime.ReadMemStats(&after)
	if copies := int(after.TotalAlloc-before.TotalAlloc) / len(
		body,
	); !strings.Contains(reply.Body.String(), "limit of 1 MiB") ||
		copies > 50 {
		t.Errorf("after %d copies: %.300s", copies, reply.Body)
	}
}

// open sends the start of a request, and reads nothing.
func open(t *testing.T, s *qilbeetest.Server, token, request, headers string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")))
	t.Cleanup(func() { conn.Close() })
	request = strings.Replace(request, "~", "/v1/scopes/default", 1)
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: qilbee\r\nAuthorization: Bearer %s\r\n%s\r\n", request, token, headers)
	return conn
}

func TestClientsThatNeverReadHoldOnlyTheirTenantsShare(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	runtime := must(client.Collect(s.Client.Executors(t.Context())))[0].Runtime
	spec := contracts.ProfileSpec{Runtime: runtime, Limits: contracts.Limits{OutputBytes: 16 << 20, WallMS: 120_000}}
	must(s.Client.CreateProfile(t.Context(), "large", contracts.ProfileRequest{Spec: spec, Default: true}))
	qilbeetest.Ship(t, s.Client, "fill", "def fill(n=0): return 'x' * n", `{"input": {}, "expected": ""}`)
	if got := send(
		s, s.Token, "PUT ~/invocations/big", `{"tool": "fill", "input": {"n": 15000000}, "wait_ms": 120000}`,
	); len(got.body) < 15e6 {
		t.Fatalf("%d %.200s", got.status, got.body)
	}

	var mu sync.Mutex
	var served []*http.Response
	var readers sync.WaitGroup
	for range 24 {
		conn := open(t, s, s.Token, "GET ~/invocations/big", "")
		readers.Go(func() {
			response := must(http.ReadResponse(bufio.NewReader(conn), nil))
			mu.Lock()
			defer mu.Unlock()
			if response.StatusCode == http.StatusOK {
				served = append(served, response)
			} else if response.StatusCode != http.StatusTooManyRequests || response.Header.Get("Retry-After") == "" {
				t.Errorf("a reader got %s", response.Status)
			}
		})
	}
	readers.Wait()
	if len(served) != 4 {
		t.Fatalf("%d replies of 15 MB are held", len(served))
	}

	stranger := must(s.Client.CreateTenant(t.Context(), "stranger")).Token
	if got := send(
		s, stranger, "PUT ~/invocations/a", `{"tool": "absent", "input": "`+strings.Repeat("x", 16<<20)+`"}`,
	); got.status != 404 {
		t.Errorf("another tenant's large request: %d %.200s", got.status, got.body)
	}
	if got := send(s, s.Token, "PUT ~/invocations/small", `{"tool": "fill", "input": {}}`); got.status >= 300 &&
		!strings.Contains(string(got.body), "outcome_unknown") {
		t.Errorf("a small call: %d %.200s", got.status, got.body)
	}
	sandboxtest.Eventually(t, "a reader is dropped, and there is room again", func() bool {
		return send(s, s.Token, "GET ~/invocations/big", "").status == http.StatusOK
	})
}

func TestLargeBodiesWaitTheirTurn(t *testing.T) {
	s := withEcho(t)
	// The server asks for a body only once it has room for it.
	const headers = "Content-Length: 16000000\r\nExpect: 100-continue\r\n"
	var first net.Conn
	for i, want := range []string{"100", "100", "100", "100", "429"} {
		conn := open(t, s, s.Token, "PUT ~/invocations/a", headers)
		if line := must(bufio.NewReader(conn).ReadString('\n')); !strings.Contains(line, want) {
			t.Fatalf("request %d got %s", i, line)
		}
		if i == 0 {
			first = conn
		}
	}
	waiting := open(t, s, s.Token, "PUT ~/invocations/a", headers)
	first.Close()
	if line := must(bufio.NewReader(waiting).ReadString('\n')); !strings.Contains(line, "100") {
		t.Errorf("once there was room, it got %s", line)
	}
}

// slowSignIn holds each lookup of a guess until it is let go.
type slowSignIn struct {
	held  atomic.Int64
	letGo chan struct{}
}

func (s *slowSignIn) Authenticate(_ context.Context, token string) (contracts.Principal, error) {
	if strings.HasPrefix(token, "valid") {
		return contracts.Principal{Tenant: "acme", Grant: contracts.Grant{Subject: "ann", Scopes: []string{"*"}}}, nil
	}
	if token == "guess" {
		s.held.Add(1)
		<-s.letGo
	}
	return contracts.Principal{}, contracts.Unauthenticated.Errorf("no")
}

// emptyStore has no tenant's record, so none is suspended.
type emptyStore struct{ storage.Store }

func (emptyStore) Get(context.Context, storage.Key) (storage.Record, error) {
	return storage.Record{}, storage.ErrNotFound
}

func TestRequestsWithNoValidKeyAreLimited(t *testing.T) {
	t.Parallel()
	// On the test's clock, the limit recovers only while everything waits.
	synctest.Test(t, func(t *testing.T) {
		signIn := &slowSignIn{letGo: make(chan struct{})}
		budget := new(transfer.Budget)
		plain := httpapi.New(httpapi.Services{
			Directory:     access.Directory{Gate: access.NewGate(emptyStore{}, nil)},
			Authenticator: signIn, Budget: budget, Rest: true, Learning: struct{ httpapi.Learning }{},
			Log: slog.New(slog.DiscardHandler), Answered: func(string, int, time.Duration) {},
		})
		api := mcp.Mount(plain, plain, budget)
		ask := func(from, token, path string) int {
			request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			request.RemoteAddr = from + ":4000"
			request.Header.Set("Authorization", "Bearer "+token)
			api.ServeHTTP(reply, request)
			return reply.Code
		}
		ask("192.0.2.1", "valid-known", "/v1/me")
		for i := range 201 {
			if status := ask(
				"192.0.2.1", []string{"", "wrong"}[i%2], "/v1/me",
			); (status == http.StatusTooManyRequests) != (i == 200) {
				t.Fatalf("failure %d got %d", i, status)
			}
		}

		var flood sync.WaitGroup
		for i := range 500 {
			flood.Go(func() {
				if status := ask(
					"192.0.2.1", "guess", []string{"/v1/me", "/v1/scopes/default/mcp"}[i%2],
				); status != http.StatusTooManyRequests {
					t.Errorf("a guess got %d", status)
				}
			})
		}
		synctest.Wait()
		known, elsewhere := ask("192.0.2.1", "valid-known", "/v1/me"), ask("192.0.2.2", "wrong", "/v1/me")
		if signIn.held.Load() != 4 || known != http.StatusOK || elsewhere != http.StatusUnauthorized {
			t.Errorf(
				"with %d lookups under way, a known key got %d, and another address %d", signIn.held.Load(), known,
				elsewhere,
			)
		}
		flood.Go(func() {
			if status := ask("192.0.2.1", "valid-new", "/v1/me"); status != http.StatusOK {
				t.Errorf("a new key behind the flood got %d", status)
			}
		})
		synctest.Wait()
		close(signIn.letGo)
		flood.Wait()
	})
}
