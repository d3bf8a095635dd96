package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/replay"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/storage"
)

// maxRuns bounds the runs of an input that its executor's machine fails.
const maxRuns = 3

var errGone = errors.New("the input is erased, lost or damaged")

// input is a live call that is being replayed. It is for one goroutine.
type input struct {
	*comparison
	ctx     context.Context //nolint:containedctx // the rules that ask for its runs are pure, and have none
	call    invocation.Invocation
	content json.RawMessage
	reruns  int
}

func (c *comparison) load(ctx context.Context, id string) (*input, error) {
	call, content, err := loadInput(ctx, c.runner.Store, c.Namespace, id)
	return &input{comparison: c, ctx: ctx, call: call, content: content}, err
}

func loadInput(
	ctx context.Context, store storage.Store, in contracts.Namespace, id string,
) (call invocation.Invocation, content json.RawMessage, _ error) {
	found, err := callstore.Calls{Store: store}.Get(ctx, in, id)
	if call = found.Value; err == nil && (!found.Exists() || call.Erased || call.Recovered) {
		return call, nil, errGone
	}
	if err == nil {
		content, err = callstore.Inputs.Load(ctx, store, in, id, call.Request.Input)
	}
	return call, content, goneIfDamaged(err)
}

func goneIfDamaged(err error) error {
	if errors.Is(err, storage.ErrCorrupt) {
		return errGone
	}
	return err
}

// first is any run of an artifact on the input: the live call itself, else one whose ID every
// replay shares. So the release, which was once a candidate, seldom has to run at all.
func (in *input) first(code digest.Digest) (replay.Run, error) {
	if in.call.Artifact == code {
		receipt, err := callstore.Calls{Store: in.runner.Store}.ReceiptOf(in.ctx, in.call)
		if receipt.PayloadErased {
			err = errGone
		}
		return runOf(receipt), goneIfDamaged(err)
	}
	run, err := in.run(code, fmt.Sprintf("%.16s-", code.Hex()))
	hidesAnswer := code == in.Baseline && run.Failure == contracts.FailTimeout // for good, if it were kept
	if errors.Is(err, errGone) || (err == nil && run.Call != "" && (run.Unknown || hidesAnswer)) {
		return in.rerun(code)
	}
	return run, err
}

// Release runs the baseline again.
func (in *input) Release() (replay.Run, error) { return in.rerun(in.Baseline) }

// Candidate runs the candidate again.
func (in *input) Candidate() (replay.Run, error) { return in.rerun(in.Plan.Candidate) }

func (in *input) rerun(code digest.Digest) (run replay.Run, err error) {
	key := digest.Bytes([]byte(in.Key + " " + string(code))).Hex()
	for range maxRuns {
		in.reruns++
		run, err = in.run(code, fmt.Sprintf("%.16s.%d-", key, in.reruns))
		if !run.Unknown || run.Call == "" {
			break
		}
	}
	return run, err
}

func (in *input) run(code digest.Digest, name string) (replay.Run, error) {
	request := invocation.Request{
		Purpose: invocation.Replay, Caller: invocation.Evaluator, Tool: in.Tool, ExpectedArtifact: code,
	}
	payload := invocation.Payload{Input: in.content, CopyOf: in.call.ID}
	receipt, err := in.runner.Call(in.ctx, in.call.CopyPrefix()+name, request, payload)
	in.bytes.Add(int64(len(in.content) + len(receipt.Output)))
	switch refusal, refused := errors.AsType[*contracts.Error](err); {
	case receipt.PayloadErased || contracts.IsAny(err, contracts.NotFound, contracts.UnknownFile):
		return replay.Run{}, errGone
	case contracts.IsAny(err, contracts.InvalidInput, contracts.LimitExceeded):
		return replay.Run{Failure: contracts.FailInvalidInput}, nil
	case code == in.Baseline && (caserun.HasNoRuntime(err) || errors.Is(err, contracts.NotGranted)):
		return replay.Run{Failure: contracts.FailureCode(refusal.Code)}, nil // as it is to its callers
	case refused && refusal.Code != contracts.OutcomeUnknown:
		return replay.Run{Unknown: true}, nil
	case err != nil:
		return replay.Run{}, err
	}
	// As for a case, a run counts only with evidence for its whole tree (R2).
	below, err := decision.Descendants(receipt, caserun.Receipts(in.ctx, in.runner.Store, in.Namespace))
	run := runOf(receipt)
	run.Unknown = decision.Grade(contracts.Case{Input: in.content, Succeeds: true}, code, receipt, below).Grade ==
		contracts.GradeUnknown
	return run, err
}

func runOf(receipt contracts.Receipt) replay.Run {
	run := replay.Run{Call: receipt.ID, Output: receipt.Output}
	if tree := receipt.TreeUsage; tree != nil {
		run.CPUMS = tree.CPUMS
	} else if receipt.Usage.CPUMS != nil {
		run.CPUMS = *receipt.Usage.CPUMS
	}
	if receipt.Error != nil {
		run.Failure = receipt.Error.Code
	}
	return run
}
