package trials_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

var (
	admin = contracts.Principal{
		Tenant: access.OperatorTenant,
		Grant:  contracts.Grant{Subject: "admin", Scopes: []string{"*"}, Capabilities: contracts.Capabilities()},
	}
	here = contracts.Namespace{Tenant: admin.Tenant, Scope: "default"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stagedStore has a clock that only the test moves, and commits that it can disturb.
type stagedStore struct {
	storage.Store
	clock  atomic.Int64
	commit func(ctx context.Context, change storage.Change) error
}

func (s *stagedStore) Now(context.Context) (time.Time, error) {
	return time.UnixMilli(s.clock.Load()).UTC(), nil
}

func (s *stagedStore) Commit(ctx context.Context, change storage.Change) error {
	if s.commit != nil {
		return s.commit(ctx, change)
	}
	return s.Store.Commit(ctx, change)
}

type rig struct {
	*testing.T
	*trials.Runtime
	host     *host
	store    *stagedStore
	gate     access.Gate
	bindings trials.Bindings
	// revision is the procedure "prepare".
	revision digest.Digest
}

// onBoth runs a test on each database. change may alter the bindings before they are calibrated.
func onBoth(t *testing.T, change func(*trials.Bindings), test func(r *rig)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
		t.Cleanup(func() { store.Close() })
		test(newRig(t, store, change))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
		t.Cleanup(func() { store.Close() })
		test(newRig(t, store, change))
	})
}

func newRig(t *testing.T, db storage.Store, change func(*trials.Bindings)) *rig {
	r := &rig{T: t, store: &stagedStore{Store: db}}
	r.store.clock.Store(time.Now().UnixMilli())
	r.gate = access.NewGate(r.store, slog.New(slog.NewTextHandler(t.Output(), nil)))
	r.host = &host{
		now:      func() time.Time { return must(r.store.Now(t.Context())) },
		world:    learning.Required,
		journals: map[string]*learning.Journal{},
	}
	tools := map[string]string{"workflow": "1"}
	r.bindings = trials.Bindings{
		Namespace:  here,
		Executor:   r.host,
		Observer:   r.host,
		Source:     r.host,
		SourcePin:  source,
		Enabled:    true,
		Bootstrap:  true,
		Automation: contracts.Automation{Trials: true, Reviews: true, Archive: true, Safety: true},
		Identity: learning.Identity{
			PrincipalID:       "kip:principal:executor",
			ControlDomain:     "business",
			ModelDigest:       named("model"),
			EnvironmentDigest: named("environment"),
			BaseMemoryDigest:  named("memory"),
			ToolVersions:      tools,
			BudgetDigest:      must(learning.Digest(budget)),
		},
		Registration: learning.Registration{
			ID:                      "registration",
			ControllerControlDomain: "platform",
			ExecutorControlDomain:   "business",
			ExecutorPrincipal:       "kip:principal:executor",
			Observer: learning.ObserverControl{
				PrincipalID:         "kip:principal:observer",
				ControlDomain:       "audit",
				ConfigurationDigest: must(learning.ObserverConfiguration(workflow, budget)),
			},
			TaskFamily:   contracts.TaskFamily,
			ModelDigest:  named("model"),
			ToolVersions: tools,
			Budget:       budget,
			RuleDigest:   learning.RuleDigest(),
			// With these, two wins of two are just enough.
			Alpha:              0.5,
			MinimumEffect:      0.1,
			MaximumFailureRate: 0.5,
			MinimumPairs:       pairs,
			MaximumPairs:       pairs,
			MaximumJobs:        2,
			ReconcileTimeoutMS: 30_000,
		},
	}
	if change != nil {
		change(&r.bindings)
	}
	calibrate(&r.bindings)
	r.host.identity, r.host.registration = r.bindings.Identity, r.bindings.Registration
	r.Runtime, r.revision = r.boot(), r.push("prepare", "Prepare before you commit.")
	return r
}

func calibrate(b *trials.Bindings) {
	b.Calibration = &learning.Calibration{
		Format:             learning.CalibrationFormat,
		ReviewedBy:         "kip:principal:reviewer",
		Approved:           true,
		ContractDigest:     must(b.Registration.Contract()),
		EnvironmentDigest:  b.Identity.EnvironmentDigest,
		TrainingManifest:   json.RawMessage(`{"split":"training"}`),
		ValidationManifest: json.RawMessage(`{"split":"validation"}`),
		Report:             json.RawMessage(`{}`),
	}
	b.Registration.CalibrationDigest = must(learning.Digest(b.Calibration))
}

func (r *rig) start(b trials.Bindings) (*trials.Runtime, error) {
	return trials.New(
		r.Context(), r.gate, trials.Config{Automatic: true, Scopes: []trials.Bindings{b}, Interval: time.Millisecond},
	)
}

// boot starts another server on the same database.
func (r *rig) boot() *trials.Runtime { return must(r.start(r.bindings)) }

func (r *rig) push(name, text string) digest.Digest {
	return must(registry.Registry{
		Gate: r.gate, Quota: new(quota.Quota),
	}.Push(
		r.Context(), admin, here.Scope, name, contracts.PushRequest{Kind: contracts.KindProcedure, Source: text},
	)).Digest
}

func (r *rig) offer(id string, candidate digest.Digest) {
	r.host.offers = append(r.host.offers, r.host.cohort(id, candidate))
}

// offerReview has the source answer the next review with a fresh cohort, which change may spoil.
func (r *rig) offerReview(id string, change func(*learning.Plan)) {
	r.host.reviewer = func(review contracts.LearningReview) *learning.Enrollment {
		e := r.host.cohort(id, digest.Digest(review.Schedule.Acquisition.RevisionRef))
		if e.Plan.Execution.ReviewOf = &review.Schedule.Acquisition; change != nil {
			change(&e.Plan)
		}
		return &e
	}
}

// submit sends a journal of the job "first", as the observer.
func (r *rig) submit(journal learning.Journal) (contracts.LearningReceipt, error) {
	observer := admin
	observer.Subject = r.bindings.Registration.Observer.PrincipalID
	return r.Submit(r.Context(), observer, here.Scope, "first", must(json.Marshal(journal)))
}

func (r *rig) wait(d time.Duration) { r.store.clock.Add(d.Milliseconds()) }

func (r *rig) pass() contracts.LearningPass { return must(r.RunOnce(r.Context(), here)) }

// work makes passes until one does nothing, and returns that.
func (r *rig) work() contracts.LearningPass {
	for range 100 {
		if p := r.pass(); p.Enrolled+p.Driven+p.Observed+p.Settled+p.Archived+p.ReviewsEnrolled+p.SafetyResolved == 0 {
			return p
		}
	}
	panic("the passes never come to rest")
}

// conclude runs whatever is offered, through its cutoff.
func (r *rig) conclude() contracts.LearningPass {
	r.work()
	r.wait(time.Hour)
	return r.work()
}

// adopt leaves the procedure adopted by the job "first".
func (r *rig) adopt() {
	r.Helper()
	r.offer("first", r.revision)
	r.conclude()
	r.wantStanding(contracts.StandingAdopted, true)
}

func (r *rig) report(job string) contracts.LearningReport {
	return must(r.Report(r.Context(), admin, here.Scope, job))
}

func (r *rig) status() contracts.LearningStatus {
	return must(r.Status(r.Context(), admin, here.Scope))
}

func (r *rig) review() contracts.LearningReview {
	return must(r.Reviews(r.Context(), admin, here.Scope, contracts.PageRequest{})).Items[0]
}

func (r *rig) wantStanding(standing contracts.Standing, recommended bool, reasons ...contracts.ReviewReason) {
	r.Helper()
	p := must(r.Procedure(r.Context(), admin, here.Scope, "prepare", ""))
	if p.Standing != standing || p.Recommended != recommended || !slices.Equal(p.Reasons, reasons) {
		r.Fatalf(
			"it is %s, recommended %v, for %v; want %s, %v, %v", p.Standing, p.Recommended, p.Reasons, standing,
			recommended, reasons,
		)
	}
}

func (r *rig) wantVerdict(job string, status contracts.ComparisonStatus) contracts.LearningReport {
	r.Helper()
	report := r.report(job)
	if report.Stage != contracts.StageSettled || report.Decision.Status != status {
		r.Fatalf("job %s is %s with %v and %+v; want %s", job, report.Stage, report.Outcomes, report.Decision, status)
	}
	return report
}

func (r *rig) wantBlocked(pass contracts.LearningPass, code string) {
	r.Helper()
	if !slices.Contains(pass.Blocked, code) {
		r.Fatalf("blocked by %v; want %s", pass.Blocked, code)
	}
}

func (r *rig) wantEachSentOnce(count int) {
	r.Helper()
	if sent := r.host.resets; len(sent) != count || len(slices.Compact(slices.Sorted(slices.Values(sent)))) != count {
		r.Fatalf("want %d distinct attempts: %v", count, sent)
	}
}
