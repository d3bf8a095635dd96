package worker

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// watchedRunner is a runner, and what is known of its health.
type watchedRunner struct {
	Runner
	// suspect is set when it fails to start something, until it has been seen to work.
	suspect atomic.Bool
	// broken is whether its last probe failed, and probing whether one is under way.
	broken, probing atomic.Bool
}

// Probe finds whether a runner can start tools. To learn that an empty source is no tool, it must start one.
func Probe(ctx context.Context, runner Runner) error {
	profile := contracts.ProfileSpec{Runtime: runner.Runtime()}.WithDefaults()
	err := runner.Check(profile)
	if err == nil {
		request := executor.DescribeRequest{Tenant: sandbox.ProbeTenant, Tool: "probe", Profile: profile}
		_, err = runner.Describe(ctx, request)
	}
	if errors.Is(err, contracts.InvalidSource) {
		return nil
	}
	return err
}

// checkRunners fails if the first runner is broken. The others are probed in the background, and
// one that is broken is only left out of the worker's Info, so that it stops no other runtime's calls.
func (w *Worker) checkRunners(ctx context.Context) error {
	if first := w.runners[0]; first.suspect.Load() {
		if err := Probe(ctx, first.Runner); err != nil {
			return cannotRunTools(err)
		}
		first.suspect.Store(false)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range w.runners[1:] {
		if other.suspect.Load() && w.draining.Err() == nil && !other.probing.Swap(true) {
			w.tasks.Go(func() { w.probeOther(other) })
		}
	}
	return nil
}

func (w *Worker) probeOther(runner *watchedRunner) {
	defer runner.probing.Store(false)
	err := Probe(w.draining, runner.Runner)
	runner.suspect.Store(err != nil)
	if wasBroken := runner.broken.Swap(err != nil); err != nil && !wasBroken && w.draining.Err() == nil {
		w.log.Error("a runtime is not offered until it works again", "runtime", runner.Runtime(), "error", err)
	}
}

func cannotRunTools(cause error) error {
	return contracts.Unavailable.Retryf("it cannot run tools: %v", cause)
}
