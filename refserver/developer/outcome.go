package developer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/development"
)

// modelCall is an attempt's request.
type modelCall struct {
	prompt Prompt
	editable
	// limitAdvice says how to raise the prompt's limit on output, which depends on what set it.
	limitAdvice string
}

// outcome is the report on the call.
func (c modelCall) outcome(ctx context.Context, reply Reply, err error) contracts.WorkerReport {
	var report contracts.WorkerReport
	switch source, modules, found := c.candidateIn(reply.Text); {
	case err != nil && errors.Is(context.Cause(ctx), errCancelled):
		report.Kind = contracts.ReportCancelled
	case errors.Is(err, ErrRejected) && ctx.Err() == nil:
		report = failure(contracts.AttemptRejected, "%v", err)
		report.GiveUp = true
		if _, perhapsBilled := errors.AsType[*LostError](err); !perhapsBilled {
			reply.Tokens = new(int64)
		}
	case err != nil:
		report = failure(contracts.AttemptLostReply, "the model's reply was lost: %v", err)
	case promptWasCut(c.prompt, reply):
		// The model may never have seen the objective, and the next prompt would be cut too.
		report = failure(contracts.AttemptPromptCut,
			"the model's server read only %d tokens of a prompt of more than %d: %s",
			reply.InputTokens, leastTokens(c.prompt), contextAdvice)
		report.GiveUp = true
	case reply.Ending == CutOff:
		report = c.cutOff(reply)
	case reply.Ending == Refused:
		report = failure(contracts.AttemptRefusal, "the model declined: %.500s", reply.Text)
	case !found:
		report = failure(contracts.AttemptNoCode, "the model's answer has no fenced %s block with code in it: %.500s",
			c.language.Name, withoutThinking(reply.Text))
	case len(source) > contracts.MaxSourceBytes || modules.Size() > contracts.MaxModulesBytes:
		report = failure(contracts.FailureCode(contracts.LimitExceeded), "the source is over the limit of %s",
			contracts.FormatBytes(contracts.MaxSourceBytes))
	default:
		report = contracts.WorkerReport{Kind: contracts.ReportCandidate, Source: source, Modules: modules}
	}
	// A count that the platform would refuse is unknown, and no reason to drop a paid reply.
	if used := reply.Tokens; used != nil && *used >= 0 && *used <= development.MaxTokens {
		report.Tokens = used
	}
	return report
}

const contextAdvice = "serve the model with a longer context " +
	"(OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp)"

// cutOff names the limit that the reply reached.
func (c modelCall) cutOff(reply Reply) contracts.WorkerReport {
	limit := c.prompt.MaxOutputTokens
	// A reply that ends well short of the limit has filled the model's context.
	if reply.Tokens != nil && reply.InputTokens > 0 && *reply.Tokens-reply.InputTokens < limit*9/10 {
		return failure(contracts.AttemptCutOff,
			"the model's reply was cut off by its server, at %d tokens in and out: %s",
			*reply.Tokens, contextAdvice)
	}
	return failure(contracts.AttemptCutOff,
		"the model's reply was cut off at the limit of %d tokens, thinking included: %s",
		limit, c.limitAdvice)
}

func failure(code contracts.FailureCode, format string, args ...any) contracts.WorkerReport {
	message := strings.ToValidUTF8(fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...)), "")
	return contracts.WorkerReport{Kind: contracts.ReportFailure, Code: code, Message: message}
}
