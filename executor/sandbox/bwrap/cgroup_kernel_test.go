package bwrap

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// needCgroups returns this process's cgroups, if they have both controllers.
func needCgroups(tb testing.TB) *cgroup.Tree {
	c := cgroup.OfProcess()
	if e := c.Enforcement(); e.Memory != executor.MemoryByCgroups || !e.FairShares {
		if os.Getenv("QILBEE_TEST_CGROUPS") != "" {
			tb.Fatalf("this process cannot use the memory and cpu controllers: %+v", e)
		}
		tb.Skip("this process cannot use the memory and cpu controllers")
	}
	return c
}

func sandboxIn(tb testing.TB, c *cgroup.Tree) *Isolation {
	s, err := New(Config{NoCgroups: true})
	if err != nil {
		tb.Fatal(err)
	}
	s.cgroups = c
	tb.Cleanup(s.Close)
	return s
}

func runBody(ctx context.Context, tb testing.TB, s *Isolation, tenant string, memory int64, body string) sandbox.Run {
	run, err := s.Fork(ctx, sandbox.Job{
		Program: sandbox.Program{
			Sources:   map[string]string{"script.py": "def main():\n    " + strings.ReplaceAll(body, "\n", "\n    ")},
			SourceDir: sandbox.ModulesDir + "/job",
			Template:  &sandbox.Template{Interpreter: systemPython, Entry: "job.script"},
		},
		Tenant:  tenant,
		Profile: contracts.ProfileSpec{Limits: contracts.Limits{WallMS: 300_000, MemoryBytes: memory}}.WithDefaults(),
	})
	if err != nil {
		tb.Error(err)
	}
	return run
}

// keepBusy runs some jobs of a tenant until the test ends.
func keepBusy(tb testing.TB, s *Isolation, tenant string, jobs int, work string) sandboxtest.Marker {
	marker := sandboxtest.NewMarker()
	var running sync.WaitGroup
	tb.Cleanup(running.Wait)
	for range jobs {
		running.Go(func() { runBody(tb.Context(), tb, s, tenant, 0, marker.Raise()+"\n"+work) })
	}
	sandboxtest.Eventually(tb, "the jobs run", func() bool { return len(marker.Processes()) == jobs })
	return marker
}

func TestTenantsShareAProcessorEqually(t *testing.T) {
	both := needCgroups(t)
	for name, c := range map[string]*cgroup.Tree{
		"with memory limits": both,
		"without":            both.WithoutMemory(),
	} {
		t.Run(name, func(t *testing.T) {
			s, work := sandboxIn(t, c), sandboxtest.Compute(time.Hour)
			one, six := keepBusy(t, s, "../one", 1, work), keepBusy(t, s, "cgroup.procs", 6, work)

			// Other load takes from both alike, so they are compared with each other.
			oneBefore, sixBefore := one.ToolTime(), six.ToolTime()
			var usedByOne, usedBySix time.Duration
			sandboxtest.Eventually(t, "they have had a second", func() bool {
				usedByOne, usedBySix = one.ToolTime()-oneBefore, six.ToolTime()-sixBefore
				return usedByOne+usedBySix >= time.Second
			})
			t.Logf("one job got %v, and another tenant's six got %v", usedByOne, usedBySix)
			if 2*usedByOne < usedBySix {
				t.Error("the tenant with one job got under a third of the time")
			}
		})
	}
}

// BenchmarkShareBesideSixBusyJobs reports how much of a core a busy job gets. sandbox.Run it on an idle machine.
func BenchmarkShareBesideSixBusyJobs(b *testing.B) {
	s := sandboxIn(b, needCgroups(b))
	keepBusy(b, s, "six", 6, "while True: pass")
	var cpu, wall int64
	for b.Loop() {
		usage := runBody(b.Context(), b, s, "one", 0, "import time\nwhile time.process_time() < 3: pass").Usage
		cpu, wall = cpu+*usage.CPUMS, wall+*usage.WallMS
	}
	b.ReportMetric(100*float64(cpu)/float64(wall), "%core")
}

func TestATenantsGroupLastsAsLongAsItsJobs(t *testing.T) {
	parent, below := limitedGroup(t, 512<<20)
	s := sandboxIn(t, below)
	for range 2 {
		runBody(t.Context(), t, s, "a/b", 0, "pass")
	}
	tenants := filepath.Join(parent.MemoryDir(), "qilbee-*")
	before, _ := filepath.Glob(tenants)
	s.Close()
	if after, _ := filepath.Glob(tenants); len(before) != 1 || len(after) != 0 {
		t.Errorf("the tenants' groups were %q, and %q are left", before, after)
	}
}

// limitedParent stands for a machine or a container with little memory. It has no cpu controller.
func limitedParent(t *testing.T, memory int64) *cgroup.Tree {
	_, below := limitedGroup(t, memory)
	return below
}

func limitedGroup(t *testing.T, memory int64) (*cgroup.Group, *cgroup.Tree) {
	g, err := needCgroups(t).Create(t.Name(), memory)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Remove)
	below, err := g.Subtree()
	if err != nil {
		t.Fatal(err)
	}
	return g, below
}

func allocate(mebibytes int) string { return fmt.Sprintf("held = b'x' * (%d << 20)", mebibytes) }

func TestOnlyAJobsOwnLimitMakesItOutOfMemory(t *testing.T) {
	s := sandboxIn(t, limitedParent(t, 96<<20))
	if run := runBody(t.Context(), t, s, "", 512<<20, allocate(128)); run.End == sandbox.OutOfMemory || !run.Killed {
		t.Errorf("a job that its parent group had no memory for: %+v", run)
	}
	if run := runBody(t.Context(), t, s, "", 32<<20, allocate(128)); run.End != sandbox.OutOfMemory || run.Killed {
		t.Errorf("a job that passed its own limit: %+v", run)
	}
	if run := runBody(t.Context(), t, s, "", 32<<20, allocate(1)); run.End != sandbox.Exited || run.Status != 0 {
		t.Errorf("the next job: %+v", run)
	}
}

func TestAJobEndsWhenItsLimitKillsOneOfItsProcesses(t *testing.T) {
	// The supervisor's samples leave out sockets' buffers, so only the kernel sees the limit passed.
	run := runBody(t.Context(), t, sandboxIn(t, needCgroups(t)), "", 40<<20, `import os, socket, time
if os.fork() == 0:
    `+allocate(20)+`
    pairs = [socket.socketpair() for _ in range(120)]
    for pair in pairs:
        for end in pair: end.send(bytes(1 << 20), socket.MSG_DONTWAIT)
    os._exit(0)
os.wait()
time.sleep(30)`)
	if run.End != sandbox.OutOfMemory || *run.Usage.WallMS >= 30_000 {
		t.Errorf("got %+v", run)
	}
}

func TestALackOfMemoryKillsAJobBeforeALargerProcess(t *testing.T) {
	parent := limitedParent(t, 128<<20)
	g, err := parent.Create("executor", 512<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer g.Remove()
	join := fmt.Sprintf("with open(%q, 'w') as procs: procs.write('0')", filepath.Join(g.MemoryDir(), "cgroup.procs"))
	larger := exec.CommandContext(
		t.Context(), systemPython, "-c", join+"\n"+allocate(80)+"\nprint(flush=True)\ninput()",
	)
	input, _ := larger.StdinPipe()
	output, _ := larger.StdoutPipe()
	if err := larger.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err, larger.Wait())
	}

	run := runBody(t.Context(), t, sandboxIn(t, parent), "", 512<<20, allocate(64))
	fmt.Fprintln(input)
	if err := larger.Wait(); err != nil || !run.Killed {
		t.Errorf("the larger process ended with %v, and the job with %+v", err, run)
	}
}
