// Package egress is the proxy of one call: the only way out of its sandbox, and only to the hosts that its
// profile lists. It puts bound secrets into requests (E7), and plays or records a case's exchanges (E6).
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/exchange"
)

// The tool is untrusted, and the proxy's memory and sockets are the executor's.
const (
	maxConnections = 128
	maxHeaderBytes = 64 << 10
	headerTimeout  = 30 * time.Second
	dialTimeout    = 20 * time.Second
)

// Config describes one call.
type Config struct {
	// Tool is the name that hints give.
	Tool string
	// Hosts are in the form of contracts.CleanHost.
	Hosts []string
	Bound map[string]executor.BoundSecret
	Trust *Trust
	// Player, if set, answers every request, and nothing is dialled or looked up.
	Player *exchange.Player
	// Recorder, if set, sees every request as the tool made it, and its answer as the tool got it.
	Recorder *exchange.Recorder
	// Journal makes a note of a request durable. If it fails, the request is not sent.
	Journal func(request contracts.SentRequest) error
}

// Proxy serves one call.
type Proxy struct {
	Config
	resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	secrets *secrets
	slots   chan struct{}
	served  atomic.Bool

	reached, refused hostSet
	// unread are the hosts to which bytes were passed unread. noting is held while one is added.
	unread hostSet
	noting sync.Mutex
	hints  textSet
	// unrecorded says what the call did that no exchange can stand for.
	unrecorded textSet
}

// New returns a proxy, which does nothing until it is attached to a call.
func New(config Config) *Proxy {
	p := &Proxy{Config: config, slots: make(chan struct{}, maxConnections)}
	p.secrets = newSecrets(config.Tool, config.Bound, &p.hints)
	p.resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}
	return p
}

// Served reports whether the call's runner used the proxy.
func (p *Proxy) Served() bool { return p.served.Load() }

// Traffic says where the tool asked to connect. For a call that failed, it also hints at causes that are only likely.
func (p *Proxy) Traffic(failed bool) contracts.Traffic {
	if failed {
		p.secrets.explainFailure(p.unread.sorted())
	}
	traffic := contracts.Traffic{Reached: p.reached.sorted(), Refused: p.refused.sorted()}
	if hints := p.hints.sorted(); len(hints) > 0 {
		traffic.Hints = hints
	}
	return traffic
}

// Recording returns the Recorder's exchanges, or says why the call cannot be a case.
func (p *Proxy) Recording() ([]contracts.Exchange, error) {
	if reasons := p.unrecorded.sorted(); len(reasons) > 0 {
		return nil, errors.New(reasons[0])
	}
	return p.Recorder.Exchanges()
}

// outsideCase notes something that a case cannot hold.
func (p *Proxy) outsideCase(host, reason string) {
	switch {
	case p.Player != nil:
		p.Player.Refuse(host, reason)
	case p.Recorder != nil:
		p.unrecorded.add(fmt.Sprintf("%s: %s", host, reason))
	}
}

// readsAll reports whether the call is played back or recorded.
func (p *Proxy) readsAll() bool { return p.Player != nil || p.Recorder != nil }

// readsTLS reports whether the proxy itself ends TLS for any of these hosts.
func (p *Proxy) readsTLS(hosts ...string) bool {
	return p.readsAll() || slices.ContainsFunc(hosts, p.secrets.boundTo)
}

func nameOf(host string) string {
	name, _, _ := net.SplitHostPort(host) // a clean host always splits
	return name
}
