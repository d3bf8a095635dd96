package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// refusedError is why an enrollment is not taken. It is no fault of the pass.
type refusedError struct{ cause error }

func (e refusedError) Error() string { return e.cause.Error() }

func refuse(cause error) error {
	if cause == nil || errors.Is(cause, storage.ErrUnavailable) {
		return cause
	}
	return refusedError{cause}
}

// enroll admits at most one job. New work waits until a whole round of the schedules has found no review to enroll.
func (p *pass) enroll(ctx context.Context) error {
	active, err := p.active(ctx)
	if err != nil || !p.Enabled || p.found.Fault != "" || active.Exists() {
		return err
	}
	due, err := p.dueReview(ctx)
	if err == nil && due != nil {
		err = p.request(ctx, due)
	}
	if err != nil || p.done.ReviewsEnrolled > 0 || (p.Automation.Reviews && p.desk().ReviewCursor != "") {
		return err
	}
	if !p.Automation.Trials {
		return nil
	}
	return p.request(ctx, nil)
}

// dueReview checks a page of the schedules. The cursor stops at the first that
// can be enrolled, so that each gets its turn, and none is ever passed over for good.
func (p *pass) dueReview(ctx context.Context) (due *contracts.LearningReview, err error) {
	if !p.Automation.Reviews {
		return nil, nil //nolint:nilnil // none is due
	}
	page, err := records.Salvage(ctx, p.store, storage.Query{
		Index:  storage.ByRank,
		Tenant: p.Tenant,
		Scope:  p.Scope,
		After:  p.desk().ReviewCursor,
		Limit:  pageSize,
	})
	for _, row := range page {
		p.done.ReviewsChecked++
		p.desk().ReviewCursor = row.Rank
		if row.Damage != nil {
			continue
		}
		review, err := p.review(ctx, p.Namespace, row.Value, p.desk().Probe)
		if errors.Is(err, storage.ErrCorrupt) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if schedule := review.Schedule; review.Due && schedule.Suspended == nil && schedule.NextJobID == nil &&
			!slices.Contains(review.Reasons, contracts.ReasonEvidenceInvalidated) {
			due = &review
			break
		}
	}
	if len(page) < pageSize && (due == nil || p.desk().ReviewCursor == page[len(page)-1].Rank) {
		p.desk().ReviewCursor = ""
	}
	return due, err
}

// request asks the source for a cohort. Whatever goes wrong, a review stays due.
func (p *pass) request(ctx context.Context, review *contracts.LearningReview) error {
	refused, unavailable := "registered_source_enrollment_blocked", "registered_plan_factory_unavailable"
	request := learning.EnrollmentRequest{
		Format:        learning.Format,
		SpaceInstance: p.instance,
		SourceID:      p.SourcePin.ID,
		SourceDigest:  p.SourcePin.Digest,
		After:         p.desk().After,
	}
	if review != nil {
		refused, unavailable = "review_enrollment_blocked_obligation_retained", "review_plan_factory_unavailable"
		request.After, request.Review = nil, review
	}
	if err := p.checkRoom(); err != nil {
		p.block(ctx, refused, err)
		return nil
	}
	if err := p.lease.Renew(ctx); err != nil {
		return err
	}
	enrollment, err := callback(
		ctx, p.CallbackTimeout,
		func(ctx context.Context) (*learning.Enrollment, error) { return p.Source.Enrollment(ctx, request) },
	)
	switch {
	case err != nil:
		p.block(ctx, unavailable, err)
		return nil
	case enrollment == nil:
		p.blockIf(review != nil, "review_due_without_fresh_authorized_cohort")
		return nil
	}
	err = p.admit(ctx, *enrollment, review)
	if refusal, ok := errors.AsType[refusedError](err); ok {
		p.block(ctx, refused, fmt.Errorf("job %.128q: %w", enrollment.JobID, refusal))
		return nil
	}
	return err
}

func (p *pass) checkRoom() error {
	switch retained := p.desk().Retained + 1; {
	case len(p.desk().Hot) >= p.Registration.MaximumJobs:
		return fmt.Errorf("all %d hot slots are taken", p.Registration.MaximumJobs)
	case retained > p.Storage.MaximumRecords || int64(retained)*reservedBytes > p.Storage.MaximumReservedBytes:
		return errors.New("the scope's storage is all reserved")
	}
	return nil
}

func (p *pass) admit(ctx context.Context, e learning.Enrollment, review *contracts.LearningReview) error {
	if known, err := p.job(ctx, p.Namespace, e.JobID); !errors.Is(err, contracts.NotFound) {
		return cmp.Or(err, p.replay(ctx, known.Value, e, review))
	}
	now, err := storage.Now(ctx, p.store)
	if err := cmp.Or(err, refuse(e.Check(p.Registration, p.Identity, p.SourcePin, now))); err != nil {
		return err
	}
	procedure, err := registry.Catalog{Store: p.store}.Procedure(ctx, p.Namespace, e.Plan.CandidateRevision)
	if err != nil {
		return refuse(err)
	}
	record, err := p.record(ctx, p.Namespace, procedure.Tool, procedure.Digest)
	if err := cmp.Or(err, refuse(record.Value.CheckEnrollment(e.Plan, review))); err != nil {
		return err
	}
	plan, errPlan := learning.Digest(e.Plan)
	if err := cmp.Or(
		refuse(errPlan), p.checkFresh(ctx, e.Plan, record.Value), refuse(p.resolveOrigin(ctx, e.Origin)),
	); err != nil {
		return err
	}
	return p.stageJob(ctx, e, record, learning.Job{
		ID:         e.JobID,
		Slot:       p.desk().Retained + 1,
		Procedure:  procedure.Tool,
		Candidate:  procedure.Digest,
		Plan:       plan,
		Origin:     e.Origin,
		Pairs:      len(e.Plan.Pairs),
		Cutoff:     learning.Time(e.Plan.Execution.Cutoff),
		Stage:      contracts.StageBaseline,
		EnrolledAt: now,
	})
}

func (p *pass) stageJob(
	ctx context.Context, e learning.Enrollment, record storage.Row[learning.Record], job learning.Job,
) error {
	return p.commit(ctx, func(tx *storage.Tx) error {
		d := p.desk()
		d.ReviewCursor = ""
		if d.Retained, d.Hot = job.Slot, append(slices.Clip(d.Hot), job.Slot); e.Plan.Execution.ReviewOf != nil {
			job.Reviews = record.Value.Job
			putRecord(tx, record, record.Value.HandedTo(job.ID))
			p.done.ReviewsEnrolled++
		} else {
			d.After = &e.Origin.EventKey
			p.done.Enrolled++
		}
		slots.New(p.Namespace, slotKey(job.ID), job.Slot).Put(tx)
		jobs.New(p.Namespace, slotID(job.Slot), job).Put(tx)
		enrollments.New(p.Namespace, slotID(job.Slot), e).Put(tx)
		p.audit(
			tx, "learning.enroll", job.Procedure,
			map[string]string{"job": job.ID, "plan": string(job.Plan), "event": e.Origin.EventKey},
		)
		return nil
	})
}

// replay lets a source repeat itself. An ID never means anything else, and is never a new review.
func (p *pass) replay(
	ctx context.Context, job learning.Job, e learning.Enrollment, review *contracts.LearningReview,
) error {
	first, err := p.enrollment(ctx, p.Namespace, job)
	sum, errDigest := learning.Digest(first)
	if err := cmp.Or(err, errDigest); err != nil {
		return err
	}
	if review != nil || !learning.Digests(e, sum) {
		return refuse(errors.New("its ID was already used"))
	}
	return nil
}

// checkFresh holds a review to the job that it reviews, and to each review of that which lapsed.
func (p *pass) checkFresh(ctx context.Context, plan learning.Plan, record learning.Record) error {
	if plan.Execution.ReviewOf == nil {
		return nil
	}
	for _, id := range append([]string{record.Job}, record.Lapsed...) {
		job, err := p.job(ctx, p.Namespace, id)
		if err != nil {
			return err
		}
		earlier, err := p.enrollment(ctx, p.Namespace, job.Value)
		if err := cmp.Or(err, refuse(plan.CheckFresh(earlier.Plan))); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) resolveOrigin(ctx context.Context, origin contracts.LearningOrigin) error {
	switch {
	case origin.TriggerRef == nil:
		return nil
	case p.ResolveOrigin == nil:
		return errors.New("it names a trigger or a gate, and this host has no way to resolve one")
	}
	ctx, cancel := context.WithTimeout(ctx, p.CallbackTimeout)
	defer cancel()
	return p.ResolveOrigin(ctx, origin)
}
