package conformance_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/executortest"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
)

// executorFault is a way to make the reference executor wrong, from outside it.
type executorFault struct {
	front func(http.Handler) http.Handler
	// report changes each report, which is then signed again.
	report func(*contracts.Report)
	// forgets loses the journal at each start.
	forgets bool
}

func TestEachExecutorCheckBites(t *testing.T) {
	requests := func(pattern, with string) executorFault { return executorFault{front: rewriteRequests(pattern, with)} }
	replies := func(pattern, with string) executorFault { return executorFault{front: rewriteReplies(pattern, with)} }
	outcome := func(from, to contracts.Outcome) executorFault {
		return executorFault{report: func(r *contracts.Report) {
			if r.Evidence.Outcome == from {
				r.Evidence.Outcome = to
			}
		}}
	}
	code := func(to contracts.FailureCode) executorFault {
		return executorFault{report: func(r *contracts.Report) {
			if r.Result.Error != nil {
				r.Result.Error.Code = to
			}
		}}
	}
	forgets, neverAcknowledges := executorFault{forgets: true}, requests(`"operations":\[.*\]`, `"operations":[]`)
	faults := map[string]struct {
		executorFault
		because string
	}{
		"info":           {replies(`"protocol":1`, `"protocol":2`), "the protocol 1"},
		"credential":     {replies(`unauthenticated`, `invalid_request`), "want unauthenticated"},
		"describe":       {replies(`invalid_source`, `invalid_schema`), "want invalid_source"},
		"outcomes":       {code("gremlins"), `the failure code "gremlins"`},
		"canonical-form": {requests(`1E\+2`, `100`), "input_mismatch"},
		"limits":         {code(contracts.FailCrashed), "at the time limit"},
		"secrets":        {requests(`"secrets":\{.*?\},`, ``), "want failed"},
		"mismatches":     {code(contracts.FailExecutorBusy), "want the code"},
		"runs-once": {
			executorFault{report: func(r *contracts.Report) { r.Result.Output = randomText() }},
			"a repeat",
		},
		"fences":          {requests(`"fence":true,`, ``), "want not_started"},
		"cancel":          {outcome(contracts.OutcomeCancelled, contracts.OutcomeLost), "want cancelled"},
		"other-epochs":    {outcome(contracts.OutcomeForgotten, contracts.OutcomeNotStarted), "want forgotten"},
		"acknowledgement": {neverAcknowledges, "still has the output"},
		"recall":          {requests(`"memo":"\w+",`, ``), "it recalls"},
		"staging":         {neverAcknowledges, "outlived"},
		"result-files":    {neverAcknowledges, "after the acknowledgement"},
		"events":          {replies(`"held":true`, `"held":null`), "reader 0"},
		"effects":         {requests(`"record":true,`, ``), "a recorded call"},

		"runs-once-after-restart":    {forgets, "want succeeded"},
		"fences-after-restart":       {forgets, "want not_started"},
		"recall-after-restart":       {forgets, "its mark is 0"},
		"result-files-after-restart": {forgets, "the result's file"},
		"lost-after-restart":         {forgets, "want lost"},
		"lost-journal":               {outcome(contracts.OutcomeForgotten, contracts.OutcomeAbsent), "want forgotten"},
	}
	for i, c := range executortest.Checks() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			fault := faults[c.Name]
			target := serveExecutor(t, fault.executorFault)
			target.Only = []string{c.Name}
			report := conformance.CheckExecutor(t.Context(), target, nil)
			if result := report.Results[i]; report.Verdict != conformance.Failed ||
				!strings.Contains(result.Detail, fault.because) {
				t.Errorf("the verdict is %s, and the check: %v", report.Verdict, result)
			}
		})
	}
}

func TestTheSameExecutorUnbrokenPasses(t *testing.T) {
	t.Parallel()
	target := serveExecutor(t, executorFault{})
	expect := func(want conformance.Status, says string) {
		t.Helper()
		report := conformance.CheckExecutor(t.Context(), target, nil)
		if report.Verdict != want || !strings.Contains(report.Summary(), says) {
			t.Errorf("the verdict is %s (%s), want %s: %v", report.Verdict, report.Summary(), want, report.Results)
		}
	}
	expect(conformance.Passed, " 0 skipped")
	target.Hooks = conformance.Hooks{}
	expect(conformance.Skipped, " 6 skipped")

	nothing := func(context.Context) error { return nil }
	target.Hooks, target.Only = conformance.Hooks{Kill: nothing, Start: nothing}, []string{"fences-after-restart"}
	target.Patience = 3 * time.Second
	expect(conformance.HarnessError, " 1 harness errors")

	client := must(remote.NewConnector(nil).Connect(target.URL, target.Credential))
	ticket := contracts.Ticket{
		Operation:    "acme/default/1",
		Epoch:        must(client.Info(t.Context())).Epoch,
		DispatchByMS: 1,
	}
	must(client.Cancel(t.Context(), executor.Query{Ticket: ticket}))
	expect(conformance.HarnessError, "an empty journal")
	target.Sources = executortest.Sources{}
	expect(conformance.HarnessError, "sources of its own")
	target.Isolation = "gvisor"
	expect(conformance.HarnessError, `under the isolation "gvisor"`)
}

func serveExecutor(t *testing.T, fault executorFault) conformance.ExecutorTarget {
	dir := identity.Dir(t.TempDir())
	var current atomic.Pointer[worker.Worker]
	wipe := func(context.Context) error {
		for _, file := range must(filepath.Glob(filepath.Join(string(dir), "journal.db*"))) {
			must(0, os.RemoveAll(file))
		}
		return nil
	}
	start := func(ctx context.Context) error {
		if fault.forgets {
			wipe(ctx)
		}
		w, err := worker.Open(ctx, worker.Config{Dir: string(dir), Runner: words{}, Log: slog.New(slog.DiscardHandler)})
		current.Store(w)
		return err
	}
	kill := func(context.Context) error { return current.Swap(nil).Close() }
	must(0, start(t.Context()))
	key := must(dir.Key())
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		running := current.Load()
		if running == nil {
			panic(http.ErrAbortHandler)
		}
		remote.Handler(running, dir.Accepts, slog.Default()).ServeHTTP(w, r)
	})
	if fault.front != nil {
		handler = fault.front(handler)
	}
	if fault.report != nil {
		handler = signAgain(handler, key, fault.report)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(func() { kill(t.Context()); server.Close() })
	return conformance.ExecutorTarget{
		URL: server.URL, Credential: must(dir.Credential()), PublicKey: contracts.PublicKey(key),
		Hooks: conformance.Hooks{Kill: kill, Start: start}, Wipe: wipe,
		Sources: executortest.Sources{
			Echo: "echo", Random: "random", Fail: "fail", Hang: "hang", Invalid: "invalid",
			Reverse: "reverse", Chatter: "chatter", Variable: "variable",
		},
	}
}

func signAgain(next http.Handler, key ed25519.PrivateKey, change func(*contracts.Report)) http.Handler {
	return amendReplies(next, func(_ *http.Request, reply *httptest.ResponseRecorder) {
		var r contracts.Report
		if strictjson.Unmarshal(reply.Body.Bytes(), &r) != nil || r.Evidence.Outcome == "" {
			return
		}
		change(&r)
		r = must(contracts.Attest(key, r.Evidence.Ticket, r.Evidence.Outcome, r.Evidence.Usage, r.Result))
		reply.Body = bytes.NewBuffer(must(strictjson.Marshal(r)))
		reply.Header().Del("Content-Length")
	})
}

func randomText() json.RawMessage { return must(json.Marshal(rand.Text())) }

// words runs a language in which a source is one word.
type words struct{}

func (words) Runtime() contracts.Runtime {
	return contracts.Runtime{Name: "words", Digest: digest.Bytes([]byte("words")), Harness: "words.v1"}
}

func (words) Check(contracts.ProfileSpec) error { return nil }

func (words) Describe(_ context.Context, r executor.DescribeRequest) (d executor.Description, err error) {
	if r.Source == "invalid" {
		return d, contracts.InvalidSource.Errorf("it is no tool")
	}
	d.Signature = contracts.Signature{Function: "run", InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)}
	return d, nil
}

func (words) Call(ctx context.Context, call executor.Call) (run executor.Execution, _ error) {
	switch result := &run.Result; call.Artifact.Source {
	case "echo":
		result.Output = call.Input
	case "random":
		result.Output = randomText()
	case "fail":
		result.Error = &contracts.Failure{Code: contracts.FailException}
	case "variable":
		var input struct{ Name string }
		must(0, json.Unmarshal(call.Input, &input))
		result.Output = must(json.Marshal(call.Environment[input.Name]))
	case "reverse":
		file := call.Local.Inputs[0]
		content := must(os.ReadFile(file.Path))
		slices.Reverse(content)
		file.Digest = must(call.WriteFile(bytes.NewReader(content), file.Size)).Digest
		result.Output = must(json.Marshal(file.File))
	case "chatter":
		call.Log([]byte("started\n"))
		call.Progress(contracts.Progress{Done: 1, Total: 2, Message: "half"})
		fallthrough
	default:
		select {
		case <-ctx.Done():
			run.Stopped = true
		case <-time.After(call.Profile.Limits.Wall()):
			result.Error = &contracts.Failure{Code: contracts.FailTimeout}
		}
	}
	return run, nil
}
