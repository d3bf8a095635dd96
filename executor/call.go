package executor

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Call is one run of a tool, as a worker hands it to a runner.
type Call struct {
	Artifact contracts.Manifest
	Profile  contracts.ProfileSpec
	Input    json.RawMessage
	Secrets  map[string]string
	// Environment is all the variables that the tool should have: its secrets, and where the proxy is.
	// Files are further contents by path, such as those that the variables name. They replace a runner's own.
	// Calls share a warm interpreter only if they agree in both, but for secrets and InvocationIDVariable.
	Environment map[string]string
	Files       map[string][]byte
	// Services are the tool's only ways out, by the TCP address at which each should answer. The sandbox's
	// loopback takes each address. None may be unspecified, multicast, IPv4-mapped or link-local IPv6.
	Services map[netip.AddrPort]Service
	// Now, if set, is what the tool's clock should show.
	Now time.Time
	// Graded and SlowMS are as in Dispatch.
	Graded bool
	SlowMS int64
	// Child calls one of the artifact's components, and waits for the answer or for ctx to end.
	// If ctx has a transfer.Budget's claim, the answer is let in only once that has room for it.
	Child func(ctx context.Context, tool string, input json.RawMessage) (contracts.ChildAnswer, error)
	// Local are the files that the input names, and the artifact's data files.
	Local LocalFiles
	// WriteFile takes a file that the tool made, so that the output or a child's input can name it.
	WriteFile FileWriter
	// Log takes the tool's logs as they come, for whoever is watching. They go before any in the Execution's result.
	// Progress takes each report of the tool's. Neither waits, Log does not keep the piece,
	// and both are safe for concurrent use until the runner returns.
	Log      func(piece []byte)
	Progress func(contracts.Progress)
	// Watch, if set, lets a runner say when the call needs no processor, so that others can start. The runner
	// passes it a function that reports that, which is then called by one goroutine at a time, even after the end.
	Watch func(waiting func() bool)
}

// LocalFiles are files on the executor's disk. They stay until the runner returns.
// Other calls share them, so a runner must let its tool do no more than read them.
type LocalFiles struct {
	// Inputs are in the order of contracts.FindFiles. Data are named by their paths from the tool's folder.
	Inputs, Data []LocalFile
	// LinkDir is a folder on the same file system, which a sandbox's user can enter. A runner may
	// make hard links to the files below it, and must remove them before it returns.
	LinkDir string
}

// LocalFile is a file, and where its bytes are.
type LocalFile struct {
	contracts.File
	Path string
}

// FileWriter stores size bytes of content. It refuses with contracts.LimitExceeded a file that would take the call
// past the limits on files. It is safe for concurrent use, until the runner returns.
type FileWriter func(content io.Reader, size int64) (contracts.Content, error)

// InvocationIDVariable is the variable of a call's Environment that has its invocation ID.
const InvocationIDVariable = "QILBEE_INVOCATION_ID"

// Loopback is a port of 127.0.0.1.
func Loopback(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// The Loopback ports of a call's services.
const (
	// ProxyPort has an HTTP proxy, if the profile has hosts.
	ProxyPort = 3128
	// ChildrenPort offers Call.Child, if the artifact has components. On a new connection, the tool sends
	// any files as frames (see worker.Language) and a contracts.ChildRequest. It then closes
	// its side, and reads a contracts.ChildAnswer.
	ChildrenPort = 3129
)

// Service answers a tool's connections.
type Service struct {
	// Serve closes the listener, and returns, once ctx ends. A runner must wait for that before it ends the call.
	Serve func(ctx context.Context, listener net.Listener, pause Pause)
	// Pauses is whether Serve uses pause. The tool's other threads can go on
	// meanwhile, so its time is then never taken to be less than its processor time.
	Pauses bool
}

// Pause stops the clock of a call's time limit, until every pause has been resumed.
type Pause func() (resume func())

// Execution is what came of running a tool.
type Execution struct {
	// Stopped is whether its context ended it, and Lost whether something else
	// outside the tool did. Otherwise Result has an output or an error.
	Stopped, Lost bool
	Result        contracts.Result
	Usage         contracts.Usage
}
