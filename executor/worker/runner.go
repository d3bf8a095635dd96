package worker

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Runner runs the tools of one runtime. A worker adds the rest of what an executor owes: the
// journal, the signatures, the slots, the proxy, the children, the files, the masking of secrets, and
// the checks of a result against its schema and its limits. Sandboxed is the usual one.
type Runner interface {
	Runtime() contracts.Runtime
	// Check refuses a profile that the runner would not honour.
	Check(profile contracts.ProfileSpec) error
	// Describe is as in executor.Executor.
	Describe(ctx context.Context, request executor.DescribeRequest) (executor.Description, error)
	// Call runs an artifact within the profile's limits, and leaves nothing of it
	// running. An error must mean that none of its code ran.
	Call(ctx context.Context, call executor.Call) (executor.Execution, error)
}

// Installer is a Runner whose tools have packages. Getting them waits on an
// index, so a worker has that done before it takes a slot.
type Installer interface {
	// Lock chooses the packages of a source.
	Lock(ctx context.Context, request executor.DescribeRequest) (contracts.Packages, error)
	// Install makes them ready, and keeps them so until release.
	Install(ctx context.Context, packages contracts.Packages) (release func(), err error)
}

// Advisor is an Installer that can explain its choice of packages. That too waits on an index.
type Advisor interface {
	// Advise returns the Notes of a description.
	Advise(ctx context.Context, packages contracts.Packages) []string
}

// runnerFor returns the runner that will honour a profile, or says why none will (E4).
func (w *Worker) runnerFor(profile contracts.ProfileSpec) (*watchedRunner, error) {
	if err := profile.Check(); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(w.runners, func(r *watchedRunner) bool { return r.Runtime() == profile.Runtime })
	if at < 0 || !w.info().Supports(profile) {
		return nil, errors.New("the executor's runtime, limits or permissions do not match the profile")
	}
	if err := w.runners[at].Check(profile); err != nil {
		w.runners[at].suspect.Store(true) // its runtime may have changed under it
		return nil, err
	}
	return w.runners[at], nil
}

func (w *Worker) logPanic(ctx context.Context, cause any, key, value string) {
	w.log.ErrorContext(ctx, "the runner panicked", key, value, "cause", cause, "stack", string(debug.Stack()))
}

// Describe implements executor.Executor.
func (w *Worker) Describe(ctx context.Context, request executor.DescribeRequest) (_ executor.Description, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			w.logPanic(ctx, cause, "tool", request.Tool)
			err = contracts.Unavailable.Retryf("the executor could not load the source; its log has the cause")
		}
	}()
	runner, err := w.runnerFor(request.Profile)
	if err != nil {
		return executor.Description{}, contracts.ReferenceMismatch.Errorf("%v", err)
	}
	local, done, err := w.useData(request)
	if err != nil {
		return executor.Description{}, err
	}
	defer done()
	request.Local = local
	// An empty source only probes the runner, which must then need no registry.
	if installer, ok := runner.Runner.(Installer); ok && request.Source != "" {
		locked, err := installer.Lock(ctx, request)
		if err != nil {
			return executor.Description{}, err
		}
		release, err := installer.Install(ctx, locked)
		if err != nil {
			return executor.Description{}, err
		}
		defer release()
		request.Locked = &locked
	}
	var notes []string
	if advisor, ok := runner.Runner.(Advisor); ok && request.Locked != nil && !request.ListTools {
		notes = advisor.Advise(ctx, *request.Locked)
	}
	slot := &claim{tenant: request.Tenant, bytes: request.Profile.Limits.MemoryBytes}
	if !w.takeSlot(ctx, slot) {
		return executor.Description{}, contracts.Unavailable.Retryf("the executor is shutting down")
	}
	defer w.scheduler.free(slot)
	described, err := runner.Describe(ctx, request)
	if _, refusal := errors.AsType[*contracts.Error](err); err != nil && !refusal && ctx.Err() == nil {
		runner.suspect.Store(true)
		return described, cannotRunTools(err)
	}
	described.Notes = append(described.Notes, notes...)
	return described, err
}
