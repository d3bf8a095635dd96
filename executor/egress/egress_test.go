package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
)

// call is a running proxy for which every name but missing.test is 127.0.0.1.
type call struct {
	*testing.T
	proxy   *Proxy
	address string
	lookups atomic.Int32
	end     func() contracts.Traffic
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func start(t *testing.T, hosts ...string) *call { return startWith(t, Config{Hosts: hosts}) }

func startWith(t *testing.T, config Config) *call {
	if config.Journal == nil {
		config.Journal = func(contracts.SentRequest) error { return nil }
	}
	listener := listen(t)
	c := &call{T: t, proxy: New(config), address: listener.Addr().String()}
	c.proxy.resolve = func(_ context.Context, name string) ([]netip.Addr, error) {
		c.lookups.Add(1)
		if name == "missing.test" {
			return nil, errors.New("no such host")
		}
		return parseAll("127.0.0.1"), nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	traffic := make(chan contracts.Traffic, 1)
	go func() {
		c.proxy.serveProxy(ctx, listener)
		traffic <- c.proxy.Traffic(false)
	}()
	c.end = sync.OnceValue(func() contracts.Traffic {
		cancel()
		return <-traffic
	})
	t.Cleanup(func() { c.end() })
	return c
}

func (c *call) send(request string) (*net.TCPConn, *bufio.Reader) {
	conn, err := net.Dial("tcp", c.address)
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.WriteString(conn, request); err != nil {
		c.Fatal(err)
	}
	return conn.(*net.TCPConn), bufio.NewReader(conn)
}

func (c *call) ask(request string) *http.Response {
	c.Helper()
	_, reader := c.send(request)
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		c.Fatal(err)
	}
	return response
}

func (c *call) wantTraffic(reached, refused string) {
	c.Helper()
	diff := cmp.Diff(contracts.Traffic{Reached: strings.Fields(reached), Refused: strings.Fields(refused)}, c.end())
	if diff != "" {
		c.Error(diff)
	}
}

func connectTo(host string) string { return "CONNECT " + host + " HTTP/1.0\r\n\r\n" }

func named(name string, listener net.Listener) string {
	return fmt.Sprintf("%s:%d", name, listener.Addr().(*net.TCPAddr).Port)
}

func TestHTTPSReachesAListedName(t *testing.T) {
	server := httptest.NewTLSServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }),
	)
	defer server.Close()
	host := named("example.com", server.Listener) // the name in httptest's certificate
	c := start(t, host, "127.0.0.1:443")
	client := server.Client()
	client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: c.address})
	client.Transport.(*http.Transport).DialContext = nil
	response, err := client.Get("https://" + host)
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(response.Body); string(body) != "hello" || c.lookups.Load() != 1 {
		t.Errorf("got %q after %d lookups", body, c.lookups.Load())
	}
	c.wantTraffic(host, "")
}

func TestPlainHTTPIsPassedOnUnchanged(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"] = nil
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusFound)
		fmt.Fprintln(w, r.Host, r.RequestURI, r.Header, string(body))
	}))
	defer server.Close()
	host := named("api.test", server.Listener)
	c := start(t, host, "127.0.0.1:443")
	response := c.ask("POST http://" + strings.ToUpper(host) + "/a%2Fb?x=1;y HTTP/1.1\r\nHost: other.test\r\n" +
		"Proxy-Authorization: x\r\nForwarded: mine\r\nContent-Length: 2\r\n\r\nhi")
	body, _ := io.ReadAll(response.Body)
	if want := host + " /a%2Fb?x=1;y map[Connection:[close] Content-Length:[2] Forwarded:[mine]] hi\n"; string(
		body,
	) != want {
		t.Errorf("the host saw %q, want %q", body, want)
	}
	if h := response.Header; response.StatusCode != http.StatusFound || h.Get("Content-Encoding") != "gzip" ||
		h.Get("Content-Type") != "" {
		t.Errorf("got %s %v", response.Status, h)
	}
	c.wantTraffic(host, "")
}

func TestADroppedRequestIsNotResent(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	c := start(t, host)
	for _, want := range []int{http.StatusOK, http.StatusBadGateway} {
		if got := c.ask("GET http://" + host + "/ HTTP/1.0\r\n\r\n").StatusCode; got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
	if requests.Load() != 2 {
		t.Errorf("the host saw %d requests, want 2", requests.Load())
	}
}

func TestDenialsExplainThemselvesInTheStatusLine(t *testing.T) {
	server := listen(t)
	inside, other, address := named("inside.test", server), named("other.test", server), server.Addr().String()
	const notProxied = "400 this is a proxy; send CONNECT or an absolute http:// URL"
	unlisted := "403 " + other + " is not allowed; ship with --allow-host " + other
	upload := "POST http://" + other + "/ HTTP/1.0\r\nContent-Length: 8000000\r\n\r\n" + strings.Repeat("x", 8_000_000)
	for name, d := range map[string]struct {
		request, status, refused string
		lookups                  int32
	}{
		"unlisted":     {connectTo(other), unlisted, other, 0},
		"large upload": {upload, unlisted, other, 0},
		"not public":   {connectTo(inside), "403 " + inside + " resolves to an address that is not public; ship with --allow-host " + address + " as well", inside, 1},
		"unresolved":   {connectTo("missing.test:443"), "502 missing.test:443 is allowed, but its name could not be resolved", "", 1},
		"invalid":      {connectTo("A%ff!:1"), "403 the host is not a valid name or address with a port", "a\ufffd!:1", 0},
		"relative":     {"GET / HTTP/1.1\r\nHost: " + inside + "\r\n\r\n", notProxied, "", 0},
		"https URL":    {"GET https://" + inside + "/ HTTP/1.0\r\n\r\n", notProxied, "", 0},
		"large header": {"GET / HTTP/1.0\r\nX: " + strings.Repeat("x", maxHeaderBytes+8<<10) + "\r\n\r\n", "431 Request Header Fields Too Large", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, inside, "missing.test:443")
			if got := c.ask(d.request).Status; got != d.status || c.lookups.Load() != d.lookups {
				t.Errorf("got %q after %d lookups, want %q after %d", got, c.lookups.Load(), d.status, d.lookups)
			}
			c.wantTraffic("", d.refused)
		})
	}
}

func TestAnUnlistedPortIsRefused(t *testing.T) {
	host := listen(t).Addr().String()
	c := start(t, "127.0.0.1:443")
	if got := c.ask(connectTo(host)).StatusCode; got != http.StatusForbidden {
		t.Errorf("got %d", got)
	}
	c.wantTraffic("", host)
}

func TestATunnelCarriesEarlyBytesAndAHalfClose(t *testing.T) {
	server := listen(t)
	host := server.Addr().String()
	tool, reader := start(t, host).send(connectTo(host) + "early ")
	upstream, _ := server.Accept()
	io.WriteString(tool, "late")
	tool.CloseWrite()
	received, _ := io.ReadAll(upstream)
	upstream.Write(received)
	upstream.Close()
	if got, _ := io.ReadAll(reader); string(got) != "HTTP/1.1 200 Connection established\r\n\r\nearly late" {
		t.Errorf("got %q", got)
	}
}

func TestTheEndOfTheCallClosesEverything(t *testing.T) {
	for _, request := range []string{connectTo("HOST"), "POST http://HOST/ HTTP/1.0\r\nContent-Length: 9\r\n\r\nhalf"} {
		server := listen(t)
		host := server.Addr().String()
		c := start(t, host)
		idle, _ := c.send("")
		tool, _ := c.send(strings.Replace(request, "HOST", host, 1))
		upstream, _ := server.Accept()
		c.wantTraffic(host, "")
		for _, conn := range []net.Conn{idle, tool, upstream} {
			conn.SetDeadline(time.Now().Add(10 * time.Second))
			var failure net.Error
			if _, err := io.ReadAll(conn); errors.As(err, &failure) && failure.Timeout() {
				t.Errorf("%q left a connection open", request)
			}
			conn.Close()
		}
	}
}

func TestServeClosesItsListenerIfTheCallIsOver(t *testing.T) {
	listener := listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	New(Config{}).serveProxy(ctx, listener)
	if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("closing again gave %v", err)
	}
}

// eagerListener always has another connection waiting.
type eagerListener struct{ net.Listener }

func (eagerListener) Close() error { return nil }

func (eagerListener) Accept() (net.Conn, error) {
	conn, _ := net.Pipe()
	return conn, nil
}

func TestConnectionsOverTheLimitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := New(Config{}).limit(t.Context(), eagerListener{})
		accepted := make(chan net.Conn, 2*maxConnections)
		go func() {
			for range cap(accepted) {
				if conn, err := listener.Accept(); err == nil {
					accepted <- conn
				}
			}
		}()
		for range 2 {
			synctest.Wait()
			if len(accepted) != maxConnections {
				t.Fatalf("%d are open, want %d", len(accepted), maxConnections)
			}
			conn := <-accepted
			conn.Close()
			conn.Close()
		}
	})
}

func TestHostListsAreBounded(t *testing.T) {
	var set hostSet
	for i := 2 * contracts.MaxHosts; i > 0; i-- {
		set.add(fmt.Sprintf("%03d%s", i, strings.Repeat("é", 500)))
		set.add("again")
	}
	got := set.sorted()
	if !slices.IsSorted(got) || len(got) != contracts.MaxHosts || len(slices.Compact(got)) != contracts.MaxHosts {
		t.Errorf("got %q", got)
	}
	for _, host := range got {
		if len(host) > maxEntryBytes || !utf8.ValidString(host) {
			t.Errorf("kept %q", host)
		}
	}
}

func TestAnUpgradeIsPassedToAHostWithNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
		io.CopyN(conn, buffered, 4)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	const rest = " HTTP/1.1\r\nHost: HOST\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n"
	for _, request := range []string{connectTo("HOST") + "GET /" + rest, "GET http://HOST/" + rest} {
		tool, reader := start(t, host).send(strings.ReplaceAll(request, "HOST", host))
		for status := http.StatusOK; status == http.StatusOK; {
			status = must(http.ReadResponse(reader, nil)).StatusCode
		}
		io.WriteString(tool, "ping")
		if got, _ := reader.Peek(4); string(got) != "ping" {
			t.Errorf("%q got %q", request, got)
		}
	}
}
