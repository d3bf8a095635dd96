package e2e_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

// step is a point in a worker's life: just before its nth request that holds a text.
type step struct {
	name, text string
	nth        int32
	// lost is whether a worker that dies there has a model call unreported.
	lost bool
}

var steps = []step{
	{"claimed", "/brief", 1, false},
	{"reserving", `"kind":"reserve"`, 1, false},
	{"asking", "/chat/completions", 1, true},
	{"answered", `"kind":"candidate"`, 1, true},
	{"testing", "after=", 1, false},
	{"failed", `"kind":"reserve"`, 2, false},
	{"asking-again", "/chat/completions", 2, true},
	{"answered-again", `"kind":"candidate"`, 2, true},
}

// stage is a development, and a worker that is held at one step of it.
type stage struct {
	*client.Client
	model   *modeltest.Server
	worker  *programs.Process
	restart func()
	proceed chan struct{}
}

func holdWorkerAt(t *testing.T, server dev, scope string, at step) stage {
	s := stage{Client: server.InScope(scope), proceed: make(chan struct{})}
	s.model = modeltest.Start(t, saying("def double(n): return 5"), saying(double), saying(double))
	reached := make(chan struct{})
	var seen atomic.Int32
	gate := func(target string) string {
		proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(target)))
		proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(bytes.NewReader(body)); strings.Contains(r.URL.String()+string(body), at.text) &&
				seen.Add(1) == at.nth {
				close(reached)
				select {
				case <-s.proceed:
				case <-r.Context().Done():
					return
				}
			}
			proxy.ServeHTTP(w, r)
		}))
		t.Cleanup(front.Close)
		return front.URL
	}
	key := must(s.CreateKey(t.Context(), scope, contracts.Grant{
		Subject:      "worker",
		Scopes:       []string{scope},
		Capabilities: []contracts.Capability{contracts.CanReport},
	}))
	env, modelURL := []string{"QILBEE_URL=" + gate(server.URL), "QILBEE_TOKEN=" + key.Token}, gate(s.model.OpenAIURL)
	start := func() *programs.Process {
		worker := must(bin.Start(
			context.Background(), t.Output(), env, "developer", "--model-url", modelURL, "--model", "scripted",
			"--lease", "4s",
		))
		t.Cleanup(func() { worker.Stop(syscall.SIGKILL) })
		return worker
	}
	s.worker, s.restart = start(), func() { start() }
	must(s.Develop(t.Context(), "work", contracts.DevelopmentRequest{
		Tool:      "double",
		Objective: "Double a number",
		Cases:     []contracts.Case{{Input: []byte(`{"n": 2}`), Expected: []byte(`4`)}},
	}))
	<-reached
	return s
}

func (s stage) end(t *testing.T) (d contracts.Development) {
	sandboxtest.Eventually(t, "the development has ended", func() bool {
		d = must(s.Development(t.Context(), "work", 0, 0))
		return d.State.Final()
	})
	return d
}

func TestAWorkerInterruptedAtEachStep(t *testing.T) {
	t.Parallel()
	server := startDev(t, t.TempDir())
	for _, at := range steps {
		t.Run("killed/"+at.name, func(t *testing.T) {
			t.Parallel()
			s := holdWorkerAt(t, server, "killed-"+at.name, at)
			s.worker.Stop(syscall.SIGKILL)
			s.restart()
			d := s.end(t)
			lost := slices.IndexFunc(d.Attempts, func(a contracts.DevelopmentAttempt) bool { return a.Tokens == nil })
			if d.State != contracts.DevelopmentSucceeded || (lost >= 0) != at.lost ||
				len(s.model.Requests()) > len(d.Attempts) {
				t.Fatalf("after %d model calls, it is %+v", len(s.model.Requests()), d)
			}
			if at.lost && (d.Usage.Tokens != nil || *d.Usage.Charged != d.Usage.AtLeast+*d.Attempts[lost].MaxTokens) {
				t.Errorf("with a lost call, the usage is %+v", d.Usage)
			}
		})
		t.Run("cancelled/"+at.name, func(t *testing.T) {
			t.Parallel()
			s := holdWorkerAt(t, server, "cancelled-"+at.name, at)
			before := must(s.CancelDevelopment(t.Context(), "work"))
			if at.text != "/chat/completions" { // which the worker must give up by itself
				close(s.proceed)
			}
			d := s.end(t)
			beaten := at.name == "answered-again" && d.State == contracts.DevelopmentSucceeded
			if before.State != contracts.DevelopmentCancelling ||
				(d.State != contracts.DevelopmentCancelled && !beaten) ||
				len(d.Attempts) != len(before.Attempts) {
				t.Errorf("it was %s, and is %+v", before.State, d)
			}
		})
	}
}

func TestAWorkerRefusesAStrongerKey(t *testing.T) {
	t.Parallel()
	server := startDev(t, t.TempDir())
	var log bytes.Buffer
	_, err := bin.Start(
		t.Context(), &log, []string{"QILBEE_URL=" + server.URL, "QILBEE_TOKEN=" + server.Token}, "developer",
		"--model-url", modeltest.Start(t).OpenAIURL, "--model", "scripted",
	)
	if err == nil || !strings.Contains(log.String(), "--can report") {
		t.Errorf("it gave %v: %s", err, &log)
	}
}

func TestAWorkerReadsItsModelsKeyFromVault(t *testing.T) {
	t.Parallel()
	server := startDev(t, t.TempDir())
	keeper := vaulttest.Start(t)
	model := modeltest.Start(t, saying(double), saying(double))
	term := terminal{t: t, server: server.Config}
	login := keeper.Token("1h")
	secrets := must(vault.Open(t.Context(), vault.Config{Address: keeper.Address, Login: login}))
	defer secrets.Close()
	must(0, secrets.Put(t.Context(), "model-key", "first-key"))

	env := []string{
		"QILBEE_URL=" + server.URL,
		"QILBEE_TOKEN=" + term.run(0, "key", "create", "--subject", "worker", "--can", "report"),
		"OPENAI_API_KEY=not-for-this-url",
	}
	worker := must(
		bin.Start(t.Context(), t.Output(), env, "developer", "--model-url", model.OpenAIURL, "--model", "scripted",
			"--key-secret", "model-key", "--vault-address", keeper.Address, "--vault-token-file", login.TokenFile),
	)
	defer worker.Stop(syscall.SIGTERM)
	cases := writeFile(t, t.TempDir(), "cases.jsonl", `{"input": {"n": 2}, "expected": 4}`)
	for i, key := range []string{"first-key", "second-key"} {
		must(0, secrets.Put(t.Context(), "model-key", key))
		if term.run(0, "develop", "double", "Double a number", "--cases", cases); model.Requests()[i].Key != key {
			t.Errorf("call %d had the key %q", i+1, model.Requests()[i].Key)
		}
	}
}
