package sandboxtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/worker"
)

// Tool is a source whose one function takes "command", a list of a program and its arguments. It runs that as a child
// with its own environment and descriptors 1 to 3. It then exits with the child's status, and its harness says nothing.
type Tool struct{ File, Source string }

// RunThrough is like Run, but each job is a call of the tool, and starts as the runner starts any call.
// The checks of limits allow for the threads and the memory that the language is measured to use itself.
func RunThrough(t *testing.T, runner *worker.Sandboxed, tool Tool) {
	described, err := runner.Describe(t.Context(), executor.DescribeRequest{
		Tool: "tool", File: tool.File, Source: tool.Source, Profile: patientProfile(runner.Runtime()),
	})
	if err != nil {
		t.Fatal(err)
	}
	artifact := contracts.Manifest{Tool: "tool", File: tool.File, Source: tool.Source, Signature: described.Signature}
	r := newRig(t, calling(runner, artifact), runner.Runtime())
	r.harness = r.measureHarness()
	r.runChecks()
}

// overhead is what a harness takes of a job's limits.
type overhead struct {
	threads int
	bytes   int64
}

func (r *rig) measureHarness() (used overhead) {
	run := r.run(r.Context(), `threads=(/proc/$job/task/*); echo ${#threads[@]}`)
	if _, err := fmt.Sscan(run.result, &used.threads); err != nil || !run.Usage.Known() {
		r.Fatalf("the tool did not run its command: %+v", run)
	}
	used.bytes = *run.Usage.MaxRSSBytes
	r.Logf("the harness has %d threads and %s", used.threads, contracts.FormatBytes(used.bytes))
	return used
}

// calling has an artifact run each job's command.
func calling(runner *worker.Sandboxed, artifact contracts.Manifest) starter {
	return func(ctx context.Context, job sandbox.Job) (sandbox.Program, sandbox.Run, error) {
		command := append(slices.Clip(job.Command), string(bytes.Join(job.Stdin, nil)))
		input, _ := json.Marshal(map[string][]string{"command": command}) // it holds only strings
		isolation := &merging{Isolation: runner.Isolation, check: job}
		_, err := (&worker.Sandboxed{Language: runner.Language, Isolation: isolation}).Call(ctx, executor.Call{
			Artifact: artifact, Profile: job.Profile, Input: input, Environment: job.Environment,
		})
		return isolation.program, isolation.run, err
	}
}

// merging is an isolation for one call. It runs the call's program on a check's terms, and with the check's files.
type merging struct {
	sandbox.Isolation
	check   sandbox.Job
	program sandbox.Program
	run     sandbox.Run
}

func (m *merging) Run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	return m.start(ctx, job, m.Isolation.Run)
}

func (m *merging) Forks(language string) bool {
	forker, ok := m.Isolation.(sandbox.Forker)
	return ok && forker.Forks(language)
}

func (m *merging) Fork(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	forker, _ := m.Isolation.(sandbox.Forker)
	return m.start(ctx, job, forker.Fork)
}

func (m *merging) start(
	ctx context.Context, call sandbox.Job, start func(context.Context, sandbox.Job) (sandbox.Run, error),
) (_ sandbox.Run, err error) {
	if call.Graded { // the call is not, so this job compiles its source
		return start(ctx, call)
	}
	job := m.check
	job.Program, job.Host = call.Program, m.check.Host
	job.Sources, job.Files = union(call.Sources, m.check.Sources), union(call.Files, m.check.Files)
	job.Links, job.Folders = union(call.Links, m.check.Links), union(call.Folders, m.check.Folders)
	m.program = job.Program
	m.run, err = start(ctx, job)
	return m.run, err
}

func union[V any](a, b map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
