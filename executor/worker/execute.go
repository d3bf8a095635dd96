package worker

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/executor/mask"
	"github.com/qilbee-tools/platform/internal/tracing"
)

// execute runs an admitted dispatch. ctx ends on a cancel, or when the worker is killed.
func (w *Worker) execute(ctx context.Context, d executor.Dispatch, op *operation) (ending journal.Ending) {
	// After a runner's panic, nothing is known of the tool. The other calls go on.
	defer func() {
		if cause := recover(); cause != nil {
			w.logPanic(ctx, cause, "operation", d.Ticket.Operation)
			ending = journal.Ending{Outcome: contracts.OutcomeLost}
		}
	}()
	if code, err := w.checkTicket(d); err != nil {
		return refusal(code, err.Error())
	}
	runner, err := w.runnerFor(d.Profile)
	if err != nil {
		return refusal(contracts.FailProfileMismatch, err.Error())
	}
	outputSchema, err := w.outputSchema(d.Artifact.OutputSchema)
	if err != nil {
		return refusal(contracts.FailArtifactMismatch, err.Error())
	}
	network, err := w.newNetwork(d)
	if err != nil {
		return refusal(contracts.FailInputMismatch, "the case's conditions are not valid: "+err.Error())
	}
	local, done, code, err := w.useFiles(d)
	if err != nil {
		return refusal(code, err.Error())
	}
	defer done()
	if installer, ok := runner.Runner.(Installer); ok {
		release, err := installer.Install(ctx, d.Artifact.Packages)
		switch {
		case err != nil && ctx.Err() != nil:
			return w.interrupted(ctx)
		case err != nil:
			return refusal(contracts.FailPackages, err.Error())
		}
		defer release()
	}
	slot := &claim{
		tenant: d.Artifact.Tenant, depth: d.Artifact.Tree.Depth, bytes: d.Profile.Limits.MemoryBytes,
		demand: w.demandOf(d.Ticket.Artifact),
	}
	if !w.takeSlot(ctx, slot) {
		return w.interrupted(ctx)
	}
	defer w.scheduler.free(slot)
	attributes := []string{"operation", d.Ticket.Operation, "tool", d.Artifact.Tool}
	ctx, span := tracing.Continue(ctx, "run", trace.SpanKindInternal, attributes...)
	defer span.End()

	secrets := network.secrets
	files := &callFiles{
		outputs: w.outputs, ticket: d.Ticket, local: local, limit: d.Profile.Limits.Files(), secrets: secrets,
	}
	// For a call that ends with no result. The next start removes whatever this cannot.
	defer func() { _ = files.keep(nil) }()
	op.events.start(secrets.Raw())
	call := w.newCall(d, op, files)
	network.attach(&call)
	call.Watch = func(waiting func() bool) { w.scheduler.watch(slot, waiting) }
	run, err := runner.Call(ctx, call)
	switch {
	case err != nil && ctx.Err() != nil:
		return w.interrupted(ctx)
	case err != nil:
		return w.unstarted(ctx, runner, d, err)
	case run.Lost || (run.Stopped && (w.alive.Err() != nil || ctx.Err() == nil)): // no cancel stopped it
		return journal.Ending{Outcome: contracts.OutcomeLost}
	}
	op.events.completeLogs(&run.Result)
	result := checkedResult(run, outputSchema, d.Profile.Limits.OutputBytes)
	network.report(&result)
	result = secrets.Result(result)
	if !run.Stopped {
		result = w.withFiles(ctx, result, files)
	}
	ending = journal.Ending{
		Outcome: contracts.OutcomeSucceeded,
		Usage:   checkedUsage(run.Usage),
		Result:  result,
		Family:  op.children.answered(),
	}
	slot.demand.note(ending.Usage, d.Profile.Limits)
	switch {
	case run.Stopped:
		ending.Outcome = contracts.OutcomeCancelled
	case ending.Result.Error != nil:
		ending.Outcome = contracts.OutcomeFailed
	}
	return ending
}

// unstarted is the ending of a call that its runner could not start. A runner that refuses a tool, as when it cannot
// compile it, still works for others.
func (w *Worker) unstarted(ctx context.Context, runner *watchedRunner, d executor.Dispatch, err error) journal.Ending {
	switch _, refused := errors.AsType[*contracts.Error](err); {
	case errors.Is(err, contracts.Overloaded):
		return refusal(contracts.FailExecutorBusy, err.Error())
	case refused:
		return refusal(contracts.FailPackages, err.Error())
	}
	runner.suspect.Store(true)
	w.log.ErrorContext(ctx, "start a sandbox", "operation", d.Ticket.Operation, "error", err)
	return refusal(contracts.FailSandbox, "the executor could not start a sandbox; its log has the cause")
}

// newCall gives a dispatch its secrets, its files and its children.
func (w *Worker) newCall(d executor.Dispatch, op *operation, files *callFiles) executor.Call {
	call := executor.Call{
		Artifact:    d.Artifact,
		Profile:     d.Profile,
		Input:       d.Input,
		Secrets:     d.Secrets,
		Graded:      d.Graded,
		SlowMS:      d.SlowMS,
		Local:       files.local,
		WriteFile:   files.write,
		Log:         op.events.log,
		Progress:    op.events.report,
		Environment: map[string]string{},
		Services:    map[netip.AddrPort]executor.Service{},
	}
	maps.Copy(call.Environment, d.Secrets)
	call.Child = func(ctx context.Context, tool string, input json.RawMessage) (contracts.ChildAnswer, error) {
		if code, err := checkChild(d.Artifact, files, contracts.ChildRequest{Tool: tool, Input: input}); err != nil {
			return op.children.refuse(code, err), nil
		}
		answer, err := op.children.call(ctx, tool, input)
		files.receive(answer.Files)
		return answer, err
	}
	if len(d.Artifact.Components) > 0 {
		call.Services[executor.Loopback(executor.ChildrenPort)] = w.childrenService(call)
	}
	return call
}

// interrupted is the ending of an operation that was stopped before it began.
func (w *Worker) interrupted(ctx context.Context) journal.Ending {
	if ctx.Err() != nil && w.alive.Err() == nil {
		return journal.Unstarted(contracts.OutcomeCancelled, nil)
	}
	return refusal(contracts.FailExecutorBusy, "the executor shut down before the call's turn came")
}

// checkTicket holds a dispatch to its ticket (E4).
func (w *Worker) checkTicket(d executor.Dispatch) (contracts.FailureCode, error) {
	tool, ticket := d.Artifact, d.Ticket
	runnable := tool.Kind == contracts.KindTool && uint(tool.Tree.Depth) <= contracts.MaxDepth
	switch {
	case !runnable || !w.artifacts.verify(tool, ticket.Artifact, time.Now()):
		return contracts.FailArtifactMismatch, errors.New("the artifact is not the tool that was reserved")
	case !hasDigest(d.Input, ticket.Input) || len(d.Input) > d.Profile.Limits.InputBytes:
		const message = "the input is not the one that was reserved, or is over the profile's limit"
		return contracts.FailInputMismatch, errors.New(message)
	case !hasDigest(d.Profile, ticket.Profile) || tool.Profile != ticket.Profile || tool.Runtime != d.Profile.Runtime,
		ticket.Isolation != "" && ticket.Isolation != tool.Runtime.Isolation:
		const message = "the profile is not the one that was reserved for this artifact"
		return contracts.FailProfileMismatch, errors.New(message)
	}
	return "", nil
}

func hasDigest(content any, want digest.Digest) bool {
	got, err := digest.Of(content)
	return err == nil && got == want
}

func refusal(code contracts.FailureCode, message string) journal.Ending {
	message, _ = mask.Cut(validText(message))
	return journal.Unstarted(contracts.OutcomeNotStarted, &contracts.Failure{Code: code, Message: message})
}
