package trials

import (
	"cmp"
	"context"
	"math"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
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
	registration, errRegistration := registrations.Get(ctx, r.store, permit.In, "")
	row, errDesk := desks.Get(ctx, r.store, permit.In, "")
	now, errNow := storage.Now(ctx, r.store)
	status.Registered, status.Running = registration.Exists(), now.Before(row.Due)
	d, s := row.Value, r.scopes[permit.In]
	if caller.Can(contracts.CanAudit) && status.Registered {
		status.LastPass, status.Capacity = d.LastPass, &contracts.LearningCapacity{
			HotJobs:            len(d.Hot),
			MaximumHotJobs:     registration.Value.Registration.MaximumJobs,
			ArchivedJobs:       d.Retained - len(d.Hot),
			RetainedIdentities: d.Retained,
			ReservedBytes:      int64(d.Retained) * reservedBytes,
		}
	}
	if s != nil {
		s.describe(ctx, &status, s.latest(d.Probe))
	}
	if status = status.Explained(s != nil); s != nil && !s.Automation.Safety {
		var pending []storage.Row[contracts.LearningReceipt]
		if pending, err = s.pendingSignals(ctx); len(pending) > 0 {
			status.BlockedReasons, status.Readiness.NextStep = append(
				status.BlockedReasons, "safety_signal_pending",
			), errSafetyOff.Error()
		}
	}
	return status, cmp.Or(errRegistration, errDesk, errNow, err)
}

func (s *scope) describe(ctx context.Context, status *contracts.LearningStatus, found probe) {
	if err := s.checkAuthority(ctx); err != nil {
		found.Fault = "its key is missing, revoked or without observe"
	}
	status.RegistrationEnabled, status.Automation, status.BindingsReady = status.Registered &&
		s.Enabled, s.Automation, found.Fault == ""
	if status.Capacity != nil {
		status.Capacity.Storage = s.Storage
	}
	ready := &status.Readiness
	switch {
	case found.Mismatch:
		ready.State, ready.NextStep = "identity_mismatch", "make the host's identity and calibration those of the configuration"
	case s.Calibration == nil:
		ready.State, ready.NextStep = "calibration_missing", "add a calibration to the configuration"
	case !s.approved():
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
	if request.Limit = min(request.Size(), maxPage); !hotOnly {
		return jobs.Page(ctx, r.store, storage.Query{Tenant: caller.Tenant, Scope: scope}, request)
	}
	row, errDesk := desks.Get(ctx, r.store, permit.In, "")
	hot, errHot := r.load(ctx, permit.In, row.Value.Hot)
	for _, job := range hot {
		page.Items = append(page.Items, job.Value)
	}
	return page, cmp.Or(errDesk, errHot)
}

// Report reads a job as it is now, hot or archived.
func (r *Runtime) Report(
	ctx context.Context, caller contracts.Principal, scope, jobID string,
) (contracts.LearningReport, error) {
	permit, err := r.gate.InScope(ctx, caller, scope, "learning.report", contracts.CanAudit)
	if err != nil {
		return contracts.LearningReport{}, err
	}
	job, err := r.job(ctx, permit.In, jobID)
	if err != nil {
		return contracts.LearningReport{}, err
	}
	return r.report(ctx, permit.In, job.Value)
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
	scheduled, errPage := records.Page(
		ctx, r.store, storage.Query{Index: storage.ByRank, Tenant: caller.Tenant, Scope: scope}, request,
	)
	row, errDesk := desks.Get(ctx, r.store, permit.In, "")
	page.Next, err = scheduled.Next, cmp.Or(errPage, errDesk)
	for _, record := range scheduled.Items {
		review, errReview := r.review(ctx, permit.In, record, row.Value.Probe)
		page.Items, err = append(page.Items, review), cmp.Or(err, errReview)
	}
	return page, err
}

// review works an obligation out afresh, so that a recommendation expires whether or not any pass is running.
func (r *Runtime) review(
	ctx context.Context, in contracts.Namespace, record learning.Record, found probe,
) (contracts.LearningReview, error) {
	now, errNow := storage.Now(ctx, r.store)
	alarm, errAlarm := alarms.Get(ctx, r.store, in, record.Revision.Hex())
	tool, errTool := registry.Catalog{Store: r.store}.Tool(ctx, in, record.Procedure)
	c := learning.Circumstances{
		Now:       now,
		Withdrawn: tool.Value.Revocation(record.Revision) != nil,
		Signalled: alarm.Value > 0,
	}
	if s := r.scopes[in]; s != nil {
		c.Executor, c.Unobserved = cmp.Or(s.latest(found).Reported, &s.Identity), s.checkAuthority(ctx) != nil
	} else {
		c.Executor = found.Reported
	}
	return record.Review(c), cmp.Or(errNow, errAlarm, errTool)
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
	tool, err := registry.Catalog{Store: r.store}.Tool(ctx, permit.In, name)
	if err != nil {
		return contracts.Procedure{}, err
	}
	best, err := r.procedure(ctx, permit.In, name, cmp.Or(reference, string(tool.Value.Latest)))
	if err != nil || reference != "" {
		return best, err
	}
	scheduled, err := records.Scan(ctx, r.store, storage.Query{
		Index:  storage.ByRank,
		Tenant: caller.Tenant,
		Scope:  scope,
		Prefix: name + "/",
		Limit:  math.MaxInt32,
	})
	for _, row := range scheduled {
		if row.Value.Standing != contracts.StandingAdopted {
			continue
		}
		other, errOther := r.procedure(ctx, permit.In, name, string(row.Value.Revision))
		if err = cmp.Or(err, errOther); other.Recommended &&
			(!best.Recommended || other.ExpiresAt.After(best.ExpiresAt)) {
			best = other
		}
	}
	return best, err
}

func (r *Runtime) procedure(
	ctx context.Context, in contracts.Namespace, name, reference string,
) (contracts.Procedure, error) {
	artifact, err := registry.Catalog{Store: r.store}.Artifact(ctx, in, name, reference)
	if err != nil || artifact.Kind != contracts.KindProcedure {
		return contracts.Procedure{}, cmp.Or(err, contracts.NotFound.Errorf("%s is not a procedure", name))
	}
	record, errRecord := r.record(ctx, in, name, artifact.Digest)
	row, errDesk := desks.Get(ctx, r.store, in, "")
	alarm, errAlarm := alarms.Get(ctx, r.store, in, artifact.Digest.Hex())
	p := contracts.Procedure{Artifact: artifact, Standing: record.Value.Standing}
	if alarm.Value > 0 {
		p.Reasons = []contracts.ReviewReason{contracts.ReasonSafetySignal}
	}
	if err := cmp.Or(errRecord, errDesk, errAlarm); err != nil || record.Value.Schedule == nil {
		return p, err
	}
	review, err := r.review(ctx, in, record.Value, row.Value.Probe)
	p.Recommended, p.ExpiresAt, p.Reasons = err == nil && p.Standing == contracts.StandingAdopted &&
		!review.Due, learning.Time(
		review.Schedule.DueAt,
	), review.Reasons
	return p, err
}
