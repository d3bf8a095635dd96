package worker

import (
	"os"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/egress"
	"github.com/qilbee-tools/platform/executor/exchange"
	"github.com/qilbee-tools/platform/executor/mask"
)

// systemAuthorities are where Debian's and Fedora's families keep their bundles.
var systemAuthorities = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}

// openTrust trusts no real host on a system that has no bundle.
func openTrust(path string) (*egress.Trust, error) {
	if path != "" {
		bundle, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return egress.NewTrust(bundle)
	}
	for _, path := range systemAuthorities {
		if bundle, err := os.ReadFile(path); err == nil {
			return egress.NewTrust(bundle)
		}
	}
	return egress.NewTrust(nil)
}

// network is the world outside one call: its hosts, or the case that stands for them.
type network struct {
	dispatch executor.Dispatch
	// conditions is the digest of the dispatch's.
	conditions digest.Digest
	secrets    mask.Secrets
	// proxy is nil for a tool that has no hosts.
	proxy *egress.Proxy

	mu sync.Mutex
	// sent are the first of the requests that were journalled.
	sent []contracts.SentRequest
}

// noteSent keeps less than the journal does, since every result of a tool with hosts carries it.
func (n *network) noteSent(request contracts.SentRequest) {
	const most, fieldBytes = 64, 256
	request.Method, request.Path = mask.Start(request.Method, fieldBytes), mask.Start(request.Path, fieldBytes)
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.sent) < most {
		n.sent = append(n.sent, request)
	}
}

func (n *network) sentRequests() []contracts.SentRequest {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.sent)
}

func (w *Worker) newNetwork(d executor.Dispatch) (_ *network, err error) {
	n := &network{dispatch: d, secrets: mask.New(d.Secrets)}
	if n.conditions, err = d.Conditions.Digest(); err != nil {
		return nil, err
	}
	values := map[string]string{}
	for name, secret := range d.Bound {
		values[name] = secret.Value
	}
	n.secrets = n.secrets.WithBound(values)
	if len(d.Profile.Hosts) == 0 {
		return n, nil
	}
	config := egress.Config{Tool: d.Artifact.Tool, Hosts: d.Profile.Hosts, Bound: d.Bound, Trust: w.trust}
	config.Journal = func(request contracts.SentRequest) error {
		const limit = 1 << 10
		request.Method, request.Path = n.secrets.Message(request.Method, limit), n.secrets.Message(request.Path, limit)
		if err := w.journal.NoteRequest(d.Ticket.Operation, request); err != nil {
			return err
		}
		n.noteSent(request)
		return nil
	}
	switch {
	case d.Conditions.HTTP != nil:
		config.Player = exchange.NewPlayer(d.Conditions.HTTP, d.Answered)
	case d.Record:
		replacements := map[string]string{d.InvocationID(): contracts.CaseInvocationID}
		for name, value := range d.Secrets {
			replacements[value] = contracts.SecretPlaceholder(name)
		}
		config.Recorder = exchange.NewRecorder(replacements)
	}
	n.proxy = egress.New(config)
	return n, nil
}

// attach gives a call its clock, its ID, its placeholders and its proxy.
func (n *network) attach(call *executor.Call) {
	call.Now = n.dispatch.Conditions.Now
	call.Environment[executor.InvocationIDVariable] = n.dispatch.InvocationID()
	for name := range n.dispatch.Bound {
		call.Environment[name] = contracts.SecretPlaceholder(name)
	}
	if n.proxy != nil {
		n.proxy.Attach(call)
	}
}

// report adds to a checked result what the proxy saw. If the runner had a
// proxy of its own, the worker cannot vouch for a playback or a recording.
func (n *network) report(result *contracts.Result) {
	if n.proxy != nil {
		if !n.proxy.Served() {
			return
		}
		result.Hosts = new(n.proxy.Traffic(result.Error != nil))
		result.Hosts.Requests = n.sentRequests()
	}
	switch d := n.dispatch; {
	case d.Record && d.Conditions.HTTP == nil:
		n.reportRecording(result)
	case n.conditions != "":
		result.Playback = n.playback()
	}
}

func (n *network) playback() *contracts.Playback {
	playback := &contracts.Playback{Conditions: n.conditions}
	if n.proxy == nil || n.proxy.Player == nil {
		return playback
	}
	playback.Answered, playback.Unexpected = n.proxy.Player.Report()
	for i, unexpected := range playback.Unexpected {
		if n.holdsSecret(unexpected) {
			playback.Unexpected[i] = contracts.UnexpectedRequest{Reason: "the request is not shown: it holds a secret"}
		}
	}
	return playback
}

func (n *network) reportRecording(result *contracts.Result) {
	recording := &contracts.Conditions{HTTP: []contracts.Exchange{}, Now: n.dispatch.Conditions.Now}
	if n.proxy == nil {
		result.Recording = recording
		return
	}
	const noCase = "the call cannot be a case: "
	var err error
	recording.HTTP, err = n.proxy.Recording()
	switch {
	case err != nil:
		result.Hosts.Hints = append(result.Hosts.Hints, noCase+mask.Start(validText(err.Error()), maxNameBytes))
	case n.holdsSecret(recording):
		result.Hosts.Hints = append(result.Hosts.Hints, noCase+"its exchanges hold an encoded secret")
	default:
		result.Recording = recording
	}
}

// holdsSecret is also true of what cannot be encoded, and so could be neither searched nor signed.
func (n *network) holdsSecret(value any) bool {
	encoded, err := strictjson.Marshal(value)
	_, found := n.secrets.Within(encoded)
	return found || err != nil
}
