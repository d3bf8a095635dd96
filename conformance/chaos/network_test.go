package chaos_test

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// host is a network namespace with one address. With no namespace, it is the test's own.
type host struct {
	address   string
	namespace *os.File
}

// network joins hosts by a router, in the range that RFC 2544 keeps for tests. With no router, all are on loopback.
type network struct {
	t      *testing.T
	router *host
	// outside has the callers, Vault and the server that counts effects.
	outside host
	prefix  string
	links   int
	rules   atomic.Int64
}

func loopback() *network { return &network{outside: host{address: "127.0.0.1"}} }

func newNetwork(t *testing.T) *network {
	n := &network{t: t, prefix: fmt.Sprintf("198.%d.%d.", 18+mathrand.IntN(2), mathrand.IntN(256))}
	n.router = &host{namespace: n.newNamespace()}
	n.router.do(func() {
		// A filter on the reverse path would turn a loss in one direction into one in both.
		settings := map[string]string{"ip_forward": "1", "conf/all/rp_filter": "0", "conf/default/rp_filter": "0"}
		for name, value := range settings {
			must(0, os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0))
		}
	})
	n.outside = n.link(nil)
	return n
}

// newNamespace keeps no name. So the namespace, with its links and their routes, goes however the test ends.
func (n *network) newNamespace() *os.File {
	name := "qilbee-chaos-" + rand.Text()[:8]
	if output, err := exec.Command("ip", "netns", "add", name).CombinedOutput(); err != nil {
		n.t.Fatalf("-chaos.full needs network namespaces, and so root and iproute2: %v: %s", err, output)
	}
	defer host{}.ip("netns delete %s", name)
	namespace := must(os.Open("/run/netns/" + name))
	n.t.Cleanup(func() { namespace.Close() })
	return namespace
}

func (n *network) addHost() host {
	if n.router == nil {
		return n.outside
	}
	h := n.link(n.newNamespace())
	h.ip("link set lo up")
	return h
}

func (n *network) link(namespace *os.File) host {
	n.links++
	h, via := host{fmt.Sprint(n.prefix, 4*n.links+2), namespace}, fmt.Sprint(n.prefix, 4*n.links+1)
	device, router := "chaos"+rand.Text()[:8], fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.router.namespace.Fd())
	h.ip("link add name %s type veth peer name %[1]s netns %s", device, router)
	for end, address := range map[host]string{h: h.address, *n.router: via} {
		end.ip("address add %s/30 dev %s", address, device)
		end.ip("link set %s up", device)
	}
	h.ip("route add %s0/24 via %s", n.prefix, via)
	return h
}

// drop has the router silently discard packets in one direction, until heal. The zero host is any.
func (n *network) drop(from, to host) (heal func()) {
	rule := fmt.Sprint("priority ", 1+n.rules.Add(1)%30_000)
	if from.address != "" {
		rule += " from " + from.address
	}
	if to.address != "" {
		rule += " to " + to.address
	}
	n.router.ip("rule add %s blackhole", rule)
	return func() { n.router.ip("rule delete %s", rule) }
}

// sever is drop in both directions.
func (n *network) sever(a, b host) (heal func()) {
	there, back := n.drop(a, b), n.drop(b, a)
	return func() { there(); back() }
}

// do runs a function on the host, where the processes that it starts then stay.
func (h host) do(f func()) {
	if h.namespace != nil {
		runtime.LockOSThread()
		own := must(os.Open("/proc/thread-self/ns/net"))
		defer own.Close()
		must(0, unix.Setns(int(h.namespace.Fd()), unix.CLONE_NEWNET))
		defer func() {
			must(0, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
			runtime.UnlockOSThread()
		}()
	}
	f()
}

func (h host) try(f func() error) (err error) {
	h.do(func() { err = f() })
	return err
}

func (h host) ip(format string, args ...any) {
	h.do(func() {
		command := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...)
		if output, err := command.CombinedOutput(); err != nil {
			panic(fmt.Errorf("%v: %w: %s", command, err, output))
		}
	})
}
