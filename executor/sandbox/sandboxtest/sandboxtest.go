// Package sandboxtest checks an isolation against E1 to E3, with jobs that need only bash and the
// usual commands. It can start them directly, or from a tool in any language.
// It also lets any test watch a sandboxed tool from outside, by a Marker.
package sandboxtest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/internal/wait"
)

// Run runs every check, in parallel. Close the isolation in a t.Cleanup.
func Run(t *testing.T, isolation sandbox.Isolation) {
	start := func(ctx context.Context, job sandbox.Job) (sandbox.Program, sandbox.Run, error) {
		run, err := isolation.Run(ctx, job)
		return job.Program, run, err
	}
	newRig(t, start, contracts.Runtime{}).runChecks()
}

func (r *rig) runChecks() {
	for name, check := range map[string]func(*rig){
		"Program": program, "Privileges": privileges, "HostFiles": hostFiles, "Network": network,
		"OtherJobs": otherJobs, "DetachedChild": detachedChild, "Limits": limits, "Processes": processLimit,
		"Usage": usage, "GivenFiles": givenFiles, "OthersFiles": othersFiles, "FileMemory": fileMemory,
		"RoomForFiles": roomForFiles, "ServiceAddresses": serviceAddresses, "CallFiles": callFiles,
	} {
		r.Run(name, func(t *testing.T) {
			t.Parallel()
			own := *r
			own.T = t
			check(&own)
		})
	}
}

// rig runs scripts as a job that a check may change.
type rig struct {
	*testing.T
	start starter
	job   sandbox.Job
	// harness is what a language adds to each job. It is zero if the shell is the job's first process.
	harness overhead
	// ownFiles are the Files that a language gives each job.
	ownFiles map[string][]byte
	// sharesKernel is whether jobs run on this machine's kernel, and not on one of their own.
	sharesKernel bool
}

// starter runs a job, and also returns the program that the isolation was given for it.
type starter func(context.Context, sandbox.Job) (sandbox.Program, sandbox.Run, error)

const (
	// sourceDir is where the languages have a tool's files too.
	sourceDir = "/tool"
	// patientMS is generous, so that a loaded machine fails no check that is not about time.
	patientMS = 120_000
)

func newRig(t *testing.T, start starter, runtime contracts.Runtime) *rig {
	r := &rig{T: t, start: start}
	r.job.Command, r.job.SourceDir = []string{"/bin/bash", sourceDir + "/run.sh"}, sourceDir
	r.job.Profile = patientProfile(runtime)
	version, _ := os.ReadFile("/proc/version")
	run := r.run(t.Context(), "cat /proc/version")
	r.sharesKernel, r.ownFiles = run.result == string(version), run.program.Files
	return r
}

func patientProfile(runtime contracts.Runtime) contracts.ProfileSpec {
	return contracts.ProfileSpec{Runtime: runtime, Limits: contracts.Limits{WallMS: patientMS}}.WithDefaults()
}

// ran is a job's run, its program, and what it wrote.
type ran struct {
	sandbox.Run
	program      *sandbox.Program
	result, logs string
}

// readInto keeps the start of a stream.
func readInto(text *string) func(io.Reader) {
	return func(stream io.Reader) {
		kept, _ := io.ReadAll(io.LimitReader(stream, keptBytes))
		*text = string(kept)
	}
}

const keptBytes = 1 << 10

// prelude makes a script's standard output its result, and $job the ID of the job's first process. If that is a
// harness, the script's input comes as an argument. try prints a command's error, or "ok".
const prelude = `exec >&3; job=$$
if (($#)); then job=$PPID; [ -z "$1" ] || exec < <(printf %s "$1"); fi
try() { said=$( (eval "$1") 2>&1 >/dev/null) && echo ok || echo "${said##*: }"; }
`

func (r *rig) run(ctx context.Context, script string) (run ran) {
	job := r.job
	job.ReadResult = readInto(&run.result)
	if job.ReadLogs == nil {
		job.ReadLogs = readInto(&run.logs)
	}
	job.Sources = map[string]string{"run.sh": prelude + script}
	maps.Copy(job.Sources, r.job.Sources)
	program, outcome, err := r.start(ctx, job)
	if err != nil {
		r.Error(err)
	}
	run.program, run.Run = &program, outcome
	return run
}

var anyRefusal = strings.NewReplacer(
	readOnly, "refused", "Permission denied", "refused", "Operation not permitted", "refused",
)

func (r *rig) expect(script string, lines ...string) {
	r.Helper()
	run, want := r.run(r.Context(), script), strings.Join(lines, "\n")
	got := strings.TrimSpace(run.result)
	if !r.sharesKernel {
		// Another kernel may check a user's rights first, and so give another reason for a refusal.
		got, want = anyRefusal.Replace(got), anyRefusal.Replace(want)
	}
	if run.End != sandbox.Exited || got != want {
		r.Errorf("%s\ngave %q, want %q\nend: %v, logs: %s", script, got, want, run.End, run.logs)
	}
}

// begin starts a script, and returns the first line that it logs. stop cancels it, and returns its run.
func (r *rig) begin(script string) (line string, stop func() ran) {
	first, logged := *r, make(chan string, 1)
	first.job.ReadLogs = func(logs io.Reader) {
		line, _ := bufio.NewReader(logs).ReadString('\n')
		logged <- line
		r.readToEnd(logs)
	}
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan ran, 1)
	go func() { ended <- first.run(ctx, script) }()
	select {
	case line = <-logged:
	case run := <-ended:
		r.Fatalf("the job's logs did not come while it ran: %+v", run)
	}
	return line, sync.OnceValue(func() ran {
		cancel()
		return <-ended
	})
}

// readToEnd shows, under any kernel, that no process which had a job's logs is left: only then does a pipe end.
func (r *rig) readToEnd(logs io.Reader) {
	if _, err := io.Copy(io.Discard, logs); err != nil {
		r.Errorf("the logs were cut off before their last writer had gone: %v", err)
	}
}

// publicFile makes a file that any user can read, so that only a sandbox hides it.
func publicFile(t *testing.T, content []byte) string {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755), os.WriteFile(file, content, 0o755))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// RepeatWithoutRoot runs a test of this program again as an ordinary user, if it is running as root.
func RepeatWithoutRoot(t *testing.T, test string) {
	if os.Geteuid() != 0 {
		t.Skip(test + " is already running as an ordinary user")
	}
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), publicFile(t, program), "-test.run=^"+test+"$", "-test.v")
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+test+" ") {
		t.Errorf("%v\n%s", err, output)
	}
}

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	// Not the test's context, which has ended by the time of a clean-up.
	held, _ := wait.Poll(context.Background(), 90*time.Second, 10*time.Millisecond, func() (bool, bool, error) {
		held := condition()
		return held, held, nil
	})
	if !held {
		tb.Fatalf("gave up waiting until %s", what)
	}
}
