package trials_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/storage"
)

const leaseTerm = 65 * time.Second

// stallAt holds the first callback of a route until release is called, or its context ends.
func stallAt(r *rig, route string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	r.host.before = func(ctx context.Context, called string) error {
		if called != route || taken.Swap(true) {
			return nil
		}
		close(arrived)
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return arrived, func() { close(released) }
}

func TestAnExpiredLeaseIsTakenOverWithoutASecondSend(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		r.pass()
		stalled, result := r.boot(), make(chan error)
		reached, release := stallAt(r, "decide")
		go func() {
			_, err := stalled.RunOnce(r.Context(), here)
			result <- err
		}()
		<-reached
		if _, err := r.RunOnce(r.Context(), here); !errors.Is(err, trials.ErrBusy) || !r.status().Running {
			r.Error("during another's pass: ", err)
		}
		r.wait(leaseTerm)
		r.work()
		release()
		if err := <-result; !errors.Is(err, storage.ErrConflict) {
			r.Error("the old owner: ", err)
		}
		if first := r.host.journals[r.host.resets[0]]; len(first.Events) > 0 ||
			!slices.Contains(r.host.cancels, first.DispatchID) {
			r.Errorf("the old owner went on: %+v", first)
		}
		r.conclude()
		r.wantEachSentOnce(2 * pairs)
		r.wantVerdict("first", contracts.Improved)
	})
}

func TestShutdownCancelsTheAttemptAndStoresThat(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		reached, _ := stallAt(r, "act")
		ctx, stop := context.WithCancel(r.Context())
		var running sync.WaitGroup
		running.Go(func() { r.Runtime.Run(ctx) })
		<-reached
		stop()
		running.Wait()
		if job := r.report(
			"first",
		); job.Open.State != contracts.DispatchReconcile || !slices.Equal(r.host.cancels, r.host.resets) ||
			r.status().Running {
			r.Fatalf("%+v, with cancels %v", job.Open, r.host.cancels)
		}
		r.Runtime = r.boot()
		r.conclude()
		r.wantEachSentOnce(2 * pairs)
		if job := r.wantVerdict("first", contracts.Improved); job.Receipts[0].ToolCalls != 0 {
			r.Errorf("%+v", job.Receipts[0])
		}
	})
}

func TestShutdownLetsAStoredAttemptReachItsHost(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		ctx, stop := context.WithCancel(r.Context())
		r.host.before = func(ctx context.Context, route string) error {
			if route == "reset" {
				stop()
			}
			return ctx.Err()
		}
		r.Runtime.Run(ctx)
		r.conclude()
		r.wantVerdict("first", contracts.Improved)
	})
}

func TestTwoServersShareOneScope(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		rivals := []*trials.Runtime{r.boot(), r.boot()}
		var inside atomic.Int32
		r.host.before = func(context.Context, string) error {
			if inside.Add(1) > 1 {
				r.Error("two passes at once")
			}
			r.status() // long enough for a rival to show itself
			inside.Add(-1)
			return nil
		}
		ctx, stop := context.WithCancel(r.Context())
		var running sync.WaitGroup
		for _, rival := range rivals {
			running.Go(func() { rival.Run(ctx) })
		}
		until := func(holds func(contracts.LearningReport) bool) {
			for ticks := time.Tick(5 * time.Millisecond); ; <-ticks {
				if job, err := r.Report(r.Context(), admin, here.Scope, "first"); err == nil && holds(job) {
					return
				}
			}
		}
		until(func(job contracts.LearningReport) bool { return job.Stage == contracts.StageReady })
		stop()
		running.Wait()

		// The clock jumps only while no lease is held, since that would end it.
		r.wait(time.Hour)
		ctx, stop = context.WithCancel(r.Context())
		for _, rival := range rivals {
			running.Go(func() { rival.Run(ctx) })
		}
		until(func(job contracts.LearningReport) bool { return job.Snapshot != "" })
		stop()
		running.Wait()

		r.wantEachSentOnce(2 * pairs)
		r.wantVerdict("first", contracts.Improved)
		log := must(
			access.Directory{
				Gate: r.gate,
			}.AuditLog(
				r.Context(),
				admin,
				contracts.AuditFilter{},
				contracts.PageRequest{},
			),
		).Items
		if settled := slices.DeleteFunc(
			log, func(e contracts.AuditEntry) bool { return e.Action != "learning.settle" },
		); len(settled) != 1 {
			r.Errorf("%+v", settled)
		}
	})
}

func TestARevokedObserverStopsTrialsAndIsNotRevived(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.offer("second", r.push("other", "Prepare."))
		r.pass()
		must(access.Directory{Gate: r.gate}.RevokeKey(r.Context(), admin, "learning-observer-default"))
		r.Runtime = r.boot()
		r.wantBlocked(r.work(), "learning_observer_authentication_unavailable")
		r.wantEachSentOnce(2 * pairs)
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonPreconditionsUnavailable)
	})
}

type unverified struct {
	trials.Unverified
	hostWithoutPreflight
}

type hostWithoutPreflight struct{ *host }

func TestNothingRunsUnlessItIsSwitchedOn(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		for reason, change := range map[string]func(*trials.Bindings){
			"learning_bindings_not_installed": func(b *trials.Bindings) { b.Executor = unverified{hostWithoutPreflight: hostWithoutPreflight{r.host}} },
			"learning_registration_disabled":  func(b *trials.Bindings) { b.Enabled = false },
			"automatic_trials_disabled":       func(b *trials.Bindings) { b.Automation.Trials = false },
		} {
			b := r.bindings
			change(&b)
			r.Runtime = must(r.start(b))
			r.work()
			if status := r.status(); !slices.Equal(status.BlockedReasons, []string{reason}) ||
				status.Capacity.RetainedIdentities != 0 {
				r.Errorf("want %s: %+v", reason, status)
			}
		}

		r.Runtime = must(trials.New(r.Context(), r.gate, trials.Config{Scopes: []trials.Bindings{r.bindings}}))
		r.Runtime.Run(r.Context())
		reader := admin
		reader.Capabilities = []contracts.Capability{contracts.CanRead}
		if status := must(
			r.Status(r.Context(), reader, here.Scope),
		); !slices.Equal(status.BlockedReasons, []string{"automatic_host_work_disabled"}) || status.Capacity != nil ||
			status.LastPass != nil {
			r.Errorf("%+v", status)
		}
		if _, err := r.Jobs(r.Context(), reader, here.Scope, false, contracts.PageRequest{}); !errors.Is(
			err, contracts.Forbidden,
		) {
			r.Error("a reader's inventory: ", err)
		}
	})
}

func TestBindingsMustBeTheApprovedAndRegisteredOnes(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		for cause, change := range map[string]func(*trials.Bindings){
			"cannot be changed":   func(b *trials.Bindings) { b.Registration.Alpha = 0.9; calibrate(b) },
			"cannot be copied":    func(b *trials.Bindings) { b.Scope = "copy" },
			"no tenant":           func(b *trials.Bindings) { b.Tenant = "typo" },
			"is of other terms":   func(b *trials.Bindings) { b.Registration.Alpha = 0.9 },
			"another environment": func(b *trials.Bindings) { b.Identity.EnvironmentDigest = named("other") },
			"that is approved":    func(b *trials.Bindings) { b.Calibration.Approved = false },
			"not that of this":    func(b *trials.Bindings) { b.Calibration.Report = []byte(`{"edited":true}`) },
			"must differ":         func(b *trials.Bindings) { b.Calibration.ValidationManifest = b.Calibration.TrainingManifest },
			"reviewed_by":         func(b *trials.Bindings) { b.Calibration.ReviewedBy = b.Identity.PrincipalID },
			"domain of its own":   func(b *trials.Bindings) { b.Registration.Observer.ControlDomain = b.Identity.ControlDomain },
		} {
			b := r.bindings
			b.Calibration = new(*b.Calibration)
			change(&b)
			if _, err := r.start(b); err == nil || !strings.Contains(err.Error(), cause) {
				r.Errorf("want %q: %v", cause, err)
			}
		}
	})
}
