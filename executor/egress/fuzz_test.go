package egress

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/seeded"
)

// These targets open no socket: a host is the other end of a pipe, and no name resolves.

const (
	// fuzzedSecret is in no seed, and is the same in a header and in a query.
	fuzzedSecret           = "Zx81-quartz-vortex"
	boundHost, unboundHost = "api.test:443", "other.test:443"
)

func offlineProxy(hosts ...string) *Proxy {
	binding := contracts.SecretBinding{Hosts: []string{boundHost}, Parameters: []string{"key"}}
	p := New(Config{
		Hosts:   hosts,
		Bound:   map[string]executor.BoundSecret{"KEY": {SecretBinding: binding, Value: fuzzedSecret}},
		Journal: func(contracts.SentRequest) error { return nil },
	})
	p.resolve = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such host") }
	return p
}

func parseRequest(text string) (*http.Request, error) {
	return http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
}

func isUnprintable(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// An input is the method and the target of a request.
func FuzzTarget(f *testing.F) {
	seeds := []string{
		"CONNECT api.test:443", "CONNECT API.test.:0443", "CONNECT api.test", "CONNECT a.api.test:80",
		"CONNECT [2001:db8::1]:443", "CONNECT [::ffff:192.0.2.1]:80", "CONNECT [2001:db8::1%25a]:443",
		"GET http://api.test:443/a?b", "GET http://api.test:443@other.test/", "GET http://192.0.2.1/", "GET /",
	}
	spellings := map[string]*regexp.Regexp{
		boundHost:           regexp.MustCompile(`^\[?api\.test\.?\]?(:0*443)?$`),
		"192.0.2.1:80":      regexp.MustCompile(`^\[?([0:]+ffff:)?(192\.0\.2\.1|c000:0?201)\.?\]?(:0*80)?$`),
		"[2001:db8::1]:443": regexp.MustCompile(`^\[?2001:0?db8:[0:.]+1\.?\]?(:0*443)?$`),
	}
	seeded.Fuzz(f, 2000, seeds, func(t testing.TB, line string) {
		request, err := parseRequest(line + " HTTP/1.1\r\nHost: " + boundHost + "\r\n\r\n")
		if err != nil {
			return
		}
		p := offlineProxy(boundHost, "192.0.2.1:80", "[2001:db8::1]:443")
		host, denied := p.target(request)
		if denied != nil {
			if shown := denied.reason + strings.Join(p.Traffic(false).Refused, " "); isUnprintable(shown) {
				t.Errorf("the refusal shows %q", shown)
			}
			return
		}
		asked := strings.ToLower(request.URL.Host)
		if request.URL.Port() == "" {
			asked = strings.TrimSuffix(asked, ":")
			if request.Method != http.MethodConnect {
				asked += ":80"
			}
		}
		if spellings[host] == nil || !spellings[host].MatchString(asked) {
			t.Errorf("%q is taken for %q", asked, host)
		}
	})
}

// relayed passes a request over a link, to a host that echoes it. It returns what the host got, and what the tool did.
func relayed(l *link, request *http.Request) (sent, answer string) {
	near, far := net.Pipe()
	l.remote = &peekedConn{Conn: near}
	var wire bytes.Buffer
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer far.Close()
		if got, err := http.ReadRequest(bufio.NewReader(io.TeeReader(far, &wire))); err == nil {
			io.Copy(io.Discard, got.Body)
			fmt.Fprintf(far, "HTTP/1.1 200 OK\r\nEcho: %q\r\nContent-Length: %d\r\n\r\n%[1]s", &wire, wire.Len())
		}
	}()
	reply := httptest.NewRecorder()
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			panic(cause)
		}
		l.close()
		<-done
		sent, answer = wire.String(), fmt.Sprint(reply.Header(), reply.Body)
	}()
	l.forward(reply, request)
	return "", ""
}

var basicCredentials = regexp.MustCompile(`(?i)basic +([a-z0-9+/=]+)`)

func countSecrets(text string) int {
	count := strings.Count(text, fuzzedSecret)
	for _, match := range basicCredentials.FindAllStringSubmatch(text, -1) {
		plain, _ := base64.StdEncoding.DecodeString(match[1])
		count += strings.Count(string(plain), fuzzedSecret)
	}
	return count
}

// countAllowed counts the secrets that are where the binding lets them be.
func countAllowed(sent string) (count int) {
	request, err := parseRequest(sent)
	if err != nil || !slices.Contains([]string{"api.test", boundHost}, strings.ToLower(request.Host)) {
		return 0
	}
	for pair := range strings.SplitSeq(request.URL.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if name, _ := url.QueryUnescape(name); name == "key" && !strings.Contains(value, ";") {
			count += strings.Count(value, fuzzedSecret)
		}
	}
	headers := slices.Concat(request.Header["Authorization"], request.Header["X-Api-Key"])
	return count + countSecrets(strings.Join(headers, "\n"))
}

// In an input, "$" stands for the placeholder.
func FuzzPlaceholders(f *testing.F) {
	placeholder := contracts.SecretPlaceholder("KEY")
	seeds := []string{
		"GET /$?key=$&a=$&k%65y=1;b=$ HTTP/1.1\r\nHost: api.test\r\nAuthorization: Bearer $\r\nCookie: $\r\n\r\n",
		"POST /a HTTP/1.1\r\nHost: API.test:443\r\nx-api-key: $\r\nTransfer-Encoding: chunked\r\nTrailer: A\r\n\r\n" +
			fmt.Sprintf("%x\r\n$\r\n0\r\nA: $\r\n\r\n", len(placeholder)),
		"GET https://other.test/?key=$ HTTP/1.1\r\nHost: api.test\r\nX-Api-Key: $\r\n\r\n",
		"PUT / HTTP/1.1\r\nHost: api.test\r\nContent-Length: 1\r\nAuthorization: Basic " +
			base64.StdEncoding.EncodeToString([]byte("user:"+placeholder)) + "\r\n\r\na",
		"GET /?key=$ HTTP/1.0\r\nHost: other.test\r\nAuthorization: $\r\nConnection: close\r\n\r\n",
	}
	p := offlineProxy(boundHost, unboundHost)
	seeded.Fuzz(f, 400, seeds, func(t testing.TB, input string) {
		for _, l := range []link{
			{host: boundHost, secure: true, serverName: "api.test"},
			{host: boundHost, secure: true, serverName: "other.test"},
			{host: boundHost, proxied: true},
			{host: unboundHost, secure: true, serverName: "other.test"},
		} {
			request, err := parseRequest(strings.ReplaceAll(input, "$", placeholder))
			if err != nil || countSecrets(input) > 0 {
				return
			}
			l.Proxy, l.call = p, t.Context()
			sent, answer := relayed(&l, request.WithContext(t.Context()))
			allowed := 0
			if l.serverName == "api.test" {
				allowed = countAllowed(sent)
			}
			if countSecrets(sent) != allowed || countSecrets(answer) > 0 {
				t.Fatalf("%s, named %q, got %q, and the tool got %q", l.host, l.serverName, sent, answer)
			}
			if l.serverName == "api.test" && input == seeds[0] && allowed != 2 {
				t.Fatalf("the secret was not put in %q", sent)
			}
		}
	})
}

func FuzzLookup(f *testing.F) {
	const header = "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	seeds := []string{header + "\x03API\x04test\x00\x00\x1c\x00\x01", header + "\x01a\x04test\x00\x00\x01\x00\x01"}
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, query string) {
		p := offlineProxy(boundHost)
		packed, err := p.answerLookup([]byte(query))
		if err != nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil || len(reply.Answers) > 0 || string(packed[:2]) != query[:2] {
			t.Fatalf("got %v, %v", reply, err)
		}
		name := strings.ToLower(reply.Questions[0].Name.String())
		exists := slices.Contains([]string{"api.test.", "localhost.", "sandbox."}, name)
		refused := p.Traffic(false).Refused
		if exists != (reply.RCode == dnsmessage.RCodeSuccess) || slices.ContainsFunc(refused, isUnprintable) {
			t.Errorf("%q gets %v, and is noted as %q", name, reply.RCode, refused)
		}
	})
}
