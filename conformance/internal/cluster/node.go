package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
)

// Node is a qilbeed process that comes back at the same address. It is safe for concurrent use.
type Node struct {
	URL        string `json:"url"`
	MetricsURL string `json:"metrics_url"`

	bin       programs.Bin
	env, args []string

	mu      sync.Mutex
	process *programs.Process
	log     lockedBuffer
}

// StartNode runs the qilbeed in bin until the test ends.
func StartNode(tb testing.TB, bin programs.Bin, env []string, args ...string) *Node {
	tb.Helper()
	n := &Node{bin: bin, env: env, args: args}
	check(tb, n.Start(tb.Context()))
	check(tb, json.Unmarshal([]byte(n.process.Greeting), n))
	tb.Cleanup(func() {
		_ = n.Stop(syscall.SIGKILL)
		if log := n.Log(); tb.Failed() {
			tb.Logf("the log of %s at %s ends:\n%s", args[0], n.URL, log[max(0, len(log)-2000):])
		}
	})
	return n
}

// Start starts the process, unless it is running, and waits until it listens.
func (n *Node) Start(ctx context.Context) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil {
		return nil
	}
	if n.process, err = n.bin.Start(context.WithoutCancel(ctx), &n.log, n.env, n.args...); err != nil {
		log := n.Log()
		return fmt.Errorf("%w: %s", err, log[max(0, len(log)-1000):])
	}
	return nil
}

// Install has the node run another build from its next start.
func (n *Node) Install(bin programs.Bin) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.bin = bin
}

// Stop sends a signal that ends the process, and returns how it ended.
func (n *Node) Stop(signal syscall.Signal) error {
	n.mu.Lock()
	process := n.process
	n.process = nil
	n.mu.Unlock()
	if process == nil {
		return nil
	}
	return process.Stop(signal)
}

// Kill is kill -9.
func (n *Node) Kill(context.Context) error {
	_ = n.Stop(syscall.SIGKILL) // which says that it was killed
	return nil
}

// Signal sends a signal that does not end the process.
func (n *Node) Signal(signal syscall.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil {
		_ = n.process.Cmd.Process.Signal(signal)
	}
}

// Log is all that the node has logged, over all its restarts.
func (n *Node) Log() string {
	n.log.mu.Lock()
	defer n.log.mu.Unlock()
	return n.log.text.String()
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

var portsTaken sync.Map

// FreePort returns a port below the ephemeral range, so that no outgoing
// connection takes it while its owner is down.
func FreePort() int {
	for {
		port := 10_000 + rand.IntN(20_000)
		if _, taken := portsTaken.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
}

func freeAddress() string { return loopback(FreePort()) }

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
