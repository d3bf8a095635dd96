package trials_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/storage"
)

func TestHistoryOutgrowsTheHotSet(t *testing.T) {
	const jobs = 34
	onBoth(t, func(b *trials.Bindings) { b.Registration.MaximumJobs = 1 }, func(r *rig) {
		r.host.world = learning.Unnecessary
		for i := range jobs {
			r.offer(fmt.Sprint("job-", i), r.revision)
			r.conclude()
		}
		r.wantEachSentOnce(jobs * 2 * pairs)
		if c := r.status().Capacity; c.HotJobs != 0 || c.ArchivedJobs != jobs || c.ReservedBytes != jobs*64<<20 {
			r.Fatalf("%+v", c)
		}

		r.host.before = func(context.Context, string) error { return errAway }
		r.Runtime = r.boot()
		first := must(r.Jobs(r.Context(), admin, here.Scope, false, contracts.PageRequest{}))
		rest := must(r.Jobs(r.Context(), admin, here.Scope, false, contracts.PageRequest{Cursor: first.Next}))
		if len(first.Items) != 32 || len(rest.Items) != jobs-32 || rest.Next != "" {
			r.Fatalf("pages of %d and %d", len(first.Items), len(rest.Items))
		}
		for i, job := range slices.Concat(first.Items, rest.Items) {
			snapshot := must(r.ArchiveReplay(r.Context(), here, job.ID))
			if !reflect.DeepEqual(snapshot.Enrollment, r.host.offers[i]) ||
				snapshot.Report.Decision.Status != contracts.NotImproved ||
				len(snapshot.Report.Attempts) != 2*pairs {
				r.Fatalf("%s replays as %+v", job.ID, snapshot)
			}
			for _, attempt := range snapshot.Report.Attempts {
				if journal := must(
					r.ObservationReplay(r.Context(), here, job.ID, attempt.DispatchID),
				); !reflect.DeepEqual(journal, *r.host.journals[attempt.DispatchID]) {
					r.Fatalf("%s replays as %+v", attempt.DispatchID, journal)
				}
			}
		}
	})
}

func TestAnArchivedIDIsNotUsedAgain(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.adopt()
		again := r.host.cohort("first", r.push("other", "Prepare."))
		again.Origin.EventKey = "later"
		r.host.offers = append(r.host.offers, again)
		r.wantBlocked(r.work(), "registered_source_enrollment_blocked")
		r.wantEachSentOnce(2 * pairs)
	})
}

func TestReservationsBoundTheHistory(t *testing.T) {
	for _, limit := range []contracts.LearningStorage{{MaximumRecords: 1}, {MaximumReservedBytes: 100 << 20}} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			onBoth(t, func(b *trials.Bindings) { b.Storage = limit }, func(r *rig) {
				r.adopt()
				r.offer("second", r.push("other", "Prepare."))
				r.wantBlocked(r.work(), "registered_source_enrollment_blocked")
				r.wantEachSentOnce(2 * pairs)
			})
		})
	}
}

// TestArchivalSurvivesEachFailedCommit fails each commit of the pass that archives, before and after it takes effect.
func TestArchivalSurvivesEachFailedCommit(t *testing.T) {
	const commits = 4 // the claim, the snapshot, the checkpoint and the release
	for step := range 2 * commits {
		nth, applied := step/2+1, step%2 == 1
		t.Run(fmt.Sprintf("commit %d applied %v", nth, applied), func(t *testing.T) {
			onBoth(t, func(b *trials.Bindings) { b.Automation.Archive = false }, func(r *rig) {
				r.adopt()
				before := r.report("first")
				r.bindings.Automation = contracts.Automation{Archive: true}
				r.Runtime = r.boot()
				crashAt(r, nth, applied)

				r.wait(leaseTerm)
				r.Runtime = r.boot()
				r.work()
				if c := r.status().Capacity; c.HotJobs != 0 || c.ArchivedJobs != 1 {
					r.Errorf("%+v", c)
				}
				if after := must(r.ArchiveReplay(r.Context(), here, "first")).Report; !reflect.DeepEqual(
					after, before,
				) {
					r.Errorf("archived %+v; want %+v", after, before)
				}
				r.wantStanding(contracts.StandingAdopted, true)
			})
		})
	}
}

// crashAt makes a pass whose nth commit is not acknowledged, and which stores nothing after that.
func crashAt(r *rig, nth int, applied bool) {
	made := 0
	r.store.commit = func(ctx context.Context, change storage.Change) error {
		if made++; made < nth || (made == nth && applied) {
			if err := r.store.Store.Commit(ctx, change); made < nth {
				return err
			}
		}
		if made == nth {
			return errAway
		}
		return storage.ErrConflict
	}
	_, _ = r.RunOnce(r.Context(), here)
	if r.store.commit = nil; made < nth {
		r.Fatalf("the pass made only %d commits", made)
	}
}

func TestADamagedSnapshotEvictsNothing(t *testing.T) {
	onBoth(t, nil, func(r *rig) {
		r.store.commit = func(ctx context.Context, change storage.Change) error {
			for _, record := range change.Writes {
				if record.Kind == "learning_snapshot" {
					copy(record.Value[len(`{"digest":"sha256:`):], named("other").Hex())
				}
			}
			return r.store.Store.Commit(ctx, change)
		}
		r.offer("first", r.revision)
		r.wantBlocked(r.conclude(), blockedArchive)
		if _, err := r.ArchiveReplay(r.Context(), here, "first"); !errors.Is(err, contracts.StillOpen) ||
			r.status().Capacity.HotJobs != 1 {
			r.Error(err)
		}
	})
}
