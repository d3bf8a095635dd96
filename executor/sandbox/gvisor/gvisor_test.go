package gvisor

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/clock"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// NewForTest skips a test on a machine with no runsc, unless that is CI's.
func NewForTest(tb testing.TB, config Config) *Isolation {
	g, err := New(config)
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip(err)
	} else if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(g.Close)
	return g
}

// noSpares is for tests that would leave each spare unused.
const noSpares = 1

func shell(script string) sandbox.Job {
	return sandbox.Job{
		Program: sandbox.Program{Command: []string{"/bin/bash", "-c", script}},
		Profile: contracts.ProfileSpec{Limits: contracts.Limits{WallMS: 120_000}}.WithDefaults(),
	}
}

func run(t *testing.T, g *Isolation, job sandbox.Job) (_ sandbox.Run, logs string) {
	t.Helper()
	if job.ReadLogs == nil {
		job.ReadLogs = func(stream io.Reader) {
			content, _ := io.ReadAll(stream)
			logs = string(content)
		}
	}
	ran, err := g.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return ran, logs
}

// onFirstLog makes a job's logs call then, once they have begun.
func onFirstLog(then func()) func(io.Reader) {
	return func(logs io.Reader) {
		_, _ = logs.Read(make([]byte, 1))
		then()
	}
}

// record has each sandbox that the isolation starts sent to a channel.
func record(g *Isolation) <-chan *instance {
	started := make(chan *instance, 16)
	g.pool.start = func(ctx context.Context, s shape) (*instance, error) {
		in, err := g.start(ctx, s)
		if err == nil {
			started <- in
		}
		return in, err
	}
	return started
}

func TestAJobWithNoCgroup(t *testing.T) {
	g := NewForTest(t, Config{NoCgroups: true, PoolBytes: noSpares})
	started := record(g)
	job := shell(`dmesg | grep -c 'Starting gVisor'; head -c 48M /dev/zero >/tmp/held; sleep 600`)
	job.Profile.Limits.MemoryBytes = 32 << 20
	if ran, logs := run(t, g, job); ran.End != sandbox.OutOfMemory || logs != "1\n" || !ran.Usage.Known() {
		t.Errorf("a job that filled its memory with a file gave %+v and %q", ran, logs)
	}
	<-started

	job = shell(`echo; sleep 600`)
	job.ReadLogs = onFirstLog(func() { (<-started).kill() })
	if ran, _ := run(t, g, job); ran.End != sandbox.Vanished || ran.Usage.CPUMS != nil {
		t.Errorf("a job whose sandbox was killed gave %+v", ran)
	}
}

func TestOrdinaryUser(t *testing.T) {
	NewForTest(t, Config{})
	sandboxtest.RepeatWithoutRoot(t, "TestAJobWithNoCgroup")
}

func TestSpares(t *testing.T) {
	t.Parallel()
	g := NewForTest(t, Config{})
	started := record(g)
	// It says that it is ready, and then reads its job.
	job := shell(`echo >&$QILBEE_READY_FD; read -r input; echo -n "$input $(</source/file)"`)
	job.Waits = true
	call := func(tenant, word string) {
		t.Helper()
		job.Tenant, job.Stdin, job.Sources = tenant, [][]byte{[]byte(word + "\n")}, map[string]string{"file": word}
		if ran, logs := run(t, g, job); ran.End != sandbox.Exited || logs != word+" "+word {
			t.Fatalf("the %s job gave %+v and %q", word, ran, logs)
		}
	}
	spares := func() int {
		g.pool.mu.Lock()
		defer g.pool.mu.Unlock()
		return len(g.pool.spares)
	}

	call("a", "first")
	<-started
	if spares() != 0 {
		t.Fatal("a job that ran once got a spare")
	}
	call("a", "second")
	<-started
	spare := <-started
	call("b", "other")
	if len(started) != 1 || spares() != 1 {
		t.Fatal("another tenant's job took the spare")
	}
	<-started
	call("a", "third")
	sandboxtest.Eventually(t, "the spare has been used", func() bool { return len(spare.gauge.processes()) == 0 })

	spare = <-started
	spare.kill()
	sandboxtest.Eventually(t, "the spare has died", func() bool { return len(spare.gauge.processes()) == 0 })
	call("a", "fourth")
}

func TestSparesStayWithinTheirMemory(t *testing.T) {
	p := newPool(2*startingBytes, func(ctx context.Context, _ shape) (*instance, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	defer p.close()
	for k := range byte(3) {
		p.add(kind{k}, shape{})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spares) != 2 || p.spares[0].kind != (kind{1}) {
		t.Errorf("the spares are %+v", p.spares)
	}
}

// The kernel closes the sockets of an executor that is killed, and does no more.
func TestASandboxEndsWithItsExecutor(t *testing.T) {
	t.Parallel()
	g := NewForTest(t, Config{})
	job := shell(`echo >&$QILBEE_READY_FD; sleep 600`)
	job.Waits = true
	in, err := g.start(t.Context(), shapeOf(job))
	if err != nil {
		t.Fatal(err)
	}
	defer in.discard()
	for _, process := range in.gauge.processes() {
		if status, _ := os.ReadFile(process + "/status"); bytes.Contains(status, []byte("\nUid:\t0\t")) {
			t.Errorf("a process of the sandbox is the host's root:\n%s", status)
		}
	}
	in.closeSockets()
	in.awaitExit()
}

func TestAServiceStopsTheClock(t *testing.T) {
	t.Parallel()
	job := shell(`cat </dev/tcp/127.0.0.1/4000`)
	job.Profile.Limits.WallMS = 60_000
	var waiting func() bool
	var paused time.Duration
	job.Watch = func(isWaiting func() bool) { waiting = isWaiting }
	serve := func(_ context.Context, l net.Listener, pause executor.Pause) {
		defer l.Close()
		conn, err := l.Accept()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		defer pause()()
		began := time.Now()
		sandboxtest.Eventually(t, "the job is seen to wait", func() bool {
			paused = time.Since(began)
			return waiting() && paused > time.Second
		})
	}
	job.Services = map[netip.AddrPort]executor.Service{executor.Loopback(4000): {Serve: serve, Pauses: true}}
	g, began := NewForTest(t, Config{}), time.Now()
	ran, _ := run(t, g, job)
	if ran.End != sandbox.Exited ||
		*ran.Usage.WallMS > max((time.Since(began)-paused).Milliseconds(), *ran.Usage.CPUMS) {
		t.Errorf("a job that was paused for %v gave %+v in %d ms", paused, ran, *ran.Usage.WallMS)
	}
}

func TestADelayedJobGoesOnOnlyIfItIsGraded(t *testing.T) {
	job := shell("")
	job.Profile.Limits.WallMS = 1
	for _, job.Graded = range []bool{false, true} {
		w := watcher{job: job, meter: &meter{delay: time.Hour}, timer: new(clock.Clock)}
		expired, stop := w.timer.Start(t.Context(), job.Profile.Limits.Wall())
		<-expired.Done()
		if ran, must := w.mustStop(); must == job.Graded || (job.Graded && ran.End != sandbox.Starved) {
			t.Errorf("graded is %v, but must is %v with %+v", job.Graded, must, ran)
		}
		stop()
	}
}

func TestLostTime(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct{ ran, waited, lost time.Duration }{
		"asleep":                         {0, 0, 0},
		"one thread, alone":              {s, 0, 0},
		"one thread, beside others":      {s / 4, 3 * s / 4, 3 * s / 4},
		"eight threads, alone":           {2 * s, 6 * s, 0},
		"two threads, on half a machine": {s, s, s / 2},
	} {
		if got := lostTime(threadTimes{test.ran, test.waited}, s, 2); got != test.lost {
			t.Errorf("%s: lost %v, want %v", name, got, test.lost)
		}
	}
}

func TestAPrivateFolderIsNotShown(t *testing.T) {
	private, job := t.TempDir(), shell("")
	job.Visible = []string{filepath.Dir(private)}
	_, err := NewForTest(t, Config{Private: []string{private}}).Run(t.Context(), job)
	if err == nil || !strings.Contains(err.Error(), "keep data elsewhere") {
		t.Errorf("got %v", err)
	}
}
