package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// Language says how to run the tools of one language, and runs none itself.
//
// Its programs are harnesses, which reply on descriptor 3 and exit with status 0. A reply is a line of
// JSON, which is {} or has a contracts.Failure under "failure", and after that line the output.
//
// Before its reply, or a request for a child, a harness sends each file that the tool made as a frame: the line
// {"file":SIZE}, and then that many bytes. It reports progress with one write of at most 4,096 bytes to its logs:
// a NUL, "qilbee-progress ", a contracts.Progress as JSON, and a newline.
type Language interface {
	Installer
	Advisor
	// Runtime identifies the interpreter and the harness, and names no isolation.
	Runtime() contracts.Runtime
	// Check refuses a profile that the interpreter would not honour.
	Check(profile contracts.ProfileSpec) error
	// Describe is as in executor.Executor. It may run the source only through load.
	Describe(ctx context.Context, request executor.DescribeRequest, load sandbox.Loader) (executor.Description, error)
	// Program starts the harness on a call, and gives the tool the call's Environment and Local files.
	// What it needs on this machine stays until release. It may compile the source through load.
	Program(ctx context.Context, call executor.Call, load sandbox.Loader) (_ sandbox.Program, release func(), err error)
}

// Sandboxed is the Runner of any language under any isolation.
type Sandboxed struct {
	Language
	Isolation sandbox.Isolation
}

// Runtime implements Runner.
func (s *Sandboxed) Runtime() contracts.Runtime {
	runtime := s.Language.Runtime()
	runtime.Isolation = s.Isolation.Name()
	return runtime
}

// Check implements Runner.
func (s *Sandboxed) Check(profile contracts.ProfileSpec) error {
	if err := s.Language.Check(profile); err != nil {
		return err
	}
	return s.Isolation.Check(profile)
}

// Enforcement is the isolation's.
func (s *Sandboxed) Enforcement() executor.Enforcement { return s.Isolation.Enforcement() }

// Close closes the isolation. No call may be running.
func (s *Sandboxed) Close() { s.Isolation.Close() }

// Describe implements Runner.
func (s *Sandboxed) Describe(ctx context.Context, r executor.DescribeRequest) (executor.Description, error) {
	return s.Language.Describe(ctx, r, s.loader(ctx, r.Tenant, r.Profile))
}

// loader grades its jobs, so that a busy machine does not get a sound source refused.
func (s *Sandboxed) loader(ctx context.Context, tenant string, profile contracts.ProfileSpec) sandbox.Loader {
	return func(program sandbox.Program, outputLimit int) (contracts.Result, error) {
		job := sandbox.Job{Program: program, Tenant: tenant, Profile: profile, Graded: true}
		e, err := s.run(ctx, job, outputLimit, executor.Call{})
		if err != nil || e.Stopped || e.Lost {
			return e.Result, cmp.Or(err, ctx.Err(), errors.New("the sandbox was killed from outside"))
		}
		if fault := e.Result.Error; fault != nil {
			fault.Message, fault.Traceback = withoutColours(fault.Message), withoutColours(fault.Traceback)
		}
		if fault := e.Result.Error; fault != nil && fault.Code.Outside() {
			const format = "the source could not be loaded, and may be sent again: %s"
			err = contracts.Overloaded.Retryf(format, fault.Message)
		} else if fault != nil && fault.Code != contracts.FailException && tenant == sandbox.ProbeTenant {
			// A probe has no source to blame, so only the harness's own refusal shows that it works.
			err = fmt.Errorf("the harness did not start: %s %s", fault.Message, e.Result.Logs)
		}
		return e.Result, err
	}
}

// colourCode is a terminal's sequence for a colour or a style, which a refusal would show escaped.
var colourCode = regexp.MustCompile(`\x1b\[[\d;]*m`)

func withoutColours(text string) string { return colourCode.ReplaceAllString(text, "") }

// Call implements Runner.
func (s *Sandboxed) Call(ctx context.Context, call executor.Call) (executor.Execution, error) {
	program, release, err := s.Program(ctx, call, s.loader(ctx, call.Artifact.Tenant, call.Profile))
	if err != nil {
		return executor.Execution{}, err
	}
	defer release()
	job := sandbox.Job{
		Program: program, Tenant: call.Artifact.Tenant, Profile: call.Profile,
		CallFiles: call.Files, Services: call.Services, Watch: call.Watch, Graded: call.Graded,
	}
	return s.run(ctx, job, call.Profile.Limits.OutputBytes, call)
}

// run forks the job if the isolation can, and otherwise starts its command. limit bounds its output.
// What it writes as it runs goes to the call, which is zero for a job that is none.
func (s *Sandboxed) run(
	ctx context.Context, job sandbox.Job, limit int, call executor.Call,
) (executor.Execution, error) {
	start := s.Isolation.Run
	if forker, ok := s.Isolation.(sandbox.Forker); ok && job.Template != nil && forker.Forks(s.Runtime().Language()) {
		start = forker.Fork
	}
	var wrote harnessOutput
	job.ReadLogs = func(stream io.Reader) { wrote.readLogs(stream, call) }
	job.ReadResult = func(stream io.Reader) { wrote.readResult(stream, call, limit) }
	run, err := start(ctx, job)
	if err != nil {
		return executor.Execution{}, err
	}
	e := executionOf(run, &wrote, job.Profile.Limits, limit)
	noteInterference(&e, run, job.Graded, call.SlowMS)
	return e, nil
}
