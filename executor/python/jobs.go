package python

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// maxHeaderBytes fits the longest failure that the harness writes, fully escaped.
const maxHeaderBytes = 192 << 10

// packagesPath is where a job finds its packages.
const packagesPath = "/packages"

// request is what the harness reads from standard input. Secrets go this way,
// since a command line or an inherited environment can be read through /proc.
type request struct {
	Tool         string            `json:"tool"`
	Source       string            `json:"-"`
	Function     string            `json:"function"`
	Input        json.RawMessage   `json:"input"`
	OutputBytes  int               `json:"output_bytes"`
	Nesting      int               `json:"nesting"`
	Environment  map[string]string `json:"environment"`
	Packages     string            `json:"packages"`
	Calls        []string          `json:"calls"`
	ChildrenPort int               `json:"children_port"`
}

// job is a sandbox's job in the making.
type job struct {
	sandbox.Job
	request request
	// isCall is false for a job that only describes a source.
	isCall bool
	// slowMS is as in executor.Dispatch.
	slowMS int64
}

func newJob(tenant, entry string, profile contracts.ProfileSpec, r request) *job {
	r.Nesting, r.Environment = contracts.MaxNesting, map[string]string{}
	return &job{request: r, Job: sandbox.Job{
		Tenant:      tenant,
		Entry:       entry,
		Script:      []byte(r.Source),
		Profile:     profile,
		ResultBytes: maxHeaderBytes + r.OutputBytes + 1,
		Services:    map[int]func(context.Context, net.Listener){},
		Graded:      true,
	}}
}

// Call runs an artifact on an input. An error means that none of its code ran.
func (p *Python) Call(ctx context.Context, call executor.Call) (executor.Execution, error) {
	artifact := call.Artifact
	j := newJob(artifact.Tenant, "qilbee_call", call.Profile, request{
		Tool:        artifact.Tool,
		Source:      artifact.Source,
		Function:    artifact.Function,
		Input:       call.Input,
		OutputBytes: call.Profile.Limits.OutputBytes,
	})
	j.isCall, j.Graded, j.slowMS = true, call.Graded, call.SlowMS
	j.Watch = call.Watch
	maps.Copy(j.request.Environment, call.Secrets)
	var traffic *contracts.Traffic
	if len(call.Profile.Hosts) > 0 {
		traffic = p.openProxy(j)
	}
	if len(artifact.Components) > 0 {
		p.openChildren(j, call)
	}
	e, err := p.run(ctx, j, artifact.Packages.Lock)
	e.Result.Hosts = traffic
	return e, err
}

func unavailable(cause error) error {
	return contracts.PackagesUnavailable.Errorf("the executor cannot get the tool's packages: %v", cause)
}

// run gets a job's packages before its sandbox starts, and so not in its time.
func (p *Python) run(ctx context.Context, j *job, lock string) (_ executor.Execution, err error) {
	if lock != "" {
		folder, release, err := p.packages.Acquire(ctx, lock)
		if err != nil {
			return executor.Execution{}, unavailable(err)
		}
		defer release()
		j.Folders, j.request.Packages = map[string]string{packagesPath: folder}, packagesPath
		if onlyListed(lock, j.Profile.Preload) {
			j.Preload = packagesPath
		}
	}
	if j.Stdin, err = strictjson.Marshal(j.request); err != nil {
		return executor.Execution{}, err
	}
	run, err := p.sandbox.Run(ctx, j.Job)
	if err != nil {
		return executor.Execution{}, err
	}
	e := executor.Execution{
		Usage:  run.Usage,
		Result: contracts.Result{Logs: run.Logs, LogsTruncated: run.LogsTruncated},
	}
	switch limits := j.Profile.Limits; run.End {
	case sandbox.Exited:
		e.Result.Output, e.Result.Error = readReply(run, j.request.OutputBytes)
	case sandbox.Stopped:
		e.Stopped = true
	case sandbox.TimedOut:
		e.Result.Error = failure(contracts.FailTimeout, "the tool was stopped at its time limit of %v", limits.Wall())
	case sandbox.Starved:
		e.Result.Error = failure(
			contracts.FailStarved,
			"the tool did not end within its time limit of %v",
			limits.Wall(),
		)
	case sandbox.OutOfMemory:
		e.Result.Error = failure(
			contracts.FailMemoryLimit,
			"the tool passed its memory limit of %s",
			contracts.FormatBytes(limits.MemoryBytes),
		)
	case sandbox.Vanished:
		e.Lost = true
	}
	j.noteInterference(&e, run)
	if fault := e.Result.Error; !j.isCall && fault != nil && fault.Code.Outside() {
		return e, contracts.Overloaded.Retryf(
			"the source could not be loaded, and may be sent again: %s",
			fault.Message,
		)
	}
	return e, nil
}

// onlyListed asks this of every package in a lock, since any one of them could put its own code in another's import.
func onlyListed(lock string, listed []string) bool {
	for line := range strings.Lines(lock) {
		if name, _, _ := strings.Cut(line, "=="); !slices.Contains(listed, name) {
			return false
		}
	}
	return true
}

// readReply parses what the harness wrote, which the tool could have written instead.
func readReply(run sandbox.Run, outputLimit int) (json.RawMessage, *contracts.Failure) {
	var header struct {
		Failure *contracts.Failure `json:"failure"`
	}
	line, output, complete := bytes.Cut(run.Result, []byte("\n"))
	switch {
	case run.Status < 0:
		return nil, failure(contracts.FailCrashed, "the tool was ended by a signal: %v", syscall.Signal(-run.Status))
	case run.Status != 0 || !complete || len(line) >= maxHeaderBytes || strictjson.Unmarshal(line, &header) != nil:
		return nil, failure(contracts.FailCrashed, "the tool exited with status %d and no result", run.Status)
	case len(output) > outputLimit || (header.Failure != nil && header.Failure.Code == contracts.FailOutputLimit):
		return nil, executor.OutputOverLimit(outputLimit)
	case header.Failure == nil:
		return output, nil
	}
	// A tool must not be able to claim a code that says it did not run.
	if code := header.Failure.Code; code != contracts.FailMemoryLimit && code != contracts.FailInvalidOutput {
		header.Failure.Code = contracts.FailException
	}
	return nil, header.Failure
}

func failure(code contracts.FailureCode, format string, args ...any) *contracts.Failure {
	return &contracts.Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}
