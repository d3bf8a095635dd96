package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/executor/exchange"
)

// dialDirect connects as a tool does that ignores the proxy variables.
func (c *call) dialDirect(host string) net.Conn {
	listener := listen(c.T)
	ctx, cancel := context.WithCancel(c.Context())
	c.Cleanup(cancel)
	go c.proxy.accept(ctx, listener, func(tool net.Conn) { c.proxy.serveDirect(ctx, tool, []string{host}) })
	conn := must(net.Dial("tcp", listener.Addr().String()))
	c.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(30 * time.Second))
	return conn
}

// wantArrival checks that a host gets exactly what a tool has sent.
func wantArrival(t *testing.T, server net.Listener, sent string) {
	t.Helper()
	remote := must(server.Accept())
	defer remote.Close()
	remote.SetDeadline(time.Now().Add(10 * time.Second))
	if got, err := io.ReadAll(remote); string(got) != sent || err != nil {
		t.Errorf("the host got %q and %v, want %q", got, err, sent)
	}
}

func TestATunnelToAHostWithNoSecretIsNeverRead(t *testing.T) {
	const sent = "GET http://beyond.test/ HTTP/1.1\r\nhost: beyond.test\r\n\r\n"
	server := listen(t)
	host := server.Addr().String()
	tool, _ := start(t, host).send(connectTo(host) + sent)
	tool.CloseWrite()
	wantArrival(t, server, sent)
}

func TestWhatOnlyLooksLikeHTTP1IsPassedUnread(t *testing.T) {
	for _, sent := range []string{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "GET /key\r\n", "PLAY /film RTSP/1.0\r\n\r\n"} {
		server := listen(t)
		host := server.Addr().String()
		tool := start(t, host).dialDirect(host)
		io.WriteString(tool, sent)
		closeWrite(tool)
		wantArrival(t, server, sent)
	}
}

func TestAToolThatHasFinishedSendingGetsItsAnswer(t *testing.T) {
	s := startSite(t, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "done") })
	tool := s.openBound()
	io.WriteString(tool, "POST /"+strings.Repeat("a", peekBytes)+" HTTP/1.0\r\n\r\n")
	tool.CloseWrite()
	if got, _ := io.ReadAll(tool); !strings.HasSuffix(string(got), "\r\n\r\ndone") || len(s.journal) != 1 ||
		s.journal[0].Method != http.MethodPost {
		t.Errorf("got %q, and the journal has %v", got, s.journal)
	}
}

func TestTheAddressRulesHoldForADirectConnection(t *testing.T) {
	host := named("api.test", listen(t))
	c := start(t, host)
	if _, err := bufio.NewReader(c.dialDirect(host)).ReadByte(); err == nil {
		t.Error("the connection is open")
	}
	if traffic := c.end(); len(traffic.Reached) > 0 || len(traffic.Refused) != 1 {
		t.Errorf("got %+v", traffic)
	}
}

func TestInPlaybackARefusalIsUnexpected(t *testing.T) {
	for name, act := range map[string]func(*site) io.Reader{
		"TRACE": func(s *site) io.Reader { return must(s.openBound().do("TRACE /")).Body },
		// In a live call this client would reach the host, unread.
		"roots of its own": func(s *site) io.Reader {
			conn := s.dialDirect(s.other)
			tls.Client(conn, &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}).Handshake()
			return conn
		},
	} {
		s := startSite(t, nil, func(c *Config) { c.Player = exchange.NewPlayer(nil, nil) })
		io.ReadAll(act(s))
		if _, unexpected := s.proxy.Player.Report(); len(unexpected) != 1 {
			t.Errorf("%s: got %+v", name, unexpected)
		}
	}
}

func TestWithNoAuthoritiesAClientKeepsItsOwn(t *testing.T) {
	s := startSite(t, nil, func(c *Config) { c.Trust = must(NewTrust(nil)) })
	if bundle := s.proxy.bundle(); bundle != nil {
		t.Errorf("the bundle is %s", bundle)
	}
	tool := s.openBound()
	if _, err := tool.do("GET /"); err == nil {
		t.Error("the request was answered")
	}
	io.ReadAll(tool.NetConn())
	s.wantHint("--ca-file")
}
