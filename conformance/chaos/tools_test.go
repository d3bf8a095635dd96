package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// The tools. Each logs its revision, and all but fileTool return their input's tag.
const (
	// scriptedTool is the only one outside the sandbox.
	scriptedTool = "scripted"
	// pureTool has no hosts, so that it can be replayed. Each of the rest posts to the server that counts effects.
	pureTool   = "pure"
	effectTool = "effect"
	// secretTool needs a secret, and so Vault.
	secretTool = "secret"
	// fileTool returns a file with the bytes of the one that it is given, in reverse.
	fileTool = "file"
	// compositeTool calls effectTool twice.
	compositeTool = "composite"
)

const secretValue = "the value of the secret"

type input struct {
	Tag   string          `json:"tag"`
	NapMS int64           `json:"nap_ms,omitzero"`
	Given *contracts.File `json:"given,omitzero"`
}

// pythonSource posts by hand, since importing an HTTP client would cost more than the rest of the call.
const pythonSource = `%[1]s
import _socket, os, time

REVISION = %[2]q

def act(tag: str, nap_ms: int) -> None:
    print(REVISION)
    time.sleep(nap_ms / 1000)
    if tag.startswith("case") or not %[3]q:
        return
    body = f"{os.environ['QILBEE_INVOCATION_ID']} {tag} {REVISION}"
    head = f"POST http://%[3]s/ HTTP/1.1\r\nHost: %[3]s\r\nContent-Length: {len(body)}\r\nConnection: close"
    proxy = _socket.socket()
    proxy.connect(("127.0.0.1", 3128))
    proxy.sendall(f"{head}\r\n\r\n{body}".encode())
    reply = b""
    while b"counted" not in reply:
        piece = proxy.recv(4096)
        if not piece:
            raise ConnectionError(reply)
        reply += piece

def run(tag: str, nap_ms: int = 0, given: bytes = b"") -> object:
    act(tag, nap_ms)
    %[4]s
`

// revisionOf reads the revision from a source.
func revisionOf(source string) string {
	_, rest, _ := strings.Cut(source, `REVISION = "`)
	revision, _, _ := strings.Cut(rest, `"`)
	return revision
}

// candidate is a revision of a tool, with its case.
func (w *world) candidate(tool, revision string) contracts.EvaluationRequest {
	push := &contracts.PushRequest{Function: "run", Profile: "networked", Grant: true}
	header, body, effects := "", "return tag", w.effectsAddress
	switch tool {
	case scriptedTool:
		push.Function, push.Profile = "", "scripted"
	case pureTool:
		push.Profile, effects = "pure", ""
	case secretTool:
		push.Secrets, push.Bindings = []string{"SECRET"}, map[string]contracts.SecretBinding{"SECRET": {Raw: true}}
		body = fmt.Sprintf(`return tag if tag == "case" or os.environ["SECRET"] == %q else None`, secretValue)
	case fileTool:
		body = "return given[::-1] or tag"
	case compositeTool:
		push.GrantCalls = true
		header = "# /// script\n# [tool.qilbee]\n# calls = [\"effect\"]\n# ///\nfrom qilbee import call"
		body = `return tag if all(call("effect", tag=tag + end) == tag + end for end in ("/1", "/2")) else None`
	}
	push.Source = fmt.Sprintf(pythonSource, header, revision, effects, body)
	return contracts.EvaluationRequest{
		Tool: tool, Push: push,
		Cases: []contracts.Case{{Input: must(json.Marshal(input{Tag: "case"})), Expected: []byte(`"case"`)}},
	}
}

// prepare releases every tool, and starts a canary.
func (l *workload) prepare() {
	statuses := must(
		persist(l.world, func(ctx context.Context, via *client.Client) ([]contracts.ExecutorStatus, error) {
			return client.Collect(via.Executors(ctx))
		}),
	)
	python := statuses[slices.IndexFunc(statuses, func(s contracts.ExecutorStatus) bool {
		return s.Runtime != scriptedRuntime
	})].Runtime
	limits := contracts.Limits{WallMS: (2 * stalled).Milliseconds(), MemoryBytes: 128 << 20}
	for name, spec := range map[string]contracts.ProfileSpec{
		"scripted":  {Runtime: scriptedRuntime, Limits: limits},
		"pure":      {Runtime: python, Limits: limits},
		"networked": {Runtime: python, Limits: limits, Hosts: []string{l.effectsAddress}},
	} {
		must(persist(l.world, func(ctx context.Context, via *client.Client) (contracts.Profile, error) {
			return via.CreateProfile(ctx, name, contracts.ProfileRequest{Spec: spec, Default: name == "pure"})
		}))
	}
	must(persist(l.world, func(ctx context.Context, via *client.Client) (contracts.Secret, error) {
		return via.SetSecret(ctx, "SECRET", secretValue)
	}))
	for _, tool := range []string{scriptedTool, pureTool, effectTool, secretTool, fileTool, compositeTool} {
		l.releases[tool] = newReleases(l, tool)
		l.retry(func() error { return l.releases[tool].publish(0) })
	}
	l.retry(func() error {
		e, err := l.releases[effectTool].evaluate()
		if err == nil {
			err = l.releases[effectTool].startCanary(e)
		}
		return err
	})
}

// The naps of the calls that are not quick.
const (
	// untilCancelled outlasts a cancel, even on a machine so busy that every race is lost.
	untilCancelled = 3 * time.Second
	seenRunning    = 300 * time.Millisecond
)
