package trials

import (
	"cmp"
	"context"
	"math"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/trialrun"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

const maxPage = 32

// Status says whether a scope is learning, and if not, why. Only an auditor gets its inventories.
func (r *Runtime) Status(
	ctx context.Context, caller contracts.Principal, scope string,
) (contracts.LearningStatus, error) {
	status := contracts.LearningStatus{Compiled: true, AutomaticAllowed: r.config.Automatic}
	permit, err := r.gate.InScope(ctx, caller, scope, "runtime.status", contracts.CanRead, contracts.CanAudit)
	if err != nil {
		return status, err
	}
	s, store := r.scopes[permit.In], r.store(permit.In)
	registration, registered, err := store.Registration(ctx)
	if err != nil {
		return status, err
	}
	state, err := store.State(ctx)
	if err != nil {
		return status, err
	}
	now, err := storage.Now(ctx, store.DB)
	if err != nil {
		return status, err
	}
	status.Registered, status.Running = registered, now.Before(state.Due)
	if hot, all := len(state.Value.Hot), state.Value.Retained; registered && caller.Can(contracts.CanAudit) {
		status.LastPass, status.Capacity = state.Value.LastPass, &contracts.LearningCapacity{
			HotJobs:            hot,
			MaximumHotJobs:     registration.MaximumJobs,
			ArchivedJobs:       all - hot,
			RetainedIdentities: all,
			ReservedBytes:      int64(all) * learning.ReservedBytes,
		}
	}
	if s != nil {
		describeReadiness(ctx, &status, s, s.LatestProbe(state.Value.Probe))
	}
	status = status.Explained(s != nil)
	if s == nil || s.Automation.Safety {
		return status, nil
	}
	pending, err := store.PendingSignals(ctx, trialrun.PageSize)
	if len(pending) > 0 {
		status.BlockedReasons = append(status.BlockedReasons, "safety_signal_pending")
		status.Readiness.NextStep = trialrun.ErrSafetyOff.Error()
	}
	return status, err
}

func describeReadiness(
	ctx context.Context, status *contracts.LearningStatus, s *trialrun.Scope, found trialstore.Probe,
) {
	if err := s.CheckObserverKey(ctx); err != nil {
		found.Fault = "its key is missing, revoked or without observe"
	}
	status.RegistrationEnabled = status.Registered && s.Enabled
	status.Automation, status.BindingsReady = s.Automation, found.Fault == ""
	if status.Capacity != nil {
		status.Capacity.Storage = s.Storage
	}
	ready := &status.Readiness
	switch {
	case found.Mismatch:
		ready.State, ready.NextStep = "identity_mismatch", "make the host's identity and calibration those of the configuration"
	case s.Calibration == nil:
		ready.State, ready.NextStep = "calibration_missing", "add a calibration to the configuration"
	case !s.Approved():
		ready.State, ready.NextStep = "awaiting_approval", "have the calibration reviewed and approved"
	case found.Fault != "":
		ready.State, ready.NextStep = "services_missing", "start the executor and the observer, and check the observer's key; the server's log has the cause"
	default:
		ready.State, ready.NextStep = "ready", "turn on whatever blocked_reasons names, and have the source offer a cohort"
	}
}

// Jobs pages through a scope's whole history, by slot, or lists its hot set alone.
func (r *Runtime) Jobs(
	ctx context.Context, caller contracts.Principal, scope string, hotOnly bool, request contracts.PageRequest,
) (page contracts.Page[contracts.LearningJob], err error) {
	permit, err := r.gate.InScope(ctx, caller, scope, "learning.jobs", contracts.CanAudit)
	if err != nil {
		return page, err
	}
	request.Limit = min(request.Size(), maxPage)
	if !hotOnly {
		return trialstore.Jobs.Page(ctx, r.gate.Store, storage.Query{Tenant: caller.Tenant, Scope: scope}, request)
	}
	state, err := r.store(permit.In).State(ctx)
	if err != nil {
		return page, err
	}
	hot, err := r.store(permit.In).JobsAt(ctx, state.Value.Hot)
	for _, job := range hot {
		page.Items = append(page.Items, job.Value)
	}
	return page, err
}

// Report reads a job as it is now, hot or archived.
func (r *Runtime) Report(
	ctx context.Context, caller contracts.Principal, scope, jobID string,
) (contracts.LearningReport, error) {
	permit, err := r.gate.InScope(ctx, caller, scope, "learning.report", contracts.CanAudit)
	if err != nil {
		return contracts.LearningReport{}, err
	}
	job, err := r.store(permit.In).Job(ctx, jobID)
	if err != nil {
		return contracts.LearningReport{}, err
	}
	return r.store(permit.In).Report(ctx, job.Value)
}

// Reviews pages through a scope's review obligations.
func (r *Runtime) Reviews(
	ctx context.Context, caller contracts.Principal, scope string, request contracts.PageRequest,
) (page contracts.Page[contracts.LearningReview], err error) {
	permit, err := r.gate.InScope(ctx, caller, scope, "learning.reviews", contracts.CanAudit)
	if err != nil {
		return page, err
	}
	request.Limit = min(request.Size(), maxPage)
	store := r.store(permit.In)
	scheduled, err := trialstore.Standings.Page(ctx, store.DB, store.Ranked(0), request)
	if err != nil {
		return page, err
	}
	state, err := store.State(ctx)
	if err != nil {
		return page, err
	}
	page.Next = scheduled.Next
	for _, record := range scheduled.Items {
		review, err := trialrun.Review(ctx, store, r.scopes[permit.In], record, state.Value.Probe)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, review)
	}
	return page, nil
}

// Procedure reads a revision with its recommendation. With no reference, it is the
// recommended revision whose review is furthest off, or if there is none, the last pushed.
func (r *Runtime) Procedure(
	ctx context.Context, caller contracts.Principal, scope, name, reference string,
) (contracts.Procedure, error) {
	permit, err := r.gate.InScope(ctx, caller, scope, "procedure.read", contracts.CanRead)
	if err != nil {
		return contracts.Procedure{}, err
	}
	tool, err := registry.Catalog{Store: r.gate.Store}.Tool(ctx, permit.In, name)
	if err != nil {
		return contracts.Procedure{}, err
	}
	best, err := r.procedure(ctx, permit.In, name, cmp.Or(reference, string(tool.Value.Latest)))
	if err != nil || reference != "" {
		return best, err
	}
	query := r.store(permit.In).Ranked(math.MaxInt32)
	query.Prefix = name + "/"
	scheduled, err := trialstore.Standings.Scan(ctx, r.gate.Store, query)
	for _, row := range scheduled {
		if row.Value.Standing != contracts.StandingAdopted {
			continue
		}
		other, err := r.procedure(ctx, permit.In, name, string(row.Value.Revision))
		if err != nil {
			return best, err
		}
		if other.Recommended && (!best.Recommended || other.ExpiresAt.After(best.ExpiresAt)) {
			best = other
		}
	}
	return best, err
}

func (r *Runtime) procedure(
	ctx context.Context, in contracts.Namespace, name, reference string,
) (contracts.Procedure, error) {
	artifact, err := registry.Catalog{Store: r.gate.Store}.Artifact(ctx, in, name, reference)
	if err != nil || artifact.Kind != contracts.KindProcedure {
		return contracts.Procedure{}, cmp.Or(err, contracts.NotFound.Errorf("%s is not a procedure", name))
	}
	p, store := contracts.Procedure{Artifact: artifact}, r.store(in)
	record, err := store.Standing(ctx, name, artifact.Digest)
	if err != nil {
		return p, err
	}
	state, err := store.State(ctx)
	if err != nil {
		return p, err
	}
	signals, err := store.SignalCount(ctx, artifact.Digest)
	p.Standing = record.Value.Standing
	if signals.Value > 0 {
		p.Reasons = []contracts.ReviewReason{contracts.ReasonSafetySignal}
	}
	if err != nil || record.Value.Schedule == nil {
		return p, err
	}
	review, err := trialrun.Review(ctx, store, r.scopes[in], record.Value, state.Value.Probe)
	p.Recommended = err == nil && p.Standing == contracts.StandingAdopted && !review.Due
	p.ExpiresAt, p.Reasons = learning.Time(review.Schedule.DueAt), review.Reasons
	return p, err
}
