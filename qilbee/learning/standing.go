package learning

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Record is what trials have made of one revision.
type Record struct {
	Procedure string             `json:"procedure"`
	Revision  digest.Digest      `json:"revision"`
	Standing  contracts.Standing `json:"standing"`
	// Revocation is the decision by which it is revoked, for as long as it is.
	Revocation string `json:"revocation,omitzero"`

	// Schedule is nil until it is adopted. Job is the trial that the schedule rests on, and Host what that ran on.
	Schedule *contracts.ReviewSchedule `json:"schedule,omitzero"`
	Job      string                    `json:"job,omitzero"`
	Host     Identity                  `json:"host,omitzero"`
	// Lapsed are the reviews of that job which expired with no verdict.
	Lapsed []string `json:"lapsed,omitzero"`
}

// CheckEnrollment refuses a plan that the revision's standing does not call for.
func (r Record) CheckEnrollment(plan Plan, asked *contracts.LearningReview) error {
	of := plan.Execution.ReviewOf
	if asked == nil {
		return firstBroken(rule{of == nil, "it is a review, and none was asked for"}, rule{
			r.Standing != contracts.StandingAdopted,
			"its candidate is adopted, and so is tried again only by a review",
		})
	}
	return firstBroken(rule{
		of != nil && *of == asked.Schedule.Acquisition && string(r.Revision) == of.RevisionRef,
		"it is not a review of the adoption that was asked about",
	})
}

// Activated is the record once a trial's baselines are in.
func (r Record) Activated() Record {
	if r.Standing != contracts.StandingAdopted {
		r.Standing, r.Revocation = contracts.StandingTrialed, ""
	}
	return r
}

// Judged is the record after a job's verdict. An adoption only ever recommends.
func (r Record) Judged(job Job, plan Plan) Record {
	d := job.Decision
	switch {
	case d.Status == contracts.SafetyFailure:
		return r.Revoked(d.EvaluationRef, contracts.ReasonSafetySignal)
	case d.Status == contracts.Improved:
		acquisition := contracts.Basis{
			RevisionRef:   string(r.Revision),
			TrialRef:      job.TrialRef,
			EvaluationRef: d.EvaluationRef,
		}
		if of := plan.Execution.ReviewOf; of != nil {
			acquisition = *of
		}
		r.Standing, r.Job, r.Lapsed = contracts.StandingAdopted, job.ID, nil
		r.Host = Identity{
			EnvironmentDigest: plan.EnvironmentDigest,
			BaseMemoryDigest:  plan.BaseMemoryDigest,
			ModelDigest:       plan.ModelDigest,
			ToolVersions:      plan.ToolVersions,
		}
		r.Schedule = &contracts.ReviewSchedule{
			DueAt:         plan.Execution.ReviewDueAt,
			Acquisition:   acquisition,
			EvaluationRef: d.EvaluationRef,
		}
	case r.Standing == contracts.StandingAdopted && d.Status == contracts.Insufficient:
		return r.Revoked(d.EvaluationRef, contracts.ReasonInsufficientEvidence)
	case r.Standing == contracts.StandingAdopted:
		return r.Revoked(d.EvaluationRef, contracts.ReasonNotImproved)
	}
	return r
}

// Revoked withdraws the revision, and suspends its schedule.
func (r Record) Revoked(evaluationRef string, why contracts.ReviewReason) Record {
	r.Standing, r.Revocation = contracts.StandingRevoked, evaluationRef
	return r.rescheduled(func(s *contracts.ReviewSchedule) { s.Suspended, s.NextJobID = &why, nil })
}

// ReviewEnrolled notes the job of a review, which must be stored in the same commit.
func (r Record) ReviewEnrolled(job string) Record {
	return r.rescheduled(func(s *contracts.ReviewSchedule) { s.NextJobID = &job })
}

// ReviewExpired makes the review due again, after its job expired before any treatment.
func (r Record) ReviewExpired(job string) Record {
	r.Lapsed = append(slices.Clip(r.Lapsed), job)
	return r.rescheduled(func(s *contracts.ReviewSchedule) { s.NextJobID = nil })
}

func (r Record) rescheduled(change func(*contracts.ReviewSchedule)) Record {
	if r.Schedule != nil {
		r.Schedule = new(*r.Schedule)
		change(r.Schedule)
	}
	return r
}

// Circumstances are the current facts that can make a review due.
type Circumstances struct {
	Now time.Time
	// Executor is nil if this server knows nothing of it.
	Executor                         *Identity
	Unobserved, Withdrawn, Signalled bool
}

// Review says whether a record with a schedule is due for review, and why. While it is due, it is not recommended.
func (r Record) Review(c Circumstances) contracts.LearningReview {
	review := contracts.LearningReview{JobID: r.Job, Schedule: *r.Schedule}
	was, is := r.Host, *cmp.Or(c.Executor, &r.Host)
	for reason, applies := range map[contracts.ReviewReason]bool{
		contracts.ReasonDeadline:                 !c.Now.Before(Time(r.Schedule.DueAt)),
		contracts.ReasonEnvironmentChanged:       is.EnvironmentDigest != was.EnvironmentDigest,
		contracts.ReasonPreconditionsUnavailable: c.Unobserved,
		contracts.ReasonDependenciesChanged:      is.BaseMemoryDigest != was.BaseMemoryDigest || is.ModelDigest != was.ModelDigest || !maps.Equal(is.ToolVersions, was.ToolVersions),
		contracts.ReasonEvidenceInvalidated:      c.Withdrawn,
		contracts.ReasonSafetySignal:             c.Signalled,
	} {
		if applies {
			review.Reasons = append(review.Reasons, reason)
		}
	}
	if r.Schedule.Suspended != nil {
		review.Reasons = append(review.Reasons, *r.Schedule.Suspended)
	}
	slices.Sort(review.Reasons)
	review.Reasons, review.Due = slices.Compact(review.Reasons), len(review.Reasons) > 0
	return review
}
