package egress

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// minAttempt is the least that one of a name's addresses gets of dialTimeout.
const minAttempt = 2 * time.Second

// target returns the listed host that a request asks for. The Host header has no say.
func (p *Proxy) target(r *http.Request) (string, *denial) {
	asked := r.URL.Host
	if r.Method != http.MethodConnect {
		if r.URL.Scheme != "http" || asked == "" {
			return "", deny(http.StatusBadRequest, "this is a proxy; send CONNECT or an absolute http:// URL")
		}
		asked = net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80"))
	}
	host, err := contracts.CleanHost(asked)
	if err != nil {
		p.refuse(asked)
		return "", deny(http.StatusForbidden, "the host is not a valid name or address with a port")
	}
	if !slices.Contains(p.Hosts, host) {
		p.refuse(host)
		return "", deny(http.StatusForbidden, "%s is not allowed; ship with --allow-host %[1]s", host)
	}
	return host, nil
}

// refuse notes a host that is not granted.
func (p *Proxy) refuse(host string) {
	p.refused.add(host)
	p.outsideCase(printable(host), "the tool is not granted this host")
}

// connect gives no connection in playback, where nothing leaves the sandbox.
func (p *Proxy) connect(call context.Context, host string) (net.Conn, *denial) {
	if p.Player != nil {
		return nil, nil
	}
	conn, denied := p.dial(call, host)
	if denied != nil {
		p.outsideCase(host, denied.reason)
	}
	return conn, denied
}

// dial dials addresses, never the name, so that a second answer from DNS cannot replace the vetted one.
func (p *Proxy) dial(call context.Context, host string) (net.Conn, *denial) {
	deadline := time.Now().Add(dialTimeout)
	ctx, cancel := context.WithDeadline(call, deadline)
	defer cancel()
	name, port, _ := net.SplitHostPort(host) // a clean host always splits
	found, err := p.addresses(ctx, name)
	if err != nil || len(found) == 0 {
		return nil, deny(http.StatusBadGateway, "%s is allowed, but its name could not be resolved", host)
	}
	allowed := allowedAddresses(found, p.Hosts)
	if len(allowed) == 0 {
		p.refused.add(host)
		const format = "%s resolves to an address that is not public; ship with --allow-host %s as well"
		address := net.JoinHostPort(found[0].Unmap().WithZone("").String(), port)
		return nil, deny(http.StatusForbidden, format, host, address)
	}
	for i, address := range allowed {
		if ctx.Err() != nil {
			break
		}
		dialer := net.Dialer{Timeout: max(time.Until(deadline)/time.Duration(len(allowed)-i), minAttempt)}
		var conn net.Conn
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.String(), port))
		// A dial cut short by the end of the call may have connected all the same.
		if err == nil || call.Err() != nil {
			p.reached.add(host)
		}
		if err == nil {
			return conn, nil
		}
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, deny(http.StatusBadGateway, "%s is allowed, but it refused the connection", host)
	}
	return nil, deny(http.StatusBadGateway, "%s is allowed, but it could not be reached", host)
}

func (p *Proxy) addresses(ctx context.Context, name string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address}, nil
	}
	return p.resolve(ctx, name)
}
