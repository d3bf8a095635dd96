package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	// maxHeaderBytes fits the longest failure that a harness writes, fully escaped.
	maxHeaderBytes = 192 << 10
	// minDelay is the least that is reported, unless the call was slow. Any call may wait a little for a processor.
	minDelay = 250 * time.Millisecond
)

// harnessOutput is what a harness wrote, but for what its call took as it came.
type harnessOutput struct {
	logs  logs
	reply []byte
	// refused is why a file was not taken.
	refused error
}

func (o *harnessOutput) readLogs(stream io.Reader, call executor.Call) {
	log := call.Log
	if log == nil {
		log = func(piece []byte) { o.logs.add(piece) }
	}
	splitLogs(stream, log, call.Progress)
}

func (o *harnessOutput) readResult(stream io.Reader, call executor.Call, outputLimit int) {
	stream, o.refused = readFrames(stream, call.WriteFile)
	o.reply, _ = io.ReadAll(io.LimitReader(stream, int64(maxHeaderBytes+outputLimit+1)))
}

// executionOf says what a job's end means for its tool.
func executionOf(run sandbox.Run, wrote *harnessOutput, limits contracts.Limits, outputLimit int) executor.Execution {
	var result contracts.Result
	result.Logs, result.LogsTruncated = wrote.logs.final()
	switch run.End {
	case sandbox.Exited:
		result.Output, result.Error = readReply(run, wrote.reply, outputLimit)
	case sandbox.TimedOut:
		result.Error = failure(contracts.FailTimeout, "the tool was stopped at its time limit of %v", limits.Wall())
	case sandbox.Starved:
		result.Error = failure(contracts.FailStarved, "the tool did not end within its time limit of %v", limits.Wall())
	case sandbox.OutOfMemory:
		limit := contracts.FormatBytes(limits.MemoryBytes)
		result.Error = failure(contracts.FailMemoryLimit, "the tool passed its memory limit of %s", limit)
	case sandbox.Stopped, sandbox.Vanished:
	}
	if errors.Is(wrote.refused, contracts.LimitExceeded) {
		result.Output, result.Error = nil, failure(contracts.FailOutputLimit, "the tool ran, but %v", wrote.refused)
	}
	stopped, lost := run.End == sandbox.Stopped, run.End == sandbox.Vanished
	return executor.Execution{Stopped: stopped, Lost: lost, Result: result, Usage: run.Usage}
}

// readReply parses what the harness wrote, which the tool could have written instead.
func readReply(run sandbox.Run, reply []byte, outputLimit int) (json.RawMessage, *contracts.Failure) {
	var header struct {
		Failure *contracts.Failure `json:"failure"`
	}
	line, output, complete := bytes.Cut(reply, []byte("\n"))
	switch {
	case run.Status < 0:
		return nil, failure(contracts.FailCrashed, "the tool was ended by a signal: %v", syscall.Signal(-run.Status))
	case run.Status != 0 || !complete || len(line) >= maxHeaderBytes || strictjson.Unmarshal(line, &header) != nil:
		return nil, failure(contracts.FailCrashed, "the tool exited with status %d and no result", run.Status)
	case len(output) > outputLimit:
		return nil, outputOverLimit(outputLimit)
	case header.Failure == nil:
		return output, nil
	}
	// A tool must not be able to claim a code that says it did not run.
	switch header.Failure.Code {
	case contracts.FailOutputLimit:
		if header.Failure.Message == "" { // a harness words only the limit on files
			return nil, outputOverLimit(outputLimit)
		}
	case contracts.FailMemoryLimit, contracts.FailInvalidOutput, contracts.FailInvalidInput:
	default:
		header.Failure.Code = contracts.FailException
	}
	return nil, header.Failure
}

func failure(code contracts.FailureCode, format string, args ...any) *contracts.Failure {
	return &contracts.Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// noteInterference adds to an execution what was done to it from outside its sandbox.
func noteInterference(e *executor.Execution, run sandbox.Run, graded bool, slowMS int64) {
	slow := slowMS > 0 && *run.Usage.WallMS > slowMS
	if graded && (slow || run.Delay >= minDelay) {
		e.Usage.DelayMS = run.Delay.Milliseconds()
	}
	fault := e.Result.Error
	switch {
	case fault == nil:
		e.Result.ProcessKilled = run.Killed && graded
	case run.Killed && run.End != sandbox.OutOfMemory:
		fault.Code = contracts.FailKilled
		fault.Message = "a process of the tool was killed from outside its sandbox, " +
			"as by a machine that is out of memory: " + fault.Message
	case run.Status == -int(syscall.SIGKILL) && !graded:
		fault.Message += ", either by itself or from outside its sandbox, as by a machine that is out of memory"
	case run.End == sandbox.Starved || (run.End == sandbox.TimedOut && run.Delay >= minDelay && !graded):
		fault.Message += fmt.Sprintf("; other work, or a pause of the executor, kept it from running for %v",
			run.Delay.Round(10*time.Millisecond))
	}
}
