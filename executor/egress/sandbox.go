package egress

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/qilbee-tools/platform/executor"
)

const authoritiesPath = "/etc/ssl/cert.pem"

var (
	proxyAddress    = executor.Loopback(executor.ProxyPort)
	childrenAddress = executor.Loopback(executor.ChildrenPort)
	resolverAddress = netip.MustParseAddrPort("127.77.0.53:53")
	// firstName is the address of the first granted name. The others follow it.
	firstName = netip.MustParseAddr("127.77.1.1")
)

// Attach adds to a call the services, variables and files through which its tool reaches the proxy.
func (p *Proxy) Attach(call *executor.Call) {
	names, routes := p.routes()
	for address, hosts := range routes {
		call.Services[address] = p.service(func(ctx context.Context, tool net.Conn) { p.serveDirect(ctx, tool, hosts) })
	}
	call.Services[resolverAddress] = p.service(p.serveLookups)
	call.Services[proxyAddress] = executor.Service{
		Serve: func(ctx context.Context, listener net.Listener, _ executor.Pause) { p.serveProxy(ctx, listener) },
	}
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		call.Environment[name] = "http://" + proxyAddress.String()
	}

	table := []byte("127.0.0.1 localhost sandbox\n")
	for _, name := range slices.Sorted(maps.Keys(names)) {
		table = fmt.Appendf(table, "%s %s %[2]s.\n", names[name], name)
	}
	call.Files = map[string][]byte{
		"/etc/hosts":         table,
		"/etc/nsswitch.conf": []byte("hosts: files dns\n"),
		"/etc/resolv.conf":   fmt.Appendf(nil, "nameserver %s\noptions use-vc\n", resolverAddress.Addr()),
	}
	if bundle := p.bundle(); bundle != nil {
		call.Files[authoritiesPath] = bundle
		for _, name := range []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
			call.Environment[name] = authoritiesPath
		}
	}
}

func (p *Proxy) service(handle func(context.Context, net.Conn)) executor.Service {
	return executor.Service{Serve: func(ctx context.Context, listener net.Listener, _ executor.Pause) {
		p.accept(ctx, listener, func(tool net.Conn) { handle(ctx, tool) })
	}}
}

// bundle holds no more authorities than the call can meet, since a client parses them all.
func (p *Proxy) bundle() []byte {
	switch {
	case p.Player != nil:
		return p.Trust.own
	// With no public ones the proxy can verify no host, and a bundle would only displace a client's own.
	case p.readsTLS(p.Hosts...) && p.Trust.public != nil:
		return p.Trust.both
	}
	return p.Trust.public
}

// routes gives each granted name an address in the sandbox, and says which hosts each address and port
// stands for. That is one host, except that localhost shares its address with 127.0.0.1.
func (p *Proxy) routes() (names map[string]netip.Addr, routes map[netip.AddrPort][]string) {
	names, routes = map[string]netip.Addr{}, map[netip.AddrPort][]string{}
	next := firstName
	for _, host := range p.Hosts {
		name, port, _ := net.SplitHostPort(host)
		address, err := netip.ParseAddr(name)
		switch {
		case err == nil:
		case name == "localhost":
			address = proxyAddress.Addr()
		case names[name].IsValid():
			address = names[name]
		default:
			for listed(next, p.Hosts) {
				next = next.Next()
			}
			address, names[name], next = next, next, next.Next()
		}
		at, err := netip.ParseAddrPort(net.JoinHostPort(address.String(), port))
		// The rest can be reached only through the proxy variables.
		if err == nil && at != childrenAddress && (address.IsLoopback() || address.IsGlobalUnicast()) {
			routes[at] = append(routes[at], host)
		}
	}
	return names, routes
}
