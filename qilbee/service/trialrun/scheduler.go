package trialrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// PageSize bounds what one pass does of archival, reviews and safety.
	PageSize = 8
	// writeAllowance is the part of a lease's term that is not for callbacks.
	writeAllowance = 5 * time.Second
)

// ErrBusy means that another pass owns the scope.
var ErrBusy = errors.New("another pass owns the scope")

// scheduler makes one pass: a bounded amount of each kind of a scope's work. It is the
// only writer of the scope's jobs and standings, and its lease fences each of its commits.
type scheduler struct {
	*Scope
	lease *lease.Lease[trialstore.State]
	// until is when the lease ends, by this server's clock.
	until         time.Time
	probed        trialstore.Probe
	observerFault error
	done          contracts.LearningPass
}

// Run repeats RunOnce until ctx ends. It pauses after a pass that failed or had nothing to do.
func (s *Scope) Run(ctx context.Context, pause time.Duration) {
	for ctx.Err() == nil {
		did, err := s.RunOnce(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrBusy) && !errors.Is(err, lease.ErrPaused) {
			s.warn(ctx, "a learning pass failed, and will be made again", "error", err)
		}
		steps := did.Enrolled + did.Driven + did.Observed + did.Settled + did.Archived
		if err != nil || steps+did.ReviewsEnrolled+did.SafetyResolved == 0 {
			wait.Sleep(ctx, pause)
		}
	}
}

// RunOnce makes one pass over a registered scope, within its switches, and says what it did.
// It makes none while the tenant is suspended.
func (s *Scope) RunOnce(ctx context.Context) (did contracts.LearningPass, err error) {
	err = lease.Pause(s.gate.Paused).Do(ctx, s.Tenant, func(ctx context.Context) (err error) {
		did, err = (&scheduler{Scope: s}).run(ctx)
		return err
	})
	return did, err
}

func (s *scheduler) run(ctx context.Context) (contracts.LearningPass, error) {
	if err := s.claim(ctx); err != nil {
		return s.done, err
	}
	s.probed, s.observerFault = s.probe(ctx, s.runsTrials())
	if s.probed.Made && ctx.Err() == nil {
		s.probed.Reported = cmp.Or(s.probed.Reported, s.state().Probe.Reported, s.atStart.Reported)
		s.state().Probe = s.probed
	}
	s.blockIf(s.observerFault != nil, "learning_observer_authentication_unavailable")
	s.blockIf(s.probed.Made && s.probed.Fault != "", "automatic_learning_readiness_unavailable")
	s.blockIf(!s.Enabled, "learning_registration_disabled")
	s.blockIf(!s.Automation.Trials, "automatic_trials_disabled")

	for _, step := range []func(context.Context) error{s.resolveSignals, s.advance, s.observe, s.archive, s.enroll} {
		if ctx.Err() != nil {
			break
		}
		if err := step(ctx); err != nil {
			s.abandon(ctx)
			return s.done, err
		}
	}
	return s.finish(ctx)
}

func (s *scheduler) term() time.Duration { return 2*s.CallbackTimeout + writeAllowance }

func (s *scheduler) state() *trialstore.State { return &s.lease.Row.Value }

func (s *scheduler) claim(ctx context.Context) error {
	row, err := trialstore.States.Find(ctx, s.gate.Store, s.Namespace, "")
	if err != nil {
		return err
	}
	now, err := storage.Now(ctx, s.gate.Store)
	if err != nil || now.Before(row.Due) {
		return cmp.Or(err, ErrBusy)
	}
	row.Value.Fence++
	s.done.StartedAtMS, s.until = now.UnixMilli(), time.Now().Add(s.term())
	if s.lease, err = lease.Claim(ctx, s.gate.Store, row, s.term()); errors.Is(err, storage.ErrConflict) {
		return ErrBusy
	}
	return err
}

// commit stores what stage adds, with the state, and renews the lease. It goes on
// during a shutdown, so that what a callback has shown is not lost.
func (s *scheduler) commit(ctx context.Context, stage func(tx *storage.Tx) error) error {
	renewed := time.Now().Add(s.term())
	err := s.lease.Commit(context.WithoutCancel(ctx), stage)
	if err == nil {
		s.until = renewed
	}
	return err
}

func (s *scheduler) finish(ctx context.Context) (contracts.LearningPass, error) {
	ctx = context.WithoutCancel(ctx)
	now, err := storage.Now(ctx, s.gate.Store)
	slices.Sort(s.done.Blocked)
	s.done.FinishedAtMS, s.done.Blocked = now.UnixMilli(), slices.Compact(s.done.Blocked)
	s.state().LastPass = &s.done
	if errRelease := s.lease.Postpone(ctx, 0); err == nil {
		err = errRelease
	}
	return s.done, err
}

// abandon lets the next pass start at once, if this one still has the lease.
// It reads the state again, to drop what a failed commit changed in memory.
func (s *scheduler) abandon(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	if row, err := s.store.State(ctx); err == nil && row.Value.Fence == s.state().Fence {
		_, _ = lease.Claim(ctx, s.gate.Store, row, 0)
	}
}

func (s *scheduler) blockIf(blocked bool, code string) {
	if blocked {
		s.done.Blocked = append(s.done.Blocked, code)
	}
}

// block notes why some work could not be done. The cause is logged when the code is new.
func (s *scheduler) block(ctx context.Context, code string, cause error) {
	if last := s.state().LastPass; ctx.Err() == nil && (last == nil || !slices.Contains(last.Blocked, code)) {
		s.warn(ctx, "learning is blocked", "code", code, "cause", fmt.Sprintf("%.500v", cause))
	}
	s.blockIf(true, code)
}

// ref gives out a reference, such as X-12, in the form that the protocol uses.
func (s *scheduler) ref(kind string) string {
	s.state().Refs++
	return fmt.Sprintf("%s-%d", kind, s.state().Refs)
}

// hotJobs loads the jobs that are not archived, starting after a slot and wrapping round.
func (s *scheduler) hotJobs(ctx context.Context, after int) ([]trialstore.JobRow, error) {
	split, _ := slices.BinarySearch(s.state().Hot, after+1)
	return s.store.JobsAt(ctx, slices.Concat(s.state().Hot[split:], s.state().Hot[:split]))
}

// activeJob finds the one job that has not ended. If there is none, the row does not Exist.
func (s *scheduler) activeJob(ctx context.Context) (trialstore.JobRow, error) {
	hot := s.state().Hot
	if len(hot) == 0 {
		return trialstore.JobRow{}, nil
	}
	newest, err := s.store.JobAt(ctx, hot[len(hot)-1])
	if err != nil || newest.Value.Stage.Terminal() {
		return trialstore.JobRow{}, err
	}
	return newest, nil
}
