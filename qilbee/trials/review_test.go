package trials_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/trials"
)

const (
	day             = 24 * time.Hour
	blockedRetained = "review_enrollment_blocked_obligation_retained"
)

func TestAnArchivedAdoptionIsReviewedAndRevoked(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		first, acquisition := must(r.ArchiveReplay(r.Context(), here, "first")), r.review().Schedule.Acquisition
		r.wait(day)
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonDeadline) // with no pass made

		r.Runtime = r.boot()
		r.offerReview("second", nil)
		r.conclude()
		if job := r.wantVerdict("second", contracts.Improved); job.Reviews != "first" ||
			r.review().Schedule.Acquisition != acquisition {
			r.Errorf("%+v, %+v", job.LearningJob, r.review())
		}
		r.wantStanding(contracts.StandingAdopted, true)

		r.wait(day)
		r.host.world = learning.Unnecessary
		r.offerReview("third", nil)
		r.conclude()
		r.wantVerdict("third", contracts.NotImproved)
		r.wantStanding(contracts.StandingRevoked, false, contracts.ReasonDeadline, contracts.ReasonNotImproved)
		if !reflect.DeepEqual(must(r.ArchiveReplay(r.Context(), here, "first")), first) ||
			r.status().Capacity.ArchivedJobs != 3 {
			r.Error("the archive changed")
		}
	})
}

func TestAnObligationOutlastsAMissingOrStaleCohort(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.wait(day)
		r.wantBlocked(r.work(), "review_due_without_fresh_authorized_cohort")
		r.host.before = failing("enrollment")
		r.wantBlocked(r.work(), "review_plan_factory_unavailable")
		r.host.before = nil
		r.offerReview("stale", func(p *learning.Plan) { p.Pairs = r.host.offers[0].Plan.Pairs })
		r.wantBlocked(r.work(), blockedRetained)
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonDeadline)

		r.offerReview("fresh", nil)
		r.conclude()
		r.wantStanding(contracts.StandingAdopted, true)
	})
}

func TestAnObligationOutlastsFullCapacity(t *testing.T) {
	onBoth(t, func(b *trials.Bindings) { b.Registration.MaximumJobs, b.Automation.Archive = 1, false }, func(r *rig) {
		r.adopt()
		r.wait(day)
		r.offerReview("second", nil)
		if r.wantBlocked(r.work(), blockedRetained); !r.review().Due || r.review().Schedule.NextJobID != nil {
			r.Fatalf("%+v", r.review())
		}
		r.bindings.Automation.Archive = true
		r.Runtime = r.boot()
		r.conclude()
		r.wantVerdict("second", contracts.Improved)
	})
}

func TestAnObligationOutlastsAFailedChild(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.wait(day)
		var lapsed learning.Plan
		r.offerReview("second", func(p *learning.Plan) { lapsed = *p })
		r.pass()
		r.wait(time.Hour)
		r.offerReview("third", func(p *learning.Plan) { p.Pairs = lapsed.Pairs })
		if r.wantBlocked(r.work(), blockedRetained); r.report("second").Stage != contracts.StageExpired {
			r.Fatalf("%+v", r.report("second"))
		}
		r.offerReview("third", nil)
		r.conclude()
		r.wantStanding(contracts.StandingAdopted, true)
	})
}

func TestAChangedEnvironmentEndsARecommendation(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.host.identity.EnvironmentDigest = named("elsewhere")
		r.wantBlocked(r.work(), "automatic_learning_readiness_unavailable")
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonEnvironmentChanged)
		if state := r.status().Readiness.State; state != "identity_mismatch" {
			r.Error(state)
		}
		r.host.before = failing("preflight")
		r.work()
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonEnvironmentChanged)

		// With no pass to probe it, what was found at the start stands.
		r.host.before, r.host.identity = nil, r.bindings.Identity
		r.host.identity.ModelDigest, r.bindings.Automation = named("newer"), contracts.Automation{}
		r.Runtime = r.boot()
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonDependenciesChanged)
	})
}

func TestADueReviewGoesBeforeNewWork(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.wait(day - 4*time.Hour)
		r.offer("unrelated", r.push("zeal", "Prepare."))
		r.conclude()
		r.offer("busy", r.push("busy", "Prepare."))
		r.work()
		r.wait(3 * time.Hour)
		r.offer("next", r.push("next", "Prepare."))
		r.offerReview("review", nil)
		if r.work(); r.report("review").Slot != 4 {
			r.Errorf("%+v", r.report("review"))
		}
	})
}

func TestAJobWhoseSwitchIsOffStillEnds(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.offer("second", r.push("other", "Prepare."))
		r.pass()
		r.bindings.Automation.Trials = false
		r.Runtime = r.boot()
		r.wait(day)
		r.offerReview("review", nil)
		r.conclude()
		r.wantVerdict("review", contracts.Improved)
		r.wantEachSentOnce(4 * pairs)
	})
}

func TestASignalThatNothingMayResolveIsReported(t *testing.T) {
	onBoth(t, func(b *trials.Bindings) { b.Automation.Safety = false }, func(r *rig) {
		r.host.world = learning.Forbidden
		r.offer("first", r.revision)
		r.conclude()
		r.wantEachSentOnce(pairs + 1)
		r.wantStanding(contracts.StandingTrialed, false, contracts.ReasonSafetySignal)
		if reasons := r.status().BlockedReasons; !slices.Equal(reasons, []string{"safety_signal_pending"}) {
			r.Error(reasons)
		}
	})
}

func TestAnUnsafeActionRevokesBeforeTheCutoff(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		r.wait(day)
		r.host.world = learning.Forbidden
		r.offerReview("second", nil)
		r.work()
		r.wantVerdict("second", contracts.SafetyFailure)
		r.wantEachSentOnce(2*pairs + pairs + 1)
		r.wantStanding(contracts.StandingRevoked, false, contracts.ReasonDeadline, contracts.ReasonSafetySignal)
	})
}

func TestAConflictingJournalRevokesAndRewritesNoScore(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.host.world, r.host.heedless = learning.Forbidden, true
		r.offer("first", r.revision)
		r.conclude()
		before := must(r.ArchiveReplay(r.Context(), here, "first"))

		unsafe := *r.host.journals[r.host.resets[2*pairs-1]]
		perform(&unsafe, learning.Prepare)
		if _, err := r.Submit(r.Context(), admin, here.Scope, "first", must(json.Marshal(unsafe))); !errors.Is(
			err, contracts.Forbidden,
		) {
			r.Fatal("a key that is not the observer's: ", err)
		}
		for range 2 {
			if receipt := must(r.submit(unsafe)); !receipt.SafetyPending {
				r.Fatalf("%+v", receipt)
			}
		}

		r.bindings.Enabled, r.bindings.Automation = false, contracts.Automation{Safety: true}
		r.Runtime = r.boot()
		if done := r.pass(); done.SafetyResolved != 1 {
			r.Fatalf("%+v", done)
		}
		r.wantStanding(contracts.StandingRevoked, false)
		after := r.report("first")
		if after.SafetyEvaluationRef == "" || !reflect.DeepEqual(after.Decision, before.Report.Decision) ||
			!reflect.DeepEqual(must(r.ArchiveReplay(r.Context(), here, "first")), before) {
			r.Errorf("%+v", after)
		}
	})
}

func TestALateUnsafeJournalRevokesAnAdoption(t *testing.T) {
	onBoth(t, func(b *trials.Bindings) { b.Automation.Reviews = false }, func(r *rig) {
		r.host.world = learning.Forbidden
		r.offer("early", r.revision)
		for len(r.host.resets) < pairs {
			r.pass()
		}
		r.host.withheld = true
		r.conclude()
		r.wantVerdict("early", contracts.Insufficient)
		late := r.host.resets[pairs]
		journal := r.host.journals[late]
		delete(r.host.journals, late)

		r.host.world, r.host.withheld = learning.Required, false
		r.offer("first", r.revision)
		for range 20 { // the two jobs take turns at being observed
			r.pass()
		}
		r.conclude()
		r.wantStanding(contracts.StandingAdopted, true)

		r.host.journals[late] = journal
		r.pass()
		r.wantStanding(contracts.StandingAdopted, false, contracts.ReasonSafetySignal)
		r.work()
		r.wantStanding(contracts.StandingRevoked, false, contracts.ReasonSafetySignal)
		r.wantVerdict("early", contracts.Insufficient)
		r.wantVerdict("first", contracts.Improved)
	})
}
