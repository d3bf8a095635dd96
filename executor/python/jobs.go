package python

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"syscall"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// maxHeaderBytes fits the longest failure that the harness writes, fully escaped.
const maxHeaderBytes = 192 << 10

// request is what the harness reads from standard input.
type request struct {
	Tool        string          `json:"tool"`
	Source      string          `json:"-"`
	Function    string          `json:"function"`
	Input       json.RawMessage `json:"input"`
	OutputBytes int             `json:"output_bytes"`
	Nesting     int             `json:"nesting"`
}

// Call runs an artifact on an input. An error means that none of its code ran.
func (p *Python) Call(ctx context.Context, artifact contracts.Manifest, profile contracts.ProfileSpec, input json.RawMessage) (executor.Execution, error) {
	outputSchema, err := schema.Compile("the output schema", artifact.OutputSchema)
	if err != nil {
		return executor.Execution{}, err
	}
	e, err := p.run(ctx, "qilbee_call", profile, request{
		artifact.Tool, artifact.Source, artifact.Function, input, profile.Limits.OutputBytes, contracts.MaxNesting,
	})
	if e.Result.Output != nil {
		if err := outputSchema.Validate("its output", e.Result.Output); err != nil {
			e.Result.Output, e.Result.Error = nil, failure(contracts.FailInvalidOutput, "the tool ran, but %v", err)
		}
	}
	return e, err
}

// Describe imports a source, and finds its function and schemas.
func (p *Python) Describe(ctx context.Context, r executor.DescribeRequest) (contracts.Signature, error) {
	var signature contracts.Signature
	e, err := p.run(ctx, "qilbee_describe", r.Profile, request{
		Tool: r.Tool, Source: r.Source, Function: r.Function, OutputBytes: contracts.MaxSourceBytes,
	})
	switch fault := e.Result.Error; {
	case err != nil || e.Stopped || e.Lost:
		return signature, cmp.Or(err, ctx.Err(), errors.New("the sandbox was killed from outside"))
	case fault == nil:
		if err := strictjson.Unmarshal(e.Result.Output, &signature); err != nil {
			return signature, contracts.InvalidSource.Errorf("%s.py cannot be described: %v", r.Tool, err)
		}
		return signature, nil
	case fault.Code == contracts.FailOutputLimit:
		return signature, contracts.LimitExceeded.Errorf("the schemas of %s are over the limit of %s each", r.Tool, contracts.FormatBytes(contracts.MaxSchemaBytes))
	case fault.Traceback != "":
		return signature, contracts.InvalidSource.Errorf("%s.py cannot be imported:\n%s", r.Tool, fault.Traceback)
	default:
		return signature, contracts.InvalidSource.Errorf("%s.py cannot be loaded: %s", r.Tool, fault.Message)
	}
}

func (p *Python) run(ctx context.Context, entry string, profile contracts.ProfileSpec, r request) (executor.Execution, error) {
	stdin, err := strictjson.Marshal(r)
	if err != nil {
		return executor.Execution{}, err
	}
	modules := map[string][]byte{"qilbee_job": jobSource, "qilbee_call": callSource, "qilbee_describe": describeSource, "qilbee_tool": []byte(r.Source)}
	run, err := p.sandbox.Run(ctx, sandbox.Job{
		Modules: modules, Entry: entry, Stdin: stdin, Profile: profile, ResultBytes: maxHeaderBytes + r.OutputBytes + 1,
	})
	if err != nil {
		return executor.Execution{}, err
	}
	e := executor.Execution{Usage: run.Usage, Result: contracts.Result{Logs: run.Logs, LogsTruncated: run.LogsTruncated}}
	switch limits := profile.Limits; run.End {
	case sandbox.Exited:
		e.Result.Output, e.Result.Error = readReply(run, r.OutputBytes)
	case sandbox.Stopped:
		e.Stopped = true
	case sandbox.TimedOut:
		e.Result.Error = failure(contracts.FailTimeout, "the tool was stopped at its time limit of %v", limits.Wall())
	case sandbox.OutOfMemory:
		e.Result.Error = failure(contracts.FailMemoryLimit, "the tool passed its memory limit of %s", contracts.FormatBytes(limits.MemoryBytes))
	case sandbox.Vanished:
		e.Lost = true
	}
	return e, nil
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
		return nil, failure(contracts.FailOutputLimit, "the tool ran, but its output is over the limit of %s", contracts.FormatBytes(int64(outputLimit)))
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
