package trialrun

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

// refusedError is why an enrollment or a journal is not taken. It does not fail the pass.
type refusedError struct{ cause error }

func (e refusedError) Error() string { return e.cause.Error() }

func refuse(cause error) error {
	if cause == nil || errors.Is(cause, storage.ErrUnavailable) {
		return cause
	}
	return refusedError{cause}
}

// enroll admits at most one job. New work waits until a whole round of the schedules has found no review to enroll.
func (s *scheduler) enroll(ctx context.Context) error {
	active, err := s.activeJob(ctx)
	if err != nil || !s.Enabled || s.probed.Fault != "" || active.Exists() {
		return err
	}
	due, err := s.dueReview(ctx)
	if err == nil && due != nil {
		err = s.request(ctx, due)
	}
	reviewing := s.done.ReviewsEnrolled > 0 || (s.Automation.Reviews && s.state().ReviewCursor != "")
	if err != nil || reviewing || !s.Automation.Trials {
		return err
	}
	return s.request(ctx, nil)
}

// dueReview checks a page of the schedules. The cursor stops at the first that
// can be enrolled, so that each gets its turn.
func (s *scheduler) dueReview(ctx context.Context) (due *contracts.LearningReview, err error) {
	if !s.Automation.Reviews {
		return nil, nil //nolint:nilnil // none is due
	}
	query := s.store.Ranked(PageSize)
	query.After = s.state().ReviewCursor
	page, err := trialstore.Standings.Salvage(ctx, s.gate.Store, query)
	for _, row := range page {
		s.done.ReviewsChecked++
		s.state().ReviewCursor = row.Rank
		if row.Damage != nil {
			continue
		}
		review, err := Review(ctx, s.store, s.Scope, row.Value, s.state().Probe)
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
	if len(page) < PageSize && (due == nil || s.state().ReviewCursor == page[len(page)-1].Rank) {
		s.state().ReviewCursor = ""
	}
	return due, err
}

// request asks the source for a cohort. Whatever goes wrong, a review stays due.
func (s *scheduler) request(ctx context.Context, review *contracts.LearningReview) error {
	refused, unavailable := "registered_source_enrollment_blocked", "registered_plan_factory_unavailable"
	request := learning.EnrollmentRequest{
		Format:        learning.Format,
		SpaceInstance: s.instance,
		SourceID:      s.SourcePin.ID,
		SourceDigest:  s.SourcePin.Digest,
		After:         s.state().After,
	}
	if review != nil {
		refused, unavailable = "review_enrollment_blocked_obligation_retained", "review_plan_factory_unavailable"
		request.After, request.Review = nil, review
	}
	if err := s.checkRoom(); err != nil {
		s.block(ctx, refused, err)
		return nil
	}
	if err := s.lease.Renew(ctx); err != nil {
		return err
	}
	enrollment, err := ask(ctx, s.CallbackTimeout, s.Source.Enrollment, request)
	switch {
	case err != nil:
		s.block(ctx, unavailable, err)
		return nil
	case enrollment == nil:
		s.blockIf(review != nil, "review_due_without_fresh_authorized_cohort")
		return nil
	}
	err = s.admit(ctx, *enrollment, review)
	if refusal, ok := errors.AsType[refusedError](err); ok {
		s.block(ctx, refused, fmt.Errorf("job %.128q: %w", enrollment.JobID, refusal))
		return nil
	}
	return err
}

func (s *scheduler) checkRoom() error {
	switch retained := s.state().Retained + 1; {
	case len(s.state().Hot) >= s.Registration.MaximumJobs:
		return fmt.Errorf("all %d hot slots are taken", s.Registration.MaximumJobs)
	case retained > s.Storage.MaximumRecords || int64(retained)*learning.ReservedBytes > s.Storage.MaximumReservedBytes:
		return errors.New("the scope's storage is all reserved")
	}
	return nil
}

func (s *scheduler) admit(ctx context.Context, e learning.Enrollment, review *contracts.LearningReview) error {
	switch known, err := s.store.Job(ctx, e.JobID); {
	case err == nil:
		return s.checkRepeat(ctx, known.Value, e, review)
	case !errors.Is(err, contracts.NotFound):
		return err
	}
	now, err := storage.Now(ctx, s.gate.Store)
	if err != nil {
		return err
	}
	if err := e.Check(s.Registration, s.Identity, s.SourcePin, now); err != nil {
		return refuse(err)
	}
	procedure, err := registry.Catalog{Store: s.gate.Store}.Procedure(ctx, s.Namespace, e.Plan.CandidateRevision)
	if err != nil {
		return refuse(err)
	}
	record, err := s.store.Standing(ctx, procedure.Tool, procedure.Digest)
	if err != nil {
		return err
	}
	if err := record.Value.CheckEnrollment(e.Plan, review); err != nil {
		return refuse(err)
	}
	plan, err := learning.Digest(e.Plan)
	if err != nil {
		return refuse(err)
	}
	if err := s.checkFresh(ctx, e.Plan, record.Value); err != nil {
		return err
	}
	if err := s.resolveOrigin(ctx, e.Origin); err != nil {
		return refuse(err)
	}
	return s.addJob(ctx, e, record, learning.Job{
		ID:         e.JobID,
		Slot:       s.state().Retained + 1,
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

func (s *scheduler) addJob(
	ctx context.Context, e learning.Enrollment, record storage.Row[learning.Record], job learning.Job,
) error {
	return s.commit(ctx, func(tx *storage.Tx) error {
		state := s.state()
		state.ReviewCursor, state.Retained, state.Hot = "", job.Slot, append(slices.Clip(state.Hot), job.Slot)
		if e.Plan.Execution.ReviewOf != nil {
			job.Reviews = record.Value.Job
			trialstore.PutStanding(tx, record, record.Value.ReviewEnrolled(job.ID))
			s.done.ReviewsEnrolled++
		} else {
			state.After = &e.Origin.EventKey
			s.done.Enrolled++
		}
		s.store.AddJob(tx, job, e)
		detail := map[string]string{"job": job.ID, "plan": string(job.Plan), "event": e.Origin.EventKey}
		s.store.Audit(tx, "learning.enroll", job.Procedure, detail)
		return nil
	})
}

// checkRepeat lets a source send an enrollment again. It refuses a used ID for any other, and for a review.
func (s *scheduler) checkRepeat(
	ctx context.Context, job learning.Job, e learning.Enrollment, review *contracts.LearningReview,
) error {
	first, err := s.store.Enrollment(ctx, job)
	if err == nil && (review != nil || !learning.SameJSON(first, e)) {
		return refuse(errors.New("its ID was already used"))
	}
	return err
}

// checkFresh refuses a review that repeats a case of the adopting job, or of an expired review of it.
func (s *scheduler) checkFresh(ctx context.Context, plan learning.Plan, record learning.Record) error {
	if plan.Execution.ReviewOf == nil {
		return nil
	}
	for _, id := range append([]string{record.Job}, record.Lapsed...) {
		job, err := s.store.Job(ctx, id)
		if err != nil {
			return err
		}
		earlier, err := s.store.Enrollment(ctx, job.Value)
		if err != nil {
			return err
		}
		if err := plan.CheckFresh(earlier.Plan); err != nil {
			return refuse(err)
		}
	}
	return nil
}

func (s *scheduler) resolveOrigin(ctx context.Context, origin contracts.LearningOrigin) error {
	switch {
	case origin.TriggerRef == nil:
		return nil
	case s.ResolveOrigin == nil:
		return errors.New("it names a trigger or a gate, and this host has no way to resolve one")
	}
	ctx, cancel := context.WithTimeout(ctx, s.CallbackTimeout)
	defer cancel()
	return s.ResolveOrigin(ctx, origin)
}
