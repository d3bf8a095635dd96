package egress

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/exchange"
)

const value = "sk-quartz/vortex+9"

var placeholder = contracts.SecretPlaceholder("KEY")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a call whose secret is bound to an HTTPS server as host, and not as other.
type site struct {
	*call
	host, other string
	mu          sync.Mutex
	seen        []string
	journal     []contracts.SentRequest
}

func startSite(t *testing.T, handle http.HandlerFunc, changes ...func(*Config)) *site {
	s := &site{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, fmt.Sprint(r.RemoteAddr, " ", r.RequestURI, " ", r.Header))
		s.mu.Unlock()
		if handle != nil {
			handle(w, r)
		}
	}))
	server.Config.ErrorLog = silent
	server.StartTLS()
	t.Cleanup(server.Close)
	s.host, s.other = named("example.com", server.Listener), server.Listener.Addr().String()
	binding := contracts.SecretBinding{
		Hosts:      []string{s.host},
		Headers:    []string{"x-token"},
		Parameters: []string{"key"},
	}
	config := Config{
		Tool: "tool", Hosts: []string{s.host, s.other},
		Bound: map[string]executor.BoundSecret{"KEY": {SecretBinding: binding, Value: value + "\n"}},
		Trust: must(NewTrust(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		Journal: func(request contracts.SentRequest) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.journal = append(s.journal, request)
			return nil
		},
	}
	for _, change := range changes {
		change(&config)
	}
	s.call = startWith(t, config)
	return s
}

func (s *site) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// session is one TLS connection of a tool.
type session struct {
	*tls.Conn
	reader *bufio.Reader
	host   string
}

func (s *site) open(host, serverName string) session {
	conn, reader := s.send(connectTo(host))
	if reply := must(
		http.ReadResponse(reader, &http.Request{Method: http.MethodConnect}),
	); reply.StatusCode != http.StatusOK {
		s.Fatal(reply.Status)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.proxy.bundle())
	secure := tls.Client(conn, &tls.Config{
		RootCAs: roots, ServerName: serverName, InsecureSkipVerify: serverName != nameOf(host),
	})
	return session{secure, bufio.NewReader(secure), host}
}

func (s *site) openBound() session { return s.open(s.host, "example.com") }

func (s session) do(line string, headers ...string) (*http.Response, error) {
	if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, "Host:") }) {
		headers = append(headers, "Host: "+s.host)
	}
	fmt.Fprintf(s, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(headers, "\r\n"))
	return http.ReadResponse(s.reader, nil)
}

func (s *site) wantHint(part string) {
	s.Helper()
	if hints := strings.Join(s.end().Hints, "\n"); !strings.Contains(hints, part) || strings.Contains(hints, value) {
		s.Errorf("the hints are %q, want %q", hints, part)
	}
}

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))
}

func TestAPlaceholderIsReplacedOnAKeptConnection(t *testing.T) {
	s := startSite(t, nil)
	tool := s.openBound()
	for i, test := range []struct{ target, header, want string }{
		{"/", "Authorization: Bearer " + placeholder, "Authorization:[Bearer " + value + "]"},
		{"/", "Authorization: " + basic(placeholder), "Authorization:[" + basic(value) + "]"},
		{"/", "x-api-key: " + placeholder, "X-Api-Key:[" + value + "]"},
		{"/", "X-Token: " + placeholder, "X-Token:[" + value + "]"},
		{"/a?z=%7e&key=" + placeholder, "Accept: */*", "/a?z=%7e&key=" + url.QueryEscape(value)},
	} {
		must(tool.do("GET "+test.target, test.header))
		seen := s.requests()
		if !strings.Contains(seen[i], test.want) || strings.Fields(seen[i])[0] != strings.Fields(seen[0])[0] {
			t.Errorf("the host saw %q, want %q on one connection", seen, test.want)
		}
	}
	s.wantTraffic(s.host, "")
	if want := (contracts.SentRequest{Method: "GET", Host: s.host, Path: "/a"}); s.journal[4] != want {
		t.Errorf("the journal has %v", s.journal)
	}
}

func TestAPlaceholderElsewhereIsLeftAndEarnsAHint(t *testing.T) {
	auth := "Authorization: " + placeholder
	for name, test := range map[string]struct {
		line, serverName, hint string
		headers                []string
	}{
		"header":    {"GET /", "example.com", "grant tool --secret-header KEY=X-Other", []string{"X-Other: " + placeholder}},
		"odd name":  {"GET /?$(a)=" + placeholder, "example.com", "--secret-parameter KEY=PARAMETER", nil},
		"parameter": {"GET /?q=" + placeholder, "example.com", "--secret-parameter KEY=q", nil},
		"semicolon": {"GET /?key=1;q=" + placeholder, "example.com", "was not replaced", nil},
		"path":      {"GET /" + placeholder, "example.com", "--raw-secret KEY", nil},
		"Host":      {"GET /", "example.com", "another TLS name or Host", []string{auth, "Host: other.test"}},
		"URL":       {"GET https://other.test/", "example.com", "another TLS name or Host", []string{auth}},
		"TLS name":  {"GET /", "other.test", "another TLS name or Host", []string{auth}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, nil)
			must(s.open(s.host, test.serverName).do(test.line, test.headers...))
			if seen := s.requests()[0]; strings.Contains(seen, "quartz") || !strings.Contains(seen, placeholder) {
				t.Errorf("the host saw %s", seen)
			}
			s.wantHint(test.hint)
		})
	}
}

func TestAnotherHostIsPassedUnread(t *testing.T) {
	s := startSite(t, nil)
	for range 2 {
		tool := s.open(s.other, "127.0.0.1")
		must(tool.do("GET /", "Authorization: "+placeholder))
		if tool.ConnectionState().PeerCertificates[0].Subject.CommonName == "Qilbee proxy" {
			t.Error("the proxy read the connection")
		}
	}
	s.end()
	if !slices.Equal(s.journal, []contracts.SentRequest{{Method: "CONNECT", Host: s.other}}) {
		t.Errorf("the journal has %v", s.journal)
	}
	if hints := s.proxy.Traffic(true).Hints; len(hints) != 1 || !strings.HasSuffix(hints[0], "--secret KEY@"+s.other) {
		t.Errorf("after a failure, the hints are %q", hints)
	}
}

func TestPlainHTTPGetsASecretOnlyOnLoopback(t *testing.T) {
	got := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got <- r.Header.Get("Authorization")
	}))
	defer server.Close()
	for host, want := range map[string]string{
		named("localhost", server.Listener): value, named("api.test", server.Listener): placeholder,
	} {
		bound := executor.BoundSecret{SecretBinding: contracts.SecretBinding{Hosts: []string{host}}, Value: value}
		c := startWith(
			t,
			Config{Hosts: []string{host, "127.0.0.1:1"}, Bound: map[string]executor.BoundSecret{"KEY": bound}},
		)
		c.ask("GET http://" + host + "/ HTTP/1.0\r\nAuthorization: " + placeholder + "\r\n\r\n")
		if sent := <-got; sent != want {
			t.Errorf("%s got %q", host, sent)
		}
	}
}

func TestRepliesAreMasked(t *testing.T) {
	text := value + " " + basic(value) + " " + url.QueryEscape(value)
	for name, handle := range map[string]http.HandlerFunc{
		"body": func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, text) },
		"headers": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", text)
			w.Header().Set(url.QueryEscape(value), "1")
			w.Header().Set("Trailer", "Late")
			w.WriteHeader(http.StatusEarlyHints)
			io.WriteString(w, text)
			w.Header().Set("Late", text)
		},
		"status": func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "HTTP/1.0 200 %s\r\n\r\n%[1]s", text)
			conn.Close()
		},
		"gzip": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			io.WriteString(packed, text)
			packed.Close()
		},
		"range": func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", validFrom, strings.NewReader(text))
		},
	} {
		t.Run(name, func(t *testing.T) {
			reply := must(startSite(t, handle).openBound().do("GET /", "Range: bytes=0-11", "Accept-Encoding: gzip"))
			body := string(must(io.ReadAll(reply.Body)))
			all := fmt.Sprint(reply.Status, reply.Header, reply.Trailer, body)
			if len(body) != len(text) || !strings.HasPrefix(body, "****") ||
				strings.Contains(strings.ToLower(all), "quartz") || strings.Contains(all, basic(value)[12:24]) {
				t.Errorf("the tool got %s", all)
			}
		})
	}
}

func TestWhatCannotBeMaskedIsRefused(t *testing.T) {
	s := startSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		io.WriteString(w, "packed")
	})
	for _, test := range []struct {
		line    string
		headers []string
		status  int
	}{
		{"TRACE /", nil, 405}, {"GET /", []string{"Connection: upgrade", "Upgrade: websocket"}, 501}, {"GET /", nil, 502},
	} {
		if reply := must(s.openBound().do(test.line, test.headers...)); reply.StatusCode != test.status {
			t.Errorf("%s got %s", test.line, reply.Status)
		}
	}
	if seen := s.requests(); len(seen) != 1 {
		t.Errorf("the host saw %q", seen)
	}
}

func TestBodiesStreamBothWays(t *testing.T) {
	s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		controller.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); controller.Flush() {
			fmt.Fprintln(w, lines.Text())
		}
	})
	tool := s.openBound()
	fmt.Fprintf(tool, "POST / HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n", s.host)
	body := bufio.NewReader(must(http.ReadResponse(tool.reader, nil)).Body)
	first := must(body.ReadString('\n'))
	fmt.Fprintf(tool, "%x\r\n%s\r\n0\r\n\r\n", len(placeholder), placeholder)
	if got := first + string(must(io.ReadAll(body))); got != "one\n"+placeholder+"\n" {
		t.Errorf("got %q", got)
	}
	s.wantHint("it was in the body")
}

func TestARequestOnAUsedConnectionIsNotResent(t *testing.T) {
	var requests atomic.Int32
	s := startSite(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.Header().Set("Connection", "close")
		case 3:
			panic(http.ErrAbortHandler)
		}
	})
	tool := s.openBound()
	must(tool.do("GET /"))
	must(tool.do("GET /"))
	if reply, err := tool.do("GET /", "Idempotency-Key: 1"); err == nil || requests.Load() != 3 {
		t.Errorf("got %v, after %d requests", reply, requests.Load())
	}
}

func TestNothingIsSentUnverifiedOrUnjournalled(t *testing.T) {
	for hint, change := range map[string]func(*Config){
		"--ca-file":         func(c *Config) { c.Trust = must(NewTrust(c.Trust.own)) },
		"could not journal": func(c *Config) { c.Journal = func(contracts.SentRequest) error { return errors.New("full") } },
	} {
		s := startSite(t, nil, change)
		reply := must(s.openBound().do("GET /", "Authorization: "+placeholder))
		_, err := s.open(s.other, "127.0.0.1").do("GET /")
		if reply.StatusCode < 500 || err == nil || len(s.requests()) > 0 {
			t.Errorf("got %s and %v, and the host saw %q", reply.Status, err, s.requests())
		}
		s.wantHint(hint)
	}
}

func TestAServerThatSpeaksFirstIsPassedUnreadAndIsNoCase(t *testing.T) {
	server := listen(t)
	host := server.Addr().String()
	c := startWith(t, Config{Hosts: []string{host}, Recorder: exchange.NewRecorder(nil)})
	_, reader := c.send(connectTo(host))
	remote := must(server.Accept())
	defer remote.Close()
	io.WriteString(remote, "220 ready")
	closeWrite(remote)
	if got := string(must(io.ReadAll(reader))); !strings.HasSuffix(got, "\r\n\r\n220 ready") {
		t.Errorf("got %q", got)
	}
	c.end()
	if _, err := c.proxy.Recording(); err == nil || !strings.Contains(err.Error(), "not HTTP") {
		t.Errorf("got %v", err)
	}
}

func TestPlaybackReachesNothing(t *testing.T) {
	s := startSite(t, nil, func(c *Config) {
		c.Player = exchange.NewPlayer([]contracts.Exchange{{
			Request:  contracts.ExchangeRequest{Method: "GET", URL: "https://" + c.Hosts[0] + "/reset"},
			Response: contracts.ExchangeResponse{Error: contracts.ExchangeReset},
		}}, nil)
	})
	_, errReset := s.openBound().do("GET /reset")
	unknown := must(s.openBound().do("GET /unknown"))
	_, reader := s.send(connectTo(s.other) + "\x00\x00\x00\x08")
	must(io.ReadAll(reader))
	s.ask(connectTo("other.test:443"))
	s.wantHint("--live-eval")
	answered, unexpected := s.proxy.Player.Report()
	if errReset == nil || unknown.StatusCode != http.StatusBadGateway || len(answered) != 1 || len(unexpected) != 3 {
		t.Errorf("got %v and %s; answered %v, and not %+v", errReset, unknown.Status, answered, unexpected)
	}
	if reached := s.end().Reached; len(reached)+len(s.journal)+int(s.lookups.Load()) > 0 {
		t.Errorf("it reached %v and journalled %v, after %d lookups", reached, s.journal, s.lookups.Load())
	}
}
