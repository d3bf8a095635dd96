package node_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/executor/worker"
)

var interpreter = flag.String("node", "", "the Node.js to test, if not the default")

// scratch holds the packages of all tests.
var scratch string

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "qilbee-node-test"))
	defer os.RemoveAll(scratch)
	check(os.Chmod(scratch, 0o755))
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

var sharedRunner = sync.OnceValues(func() (*worker.Sandboxed, error) {
	config := node.Config{Interpreter: *interpreter, Packages: npm.Config{Dir: filepath.Join(scratch, "npm")}}
	language, err := node.New(context.Background(), config)
	if err != nil {
		return nil, err
	}
	python, err := builtin.Python(context.Background(), builtin.Config{})
	if err != nil {
		return nil, err
	}
	return &worker.Sandboxed{Language: language, Isolation: python.Isolation}, nil
})

// rig describes and calls the functions of one source.
type rig struct {
	*testing.T
	runner   *worker.Sandboxed
	profile  contracts.ProfileSpec
	artifact contracts.Manifest
}

func newRig(t *testing.T, file, source string) *rig {
	t.Helper()
	runner, err := sharedRunner()
	if errors.Is(err, node.ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	// Generous, so that a loaded machine fails no test.
	profile := contracts.ProfileSpec{Runtime: runner.Runtime(), Limits: contracts.Limits{WallMS: 120_000}}
	return &rig{t, runner, profile.WithDefaults(), contracts.Manifest{Tool: "tool", File: file, Source: source}}
}

func testdata(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func (r *rig) describe(request executor.DescribeRequest) (executor.Description, error) {
	request.File, request.Source, request.Modules = r.artifact.File, r.artifact.Source, r.artifact.Modules
	request.Profile, request.Locked = r.profile, &r.artifact.Packages
	return r.runner.Describe(r.Context(), request)
}

// newCall keeps no file that the tool makes.
func (r *rig) newCall(function, input string) executor.Call {
	call := executor.Call{Artifact: r.artifact, Profile: r.profile, Input: json.RawMessage(input)}
	call.Artifact.Function = function
	call.WriteFile = func(content io.Reader, size int64) (contracts.Content, error) {
		data, err := io.ReadAll(io.LimitReader(content, size))
		return contracts.Content{Size: size, Digest: digest.Bytes(data)}, err
	}
	return call
}

func (r *rig) run(call executor.Call) contracts.Result {
	r.Helper()
	e, err := r.runner.Call(r.Context(), call)
	if err != nil {
		r.Fatal(err)
	}
	return e.Result
}

func (r *rig) call(function, input string) contracts.Result {
	r.Helper()
	return r.run(r.newCall(function, input))
}

// dispatch calls a function through a worker, and waits for the call to end.
func (r *rig) dispatch(w *worker.Worker, id, function string, d executor.Dispatch) contracts.Report {
	d.Artifact, d.Profile, d.Wait = r.artifact, r.profile, 60_000
	d.Artifact.Signature = contracts.Signature{Function: function, OutputSchema: []byte(`{}`)}
	d.Artifact.Kind, d.Artifact.Runtime = contracts.KindTool, d.Profile.Runtime
	d.Artifact.Profile = must(digest.Of(d.Profile))
	d.Ticket = contracts.Ticket{
		Operation: "tenant/scope/" + id, Epoch: must(w.Info(r.Context())).Epoch, DispatchByMS: 1,
		Artifact: must(digest.Of(d.Artifact)), Input: must(digest.Of(d.Input)), Profile: d.Artifact.Profile,
	}
	report := must(w.Dispatch(r.Context(), d))
	for report.Evidence.Outcome == contracts.OutcomeRunning {
		report = must(w.Status(r.Context(), executor.Query{Ticket: d.Ticket, Wait: d.Wait}))
	}
	return report
}

func (r *rig) wantOutput(result contracts.Result, want string) {
	r.Helper()
	if string(result.Output) != want {
		r.Errorf("got %s, %+v\nwant %s\nlogs: %.2000s", result.Output, result.Error, want, result.Logs)
	}
}

func (r *rig) wantFailure(result contracts.Result, code contracts.FailureCode, text string) *contracts.Failure {
	r.Helper()
	if fault := result.Error; fault == nil || fault.Code != code || !strings.Contains(fault.Message, text) {
		r.Errorf("got %s, %+v\nwant %s with %q\nlogs: %.2000s", result.Output, fault, code, text, result.Logs)
		return &contracts.Failure{}
	}
	return result.Error
}
