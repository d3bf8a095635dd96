package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// maxPrefixBytes leaves room in an ID for an input's number and its attempt.
	maxPrefixBytes = 100
	// restarts is how many new IDs one run gives an input that does not start.
	restarts, restartPause = 2, 500 * time.Millisecond
)

// conflictAdvice replaces the server's, which is to choose a new ID.
const conflictAdvice = "an input's ID comes from its position. Put the earlier lines back as they were, and add " +
	"new or changed ones at the end; a new --id would run every input again"

// stateRefused is that of an input whose request was refused, and so has no receipt.
const stateRefused contracts.State = "refused"

// batchLine is what is printed for an input.
type batchLine struct {
	Number        int                `json:"number"`
	ID            string             `json:"id"`
	State         contracts.State    `json:"state"`
	Output        json.RawMessage    `json:"output,omitzero"`
	Error         *contracts.Failure `json:"error,omitzero"`
	PayloadErased bool               `json:"payload_erased,omitzero"`
	// Saved has the paths of the result's files, and SaveError says why it lacks the rest.
	Saved     []string `json:"saved,omitzero"`
	SaveError string   `json:"save_error,omitzero"`
}

// batchResult is a batchLine that has been encoded, with what the summary needs.
type batchResult struct {
	number            int
	line              []byte
	state             contracts.State
	hasFiles, unsaved bool
}

func (r batchResult) sizeInMemory() int64 { return entryBytes + int64(len(r.line)) }

// batchID is the ID of an input's attempt. There is a second only if the first is not_started, and so on.
// Every run follows that same chain, so at most one of them ever runs.
func batchID(prefix string, number, attempt int) string {
	id := prefix + "-" + strconv.Itoa(number)
	if attempt > 1 {
		id += ".try" + strconv.Itoa(attempt)
	}
	return id
}

// inlineLimit is 0 if the inputs share files, which are then uploaded once.
func (b *batch) inlineLimit() int {
	if len(b.call.arguments) > 0 {
		return 0
	}
	return inlineBytes
}

// callOne takes an input as far as it can go, and stops the batch if no other would get further.
func (b *batch) callOne(ctx context.Context, number int, input []byte) batchResult {
	id, receipt, err := b.callUntilStarted(ctx, number, input)
	line := batchLine{Number: number, ID: id}
	switch {
	case err != nil:
		refusal := failureOf(err)
		line.State, line.Error = stateRefused, &contracts.Failure{Message: refusal.Message}
		line.Error.Code = contracts.FailureCode(refusal.Code)
		if refusal.Code == contracts.IdempotencyConflict {
			fact, _, _ := strings.Cut(refusal.Message, "; choose a new ID")
			line.Error.Message = fact + "; " + conflictAdvice
		}
		if failureOf(qualifyForOwnID(id, err)).status() == exitUnknown {
			line.State = contracts.StateUnknown
		}
		if b.concernsAll(err, input) {
			b.stop(adviseOnFiles(err, input))
		}
	case receipt.State == contracts.StateSucceeded && !receipt.PayloadErased:
		line.State, line.Output = receipt.State, receipt.Output
		line.Saved, line.SaveError = b.saveFilesOf(ctx, number, receipt)
	default:
		line.State, line.Error, line.PayloadErased = receipt.State, receipt.Error, receipt.PayloadErased
		if receipt.State == contracts.StateFailed {
			b.firstFailure.Do(func() { b.hint = hintAtLocalPath(input) })
		}
		if nothingCanStart(receipt) {
			b.stop(fmt.Errorf("calls do not start: %s: %s", receipt.Error.Code, oneLine(receipt.Error.Message)))
		}
	}
	encoded, err := strictjson.Marshal(line)
	if err != nil { // only a path can be at fault
		line.Saved, line.SaveError = nil, "a path is not UTF-8"
		encoded, _ = strictjson.Marshal(line)
	}
	return batchResult{number, append(encoded, '\n'), line.State, len(receipt.Files) > 0, line.SaveError != ""}
}

func (b *batch) callUntilStarted(ctx context.Context, number int, input []byte) (string, contracts.Receipt, error) {
	backOff := func(retryAfter time.Duration) bool { return b.window.backOff(b.starting, number, retryAfter) }
	patient := b.client.WithBackOff(backOff)
	for attempt, left := 1, restarts; ; attempt++ {
		id := batchID(b.call.id, number, attempt)
		receipt, err := b.callWithFiles(ctx, input, b.inlineLimit(), func(input []byte) (contracts.Receipt, error) {
			return b.call.send(ctx, patient, id, input, true)
		})
		if err != nil || receipt.State != contracts.StateNotStarted {
			return id, receipt, err
		}
		// An attempt that an earlier run made is not counted, or else no later run would get past it.
		if _, err := b.client.Status(ctx, batchID(b.call.id, number, attempt+1), 0); err == nil {
			continue
		}
		var again bool
		if receipt.Error != nil && receipt.Error.Code == contracts.FailExecutorBusy {
			again = backOff(0)
		} else if left > 0 {
			left--
			again = wait.Sleep(b.starting, restartPause)
		}
		if !again {
			return id, receipt, nil
		}
	}
}

func (b *batch) saveFilesOf(ctx context.Context, number int, receipt contracts.Receipt) (saved []string, fault string) {
	if b.call.out.root == nil {
		return nil, ""
	}
	for _, file := range receipt.Files {
		path, err := b.download(ctx, b.call.out, strconv.Itoa(number), file)
		if err != nil {
			return saved, err.Error()
		}
		saved = append(saved, path)
	}
	return saved, ""
}

// concernsAll reports whether every input would get an error that one got.
func (b *batch) concernsAll(err error, input []byte) bool {
	upload, isUpload := errors.AsType[uploadError](err)
	blamed := blamedFileArgument(err, input)
	isUploaded := func(file contracts.File) bool { return file.Content() == upload.file }
	isBlamed := func(shared fileArgument) bool {
		return shared.name == blamed || (isUpload && slices.ContainsFunc(shared.files, isUploaded))
	}
	isOwn := func(file contracts.File) bool {
		return !slices.ContainsFunc(b.call.arguments, func(shared fileArgument) bool {
			return slices.Contains(shared.files, file)
		})
	}
	if slices.ContainsFunc(b.call.arguments, isBlamed) {
		return true
	}
	if isOverFileLimit(err) {
		return !slices.ContainsFunc(contracts.FindFiles(input), isOwn)
	}
	return !slices.Contains([]contracts.Code{
		contracts.InvalidInput, contracts.InvalidRequest, contracts.LimitExceeded,
		contracts.IdempotencyConflict, contracts.UnknownFile,
	}, failureOf(err).Code)
}

// nothingCanStart reports whether a call did not start for a reason that its input has no part in.
func nothingCanStart(receipt contracts.Receipt) bool {
	return receipt.State == contracts.StateNotStarted && receipt.Error != nil &&
		slices.Contains([]contracts.FailureCode{
			contracts.FailSandbox,
			contracts.FailPackages,
			contracts.FailArtifactMismatch,
			contracts.FailProfileMismatch,
		}, receipt.Error.Code)
}
