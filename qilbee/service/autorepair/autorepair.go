// Package autorepair starts a development for each new group of bugs, and evaluates its candidate (R9).
package autorepair

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// repairs has a row for each group that has asked for one, which is what makes it the only one.
	repairs storage.Table[repair] = "auto_repair"

	jobTerm       = 10 * time.Second
	jobsPerServer = 4
	// A job that has to wait looks again after a tenth of its age, within these bounds.
	shortestPoll, longestPoll = 250 * time.Millisecond, time.Minute
)

// repair is the job of one group. It starts a development, follows it, and has its candidate evaluated.
type repair struct {
	Tool     string        `json:"tool"`
	Group    string        `json:"group"`
	Artifact digest.Digest `json:"artifact"`
	// Since is when it reached its present step.
	Since       time.Time `json:"since"`
	Development string    `json:"development,omitzero"`
	// Request is the ID under which to ask for the evaluation. Nobody else learns it in time to take it.
	Request string `json:"request,omitzero"`
}

func (r repair) id() string { return r.Tool + "/" + r.Group }

// Service works only in the background.
type Service struct {
	Gate         access.Gate
	Developments *development.Service
	Evaluations  *evaluation.Service
	Replays      *replay.Service
}

// AfterBugs stages the repair of each group that needs one.
func (s Service) AfterBugs(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, groups []contracts.FailureGroup,
) error {
	for _, group := range groups {
		r := repair{Tool: group.Tool, Group: group.ID, Artifact: group.Artifact, Since: tx.Now}
		if err := s.stage(ctx, tx, in, r); err != nil && !isLasting(err) {
			return err
		}
	}
	return nil
}

// stage schedules a job, unless it is under way or has had its development. One that gave up before that starts over.
func (s Service) stage(ctx context.Context, tx *storage.Tx, in contracts.Namespace, r repair) error {
	job, err := repairs.Get(ctx, s.Gate.Store, in, r.id())
	if err != nil || !job.Due.IsZero() || job.Value.Development != "" {
		return err
	}
	if _, err := s.checkWanted(ctx, in, r); err != nil {
		return err
	}
	job.Value, job.Due = r, tx.Now.Add(shortestGathering)
	job.Put(tx)
	return nil
}

// allowance is the daily budget of the policy in force.
type allowance struct {
	contracts.RepairBudget
	// shared is whether that is the scope's.
	shared bool
}

// checkWanted refuses a group that is not to be repaired, or no longer.
func (s Service) checkWanted(ctx context.Context, in contracts.Namespace, r repair) (none allowance, err error) {
	catalog := registry.Catalog{Store: s.Gate.Store}
	tool, err := catalog.Tool(ctx, in, r.Tool)
	if err != nil {
		return none, err
	}
	policy, err := catalog.Policy(ctx, nil, in, tool.Value)
	if err != nil {
		return none, err
	}
	spec, err := evalstore.Records{Store: s.Gate.Store}.Spec(ctx, in, policy)
	switch {
	case err != nil:
		return none, err
	case spec.AutoRepair == nil:
		return none, contracts.InvalidRequest.Errorf("the policy of %s no longer starts repairs", r.Tool)
	case release.Baseline(tool.Value) != r.Artifact:
		return none, contracts.ReleaseMismatch.Errorf("the revision that failed is no longer the current release")
	}
	if err := release.CheckNotArchived(tool.Value); err != nil {
		return none, err
	}
	return allowance{spec.AutoRepair.WithDefaults(), policy.Inherited}, s.checkOffline(ctx, in, r.Tool, r.Artifact)
}

// checkOffline refuses an artifact that can reach beyond its sandboxes, since nobody has looked at a model's work yet.
func (s Service) checkOffline(ctx context.Context, in contracts.Namespace, tool string, sum digest.Digest) error {
	found, err := registry.Catalog{Store: s.Gate.Store}.Artifact(ctx, in, tool, string(sum))
	if err == nil && (found.Tree.Network || found.Tree.Secrets || len(found.Hosts)+len(found.Secrets) > 0) {
		return contracts.InvalidRequest.Errorf("%s, or a tool that it calls, has hosts or secrets", sum.Short())
	}
	return err
}

// isLasting tells a refusal or a damaged record from the platform getting in the way.
func isLasting(err error) bool {
	refusal, refused := errors.AsType[*contracts.Error](err)
	return storage.IsDamage(err) || (refused && refusal.RetryAfter == 0 && !contracts.IsAny(err,
		contracts.Unavailable, contracts.OutcomeUnknown, contracts.LeaseLost, contracts.QuotaExceeded))
}

// Run works until ctx ends.
func (s Service) Run(ctx context.Context) {
	lease.Runner[repair]{
		Store: s.Gate.Store, Table: repairs, Work: s.work, Term: jobTerm, Parallel: jobsPerServer, Log: s.Gate.Log,
		Paused: s.Gate.Paused,
	}.Run(ctx)
}

// errWait is from a step that cannot be taken yet.
var errWait = errors.New("the repair has to wait")

func (s Service) work(ctx context.Context, job *lease.Lease[repair]) error {
	in := contracts.Namespace{Tenant: job.Row.Key.Tenant, Scope: job.Row.Key.Scope}
	step := s.follow
	if job.Row.Value.Development == "" {
		step = s.start
	}
	err := step(ctx, in, job)
	switch r := job.Row.Value; {
	case errors.Is(err, errWait), errors.Is(err, contracts.QuotaExceeded):
		return job.Postpone(ctx, min(max(time.Since(r.Since)/10, shortestPoll), longestPoll))
	case isLasting(err):
		s.Gate.Log.WarnContext(ctx, "give up on repairing a failure group",
			"tenant", in.Tenant, "scope", in.Scope, "tool", r.Tool, "group", r.Group, "error", err)
		return finish(ctx, job)
	}
	return err
}

func finish(ctx context.Context, job *lease.Lease[repair]) error {
	return job.Finish(ctx, func(*storage.Tx) (repair, error) { return job.Row.Value, nil })
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(repairs, func(e integrity.Exam, r repair) {
			e.Named(r.id())
			registry.NeedArtifact(e, r.Tool, r.Artifact)
			if r.Development != "" {
				d := integrity.Read(e, developmentlist.Developments, r.Development)
				e.Want(d.Repairs.Group == r.Group, "its development is not for its group")
				e.Scheduled(!d.State.Final())
			}
		}),
		integrity.Of(
			ledgers,
			func(e integrity.Exam, l ledger) { integrity.Need(e, developmentlist.Developments, l.Latest) },
		),
	}
}
