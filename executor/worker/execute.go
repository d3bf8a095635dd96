package worker

import (
	"context"
	"errors"
	"runtime/debug"

	"go.opentelemetry.io/otel/trace"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal"
	"github.com/qilbee-tools/platform/executor/mask"
	"github.com/qilbee-tools/platform/internal/tracing"
)

// execute runs an admitted dispatch. ctx ends on a cancel, or when the worker is killed.
func (w *Worker) execute(ctx context.Context, d executor.Dispatch, children *family) (ending journal.Ending) {
	// After a runner's panic, nothing is known of the tool. The other calls go on.
	defer func() {
		if cause := recover(); cause != nil {
			w.log.ErrorContext(
				ctx,
				"the runner panicked",
				"operation",
				d.Ticket.Operation,
				"cause",
				cause,
				"stack",
				string(debug.Stack()),
			)
			ending = journal.Ending{Outcome: contracts.OutcomeLost}
		}
	}()
	if code, err := w.check(d); err != nil {
		return refusal(code, err.Error())
	}
	outputSchema, err := w.outputSchema(d.Artifact.OutputSchema)
	if err != nil {
		return refusal(contracts.FailArtifactMismatch, err.Error())
	}
	if installer, ok := w.runner.(Installer); ok {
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
		demand: w.demands.of(d.Ticket.Artifact),
	}
	if !w.takeSlot(ctx, slot) {
		return w.interrupted(ctx)
	}
	defer w.scheduler.free(slot)
	ctx, span := tracing.Continue(
		ctx,
		"run",
		trace.SpanKindInternal,
		"operation",
		d.Ticket.Operation,
		"tool",
		d.Artifact.Tool,
	)
	defer span.End()

	secrets := mask.New(d.Secrets)
	run, err := w.runner.Call(ctx, executor.Call{
		Artifact: d.Artifact,
		Profile:  d.Profile,
		Input:    d.Input,
		Secrets:  d.Secrets,
		Graded:   d.Graded,
		SlowMS:   d.SlowMS,
		Child:    children.caller(d, secrets),
		Watch:    func(waiting func() bool) { w.scheduler.watch(slot, waiting) },
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return w.interrupted(ctx)
	case err != nil:
		w.suspect.Store(true)
		w.log.ErrorContext(ctx, "start a sandbox", "operation", d.Ticket.Operation, "error", err)
		return refusal(contracts.FailSandbox, "the executor could not start a sandbox; its log has the cause")
	case run.Lost || (run.Stopped && (w.alive.Err() != nil || ctx.Err() == nil)): // no cancel stopped it
		return journal.Ending{Outcome: contracts.OutcomeLost}
	}
	result := secrets.Result(checkedResult(run, outputSchema, d.Profile.Limits.OutputBytes))
	ending = journal.Ending{
		Outcome: contracts.OutcomeSucceeded,
		Usage:   checkedUsage(run.Usage),
		Result:  result,
		Family:  children.answered(),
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

// interrupted is the ending of an operation that was stopped before it began.
func (w *Worker) interrupted(ctx context.Context) journal.Ending {
	if ctx.Err() != nil && w.alive.Err() == nil {
		return journal.Unstarted(contracts.OutcomeCancelled, nil)
	}
	return refusal(contracts.FailExecutorBusy, "the executor shut down before the call's turn came")
}

// check holds a dispatch to its ticket, and its profile to this machine (E4).
func (w *Worker) check(d executor.Dispatch) (contracts.FailureCode, error) {
	switch {
	case !hasDigest(d.Artifact, d.Ticket.Artifact) || d.Artifact.Kind != contracts.KindTool || uint(d.Artifact.Tree.Depth) > contracts.MaxDepth:
		return contracts.FailArtifactMismatch, errors.New("the artifact is not the tool that was reserved")
	case !hasDigest(d.Input, d.Ticket.Input) || len(d.Input) > d.Profile.Limits.InputBytes:
		return contracts.FailInputMismatch, errors.New(
			"the input is not the one that was reserved, or is over the profile's limit",
		)
	case !hasDigest(d.Profile, d.Ticket.Profile) || d.Artifact.Profile != d.Ticket.Profile || d.Artifact.Runtime != d.Profile.Runtime:
		return contracts.FailProfileMismatch, errors.New(
			"the profile is not the one that was reserved for this artifact",
		)
	}
	return contracts.FailProfileMismatch, w.checkProfile(d.Profile)
}

func (w *Worker) checkProfile(profile contracts.ProfileSpec) error {
	if err := profile.Check(); err != nil {
		return err
	}
	if !w.info().Supports(profile) {
		return errors.New("the executor's runtime, limits or permissions do not match the profile")
	}
	err := w.runner.Check(profile)
	if err != nil {
		w.suspect.Store(true) // its runtime may have changed under it
	}
	return err
}

func hasDigest(content any, want digest.Digest) bool {
	got, err := digest.Of(content)
	return err == nil && got == want
}

func refusal(code contracts.FailureCode, message string) journal.Ending {
	message, _ = mask.Cut(validText(message))
	return journal.Unstarted(contracts.OutcomeNotStarted, &contracts.Failure{Code: code, Message: message})
}
