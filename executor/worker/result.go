package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/mask"
)

const (
	// noteBytes is room for a runner's own note on logs that it cut.
	noteBytes = 128
	// maxNames and maxNameBytes bound a list of hosts or of exception classes.
	maxNames     = contracts.MaxHosts
	maxNameBytes = 1 << 10
	// maxFigure is the largest that every reader of JSON keeps exact.
	maxFigure = 1<<53 - 1
)

// runnerCodes are those that a runner may give. The rest would say that the tool did not run, or are unknown.
var runnerCodes = []contracts.FailureCode{
	contracts.FailException, contracts.FailTimeout, contracts.FailMemoryLimit, contracts.FailInvalidOutput,
	contracts.FailOutputLimit, contracts.FailCrashed, contracts.FailStarved, contracts.FailKilled,
	contracts.FailInvalidInput,
}

func (w *Worker) outputSchema(document json.RawMessage) (*schema.Schema, error) {
	if known, ok := w.schemas.Get(string(document)); ok {
		return known, nil
	}
	compiled, err := schema.Compile("the output schema", document)
	if err == nil {
		w.schemas.Put(string(document), compiled, 1<<10+64*len(document))
	}
	return compiled, err
}

// checkedResult turns whatever a runner returned into a result that is within its limits, and
// can be signed and stored. Unless the call was stopped, it has a valid output or else an error.
func checkedResult(run executor.Execution, outputSchema *schema.Schema, outputLimit int) contracts.Result {
	given := run.Result
	result := contracts.Result{
		Logs:          validText(given.Logs),
		LogsTruncated: given.LogsTruncated,
		ProcessKilled: given.ProcessKilled,
	}
	if !given.LogsTruncated || len(result.Logs) > contracts.MaxLogBytes+noteBytes {
		logs, cut := mask.Cut(result.Logs)
		result.Logs, result.LogsTruncated = logs, given.LogsTruncated || cut
	}
	if hosts := given.Hosts; hosts != nil {
		result.Hosts = &contracts.Traffic{
			Reached: checkedNames(
				hosts.Reached,
			),
			Refused: checkedNames(hosts.Refused),
			Hints:   checkedNames(hosts.Hints),
		}
	}
	switch {
	case run.Stopped:
	case given.Error != nil:
		result.Error = checkedFailure(*given.Error)
	case len(given.Output) > outputLimit:
		result.Error = outputOverLimit(outputLimit)
	default:
		if err := outputSchema.Validate("its output", given.Output); err != nil {
			message := "the tool ran, but " + err.Error()
			result.Error = checkedFailure(contracts.Failure{Code: contracts.FailInvalidOutput, Message: message})
		} else {
			result.Output = given.Output
		}
	}
	return result
}

func outputOverLimit(limit int) *contracts.Failure {
	const format = "the tool ran, but its output is over the limit of %s"
	return failure(contracts.FailOutputLimit, format, contracts.FormatBytes(int64(limit)))
}

func checkedFailure(failure contracts.Failure) *contracts.Failure {
	if !slices.Contains(runnerCodes, failure.Code) {
		failure.Code, failure.Message = contracts.FailException, fmt.Sprintf("%s: %s", failure.Code, failure.Message)
	}
	failure.Message, _ = mask.Cut(validText(failure.Message))
	failure.Traceback, _ = mask.Cut(validText(failure.Traceback))
	failure.Exception = checkedNames(failure.Exception)
	return &failure
}

func checkedNames(names []string) []string {
	names = slices.Clone(names[:min(len(names), maxNames)])
	for i, name := range names {
		names[i] = validText(name[:min(len(name), maxNameBytes)])
	}
	return names
}

// withFiles adds to a result the files that its output names, or fails it if the call may not name them.
// On return those that the call wrote are durable, and the rest are gone.
func (w *Worker) withFiles(ctx context.Context, result contracts.Result, files *callFiles) contracts.Result {
	var err error
	result.Files, err = files.check("its output", result.Output, files.limit)
	if err != nil {
		code := contracts.FailInvalidOutput
		if errors.Is(err, contracts.LimitExceeded) {
			code = contracts.FailOutputLimit
		} else if errors.Is(err, contracts.InvalidInput) {
			code = contracts.FailSecretInOutput
		}
		result.Output, result.Error = nil, failure(code, "the tool ran, but %v", err)
	}
	// Whatever the tool made of this, it had no fair run.
	if err := files.keep(result.Files); err != nil {
		w.log.ErrorContext(ctx, "store a call's files", "operation", files.ticket.Operation, "error", err)
		const message = "the tool ran, but the executor's disk is full or failing, and did not take a file that it made"
		result.Output, result.Files, result.Error = nil, nil, failure(contracts.FailStorage, message)
	}
	return result
}

// checkedUsage leaves a figure that cannot be true unknown (I8).
func checkedUsage(usage contracts.Usage) contracts.Usage {
	for _, figure := range []**int64{&usage.WallMS, &usage.CPUMS, &usage.MaxRSSBytes} {
		if *figure != nil && (**figure < 0 || **figure > maxFigure) {
			*figure = nil
		}
	}
	if usage.WallMS == nil || usage.DelayMS < 0 || usage.DelayMS > *usage.WallMS {
		usage.DelayMS = 0
	}
	return usage
}
