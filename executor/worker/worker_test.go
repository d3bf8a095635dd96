package worker_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/executortest"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newPython(t testing.TB, config builtin.Config) *worker.Sandboxed {
	runner := must(builtin.Python(t.Context(), config))
	t.Cleanup(runner.Close)
	return runner
}

func open(t *testing.T, dir string) *worker.Worker {
	return openConfig(t, worker.Config{Dir: dir, Runner: newPython(t, builtin.Config{Dir: dir}), Slots: 1})
}

func openConfig(t testing.TB, config worker.Config) *worker.Worker {
	config.Log = slog.New(slog.DiscardHandler)
	w := must(worker.Open(t.Context(), config))
	t.Cleanup(func() { w.Close() })
	return w
}

// dispatch is a sound one that returns an expression, after any changes to its content.
func dispatch(w *worker.Worker, operation, expression string, changes ...func(*executor.Dispatch)) executor.Dispatch {
	info := must(w.Info(context.Background()))
	d := executor.Dispatch{
		Profile: contracts.ProfileSpec{Runtime: info.Runtime, Limits: contracts.Limits{WallMS: 300_000}}.WithDefaults(),
		Artifact: contracts.Manifest{
			Kind: contracts.KindTool, Source: "import os\ndef run(): return " + expression,
			Signature: contracts.Signature{Function: "run", OutputSchema: []byte(`{}`)},
		},
		Input: []byte(`{}`), Wait: 60_000,
	}
	for _, change := range changes {
		change(&d)
	}
	d.Artifact.Profile, d.Artifact.Runtime = must(digest.Of(d.Profile)), d.Profile.Runtime
	d.Ticket = contracts.Ticket{
		Operation: operation, Epoch: info.Epoch, DispatchByMS: 1,
		Artifact: must(digest.Of(d.Artifact)), Input: must(digest.JSON(d.Input)), Profile: d.Artifact.Profile,
	}
	return d
}

func noWait(d *executor.Dispatch) { d.Wait = 0 }

func TestContractOverHTTP(t *testing.T) {
	t.Parallel()
	executortest.Run(t, executortest.Subject{
		Open: func(t *testing.T, dir string) (executor.Executor, func()) {
			w := open(t, dir)
			server := httptest.NewServer(remote.Handler(w, identity.Dir(dir).Accepts, slog.Default()))
			return must(
				remote.NewConnector(nil).Connect(server.URL, must(identity.Dir(dir).Credential())),
			), func() { w.Close(); server.Close() }
		},
		Echo:     "def run(**given): return given",
		Random:   "import os\ndef run(): return os.urandom(8).hex()",
		Fail:     "def run(): 1 / 0",
		Hang:     "import time\ndef run(): time.sleep(600)",
		Invalid:  "def run(:",
		Reverse:  "def run(file: bytes) -> bytes: return file[::-1]",
		Chatter:  "import time, qilbee\ndef run(): print('started'); qilbee.progress(1, 2, 'half'); time.sleep(600)",
		Variable: "import os\ndef run(name): return os.environ[name]",
	})
}

func TestWhatThisWorkerCannotHonourNeverRuns(t *testing.T) {
	t.Parallel()
	w := open(t, t.TempDir())
	for name, change := range map[string]func(*executor.Dispatch){
		"kind":  func(d *executor.Dispatch) { d.Artifact.Kind = "procedure" },
		"host":  func(d *executor.Dispatch) { d.Profile.Hosts = []string{"*"} },
		"depth": func(d *executor.Dispatch) { d.Artifact.Tree.Depth = contracts.MaxDepth + 1 },
		"zone":  func(d *executor.Dispatch) { d.Profile.TimeZone = "Mars/Olympus" },
	} {
		got := must(w.Dispatch(t.Context(), dispatch(w, name, "1", change))).Evidence.Outcome
		if got != contracts.OutcomeNotStarted {
			t.Errorf("with another %s: %s", name, got)
		}
	}
}

func TestShutdownSaysWhatItKnows(t *testing.T) {
	t.Parallel()
	dir, marker := t.TempDir(), sandboxtest.NewMarker()
	w := open(t, dir)
	running := dispatch(w, "running", marker.Raise()+".wait()", noWait)
	queued, cancelled := dispatch(w, "queued", "1", noWait), dispatch(w, "cancelled", "1", noWait)
	must(w.Dispatch(t.Context(), running))
	sandboxtest.Eventually(t, "the only slot is taken", marker.Raised)
	must(w.Dispatch(t.Context(), queued))
	must(w.Dispatch(t.Context(), cancelled))
	must(w.Cancel(t.Context(), executor.Query{Ticket: cancelled.Ticket, Wait: 60_000}))
	w.Close()

	w = open(t, dir)
	for ticket, want := range map[contracts.Ticket]contracts.Outcome{
		running.Ticket: contracts.OutcomeLost, queued.Ticket: contracts.OutcomeNotStarted, cancelled.Ticket: contracts.OutcomeCancelled,
	} {
		got := must(w.Status(t.Context(), executor.Query{Ticket: ticket})).Evidence.Outcome
		if got != want || marker.Raised() {
			t.Errorf("%s is %s, want %s", ticket.Operation, got, want)
		}
	}
}

func TestOneWorkerToAFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open(t, dir)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := worker.Open(expired, worker.Config{Dir: dir, Runner: runnerFunc(nil)})
	if err == nil || !strings.Contains(err.Error(), "another qilbeed") {
		t.Errorf("Open = %v", err)
	}
}

func TestABrokenSandboxShowsUntilItIsFixed(t *testing.T) {
	t.Parallel()
	// In a folder that the sandbox's user can reach.
	dir := t.TempDir()
	must(0, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)))
	link, program := filepath.Join(dir, "bwrap"), must(exec.LookPath("bwrap"))
	must(0, os.Symlink(program, link))
	runner := newPython(t, builtin.Config{Bwrap: bwrap.Config{Program: link}})
	w := openConfig(t, worker.Config{Dir: t.TempDir(), Runner: runner})

	d := dispatch(w, "a", "1")
	must(0, os.Remove(link))
	report := must(w.Dispatch(t.Context(), d))
	_, err := w.Info(t.Context())
	if report.Evidence.Outcome != contracts.OutcomeNotStarted || !errors.Is(err, contracts.Unavailable) {
		t.Errorf("the call is %s, and Info gave %v", report.Evidence.Outcome, err)
	}
	must(0, os.Symlink(program, link))
	must(w.Info(t.Context()))
}

func TestOneTenantCannotFillTheQueue(t *testing.T) {
	t.Parallel()
	w := open(t, t.TempDir())
	send := func(name, tenant string) contracts.Outcome {
		return must(w.Dispatch(t.Context(), dispatch(
			w, name, "os.read(os.pipe()[0], 1)", noWait, func(d *executor.Dispatch) { d.Artifact.Tenant = tenant },
		))).Evidence.Outcome
	}
	for held := 0; send(strconv.Itoa(held), "flood") == contracts.OutcomeRunning; {
		held++
	}
	if got := send("other", "quiet"); got != contracts.OutcomeRunning {
		t.Errorf("another tenant's call is %s", got)
	}
}

// stalledInstaller is sandboxed Python whose index never answers.
type stalledInstaller struct {
	*worker.Sandboxed
	asked chan struct{}
}

func (s stalledInstaller) Lock(ctx context.Context, _ executor.DescribeRequest) (contracts.Packages, error) {
	close(s.asked)
	<-ctx.Done()
	return contracts.Packages{}, ctx.Err()
}

func TestWaitingForPackagesTakesNoSlot(t *testing.T) {
	t.Parallel()
	runner := stalledInstaller{newPython(t, builtin.Config{}), make(chan struct{})}
	w := must(worker.Open(t.Context(), worker.Config{Dir: t.TempDir(), Runner: runner, Slots: 1}))
	defer w.Close()
	d := dispatch(w, "plain", "1")
	push := executor.DescribeRequest{Tenant: d.Artifact.Tenant, Source: "import six", Profile: d.Profile}
	go w.Describe(t.Context(), push)
	<-runner.asked
	if got := must(w.Dispatch(t.Context(), d)).Evidence.Outcome; got != contracts.OutcomeSucceeded {
		t.Errorf("beside a stalled push, a call is %s", got)
	}
}
