package trials_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

const blockedArchive = "learning_archive_has_unresolved_dispatch_or_receipt"

func TestATrialSettlesOnceAtItsCutoff(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.wantStanding(contracts.StandingProposed, false)
		r.offer("first", r.revision)
		r.work()
		r.wait(time.Hour - time.Millisecond)
		r.work()
		if job := r.report("first"); job.Stage != contracts.StageReady || job.Decision != nil {
			r.Fatalf("before the cutoff: %+v", job.LearningJob)
		}
		r.wantStanding(contracts.StandingTrialed, false)

		r.wait(time.Millisecond)
		r.work()
		settled := r.wantVerdict("first", contracts.Improved)
		if want := []contracts.TrialOutcome{
			"failure",
			"failure",
			"success",
			"success",
		}; !slices.Equal(settled.Outcomes, want) ||
			*settled.Decision.Effect != 1 {
			r.Errorf("%v, %+v", settled.Outcomes, settled.Decision)
		}
		r.wantStanding(contracts.StandingAdopted, true)
		r.wantEachSentOnce(2 * pairs)

		r.wait(time.Hour)
		if r.work(); !r.report("first").Decision.DecidedAt.Equal(settled.Decision.DecidedAt) {
			r.Error("it was settled again")
		}
		if tool := must(
			registry.Catalog{Store: r.store}.Tool(r.Context(), here, "prepare"),
		); tool.Value.Release != nil {
			r.Error("adoption published it")
		}
	})
}

func TestWhatIsHiddenStaysHidden(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		asked, report := string(must(json.Marshal(r.host.questions))), r.report("first")
		for _, hidden := range []string{"seed", "pair-", "baseline", "treatment", "required", "success", "failure"} {
			if strings.Contains(asked, hidden) {
				r.Errorf("the model saw %q: %s", hidden, asked)
			}
		}
		if served := string(must(json.Marshal(report))); strings.Contains(served, "required") {
			r.Errorf("the report shows the requirement: %s", served)
		}
		journal := must(r.ObservationReplay(r.Context(), here, "first", report.Attempts[0].DispatchID))
		if journal.InitialState.Requirement != learning.Required ||
			!learning.Digests(journal, report.Attempts[0].Journal) {
			r.Errorf("replayed %+v", journal)
		}
	})
}

func TestAnUnknownBaselineIsNoWin(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		r.host.unaccounted = true
		r.pass()
		r.pass()
		r.host.unaccounted = false
		r.wantBlocked(r.conclude(), blockedArchive)
		if job := r.wantVerdict(
			"first", contracts.Insufficient,
		); job.Outcomes[0] != contracts.TrialUnknown || job.Decision.Effect != nil ||
			job.Snapshot != "" {
			r.Errorf("%+v", job.LearningJob)
		}
		r.wantStanding(contracts.StandingTrialed, false)

		complete := *r.host.journals[r.host.resets[0]]
		complete.AccountingComplete, complete.InputTokens, complete.OutputTokens = true, new(uint64), new(uint64)
		must(r.submit(complete))
		if r.work(); r.wantVerdict("first", contracts.Insufficient).Snapshot == "" {
			r.Error("complete accounting did not free its slot")
		}
	})
}

func TestSentJournalsNeitherScoreNorShutOutTheObservers(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		r.host.withheld = true
		r.work()
		for tokens := range uint64(3) {
			variant := *r.host.journals[r.host.resets[0]]
			variant.InputTokens = new(10 + tokens)
			if _, err := r.submit(variant); (err != nil) != (tokens == 2) {
				r.Fatal(tokens, err)
			}
		}
		r.work()
		r.wantEachSentOnce(1)
		r.host.withheld = false
		r.pass()
		r.host.withheld = true
		r.conclude()

		// After the cutoff, one that is sent closes its attempt.
		must(r.submit(*r.host.journals[r.host.resets[1]]))
		r.work()
		if job := r.report("first"); job.Snapshot == "" ||
			!slices.Equal(job.Outcomes, []contracts.TrialOutcome{"failure", "missing"}) {
			r.Errorf("%+v", job.LearningJob)
		}
	})
}

func TestAMissingTreatmentCountsAgainstTheCandidate(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		for len(r.host.resets) < 2*pairs-1 {
			r.pass()
		}
		r.host.withheld = true
		r.wantBlocked(r.conclude(), blockedArchive)
		if job := r.wantVerdict("first", contracts.NotImproved); *job.Decision.Effect != 0.5 ||
			r.status().Capacity.HotJobs != 1 {
			r.Fatalf("%+v", job.Decision)
		}

		// Its journal comes at last. That frees the slot, and changes no score.
		r.host.withheld = false
		r.work()
		job := r.wantVerdict("first", contracts.NotImproved)
		if last := job.Attempts[2*pairs-1]; !last.Late || last.Outcome != contracts.TrialSuccess ||
			job.Outcomes[2*pairs-1] != contracts.TrialMissing ||
			job.Snapshot == "" {
			r.Errorf("%+v", job)
		}
	})
}

func TestAnUncertainSendIsNeverRepeated(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		r.host.before = failing("reset")
		r.work()
		r.host.before, r.Runtime = nil, r.boot()
		r.wantBlocked(r.conclude(), blockedArchive)
		r.wantEachSentOnce(1)
		if job := r.report(
			"first",
		); job.Stage != contracts.StageExpired || job.Open.State != contracts.DispatchReconcile ||
			job.Open.DispatchID != r.host.resets[0] {
			r.Errorf("%+v", job.LearningJob)
		}
		r.wantStanding(contracts.StandingProposed, false)
	})
}

func failing(route string) func(context.Context, string) error {
	return func(_ context.Context, called string) error {
		if called == route {
			return errAway
		}
		return nil
	}
}

func TestAJournalThatDoesNotReplayGivesNoOutcome(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.offer("first", r.revision)
		r.host.withheld = true
		r.work()
		forged := r.host.journals[r.host.resets[0]]
		forged.Events[0].Succeeded, forged.Events[0].After.Committed, r.host.withheld = true, true, false
		r.wantBlocked(r.work(), "learning_observation_pending_or_rejected")
		if job := r.report("first"); job.Outcomes[0] != contracts.TrialMissing || len(job.Receipts) > 0 {
			r.Errorf("%+v", job)
		}
	})
}

func TestACohortThatDepartsFromTheTermsIsRefused(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		for name, spoil := range map[string]func(*learning.Enrollment){
			"a laxer alpha":        func(e *learning.Enrollment) { e.Plan.Alpha = 0.9 },
			"another source":       func(e *learning.Enrollment) { e.Origin.SourceID = "other" },
			"another model":        func(e *learning.Enrollment) { e.Plan.ModelDigest = named("other") },
			"an unknown candidate": func(e *learning.Enrollment) { e.Plan.CandidateRevision = named("other") },
			"a repeated case":      func(e *learning.Enrollment) { e.Plan.Pairs["pair-1"] = e.Plan.Pairs["pair-0"] },
			"a past cutoff":        func(e *learning.Enrollment) { e.Plan.Execution.Cutoff = "2020-01-01T00:00:00.000Z" },
			"an unchecked trigger": func(e *learning.Enrollment) { e.Origin.TriggerRef = new("W-1") },
			"an unasked review":    func(e *learning.Enrollment) { e.Plan.Execution.ReviewOf = &contracts.Basis{} },
		} {
			e := r.host.cohort("first", r.revision)
			spoil(&e)
			r.host.offers = []learning.Enrollment{e}
			r.wantBlocked(r.pass(), "registered_source_enrollment_blocked")
			if _, err := r.Report(r.Context(), admin, here.Scope, "first"); !errors.Is(err, contracts.NotFound) {
				r.Errorf("%s: %v", name, err)
			}
		}
	})
}
