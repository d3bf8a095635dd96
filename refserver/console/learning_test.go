package console_test

import (
	"context"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/refserver"
)

const learningScope = "warehouse"

// cannedLearning is the real runtime, but for one scope that it makes up in place of a business host.
type cannedLearning struct{ refserver.Learning }

func pretendLearning(t *testing.T) func(access.Gate) (refserver.Learning, error) {
	return func(gate access.Gate) (refserver.Learning, error) {
		runtime, err := trials.New(t.Context(), gate, trials.Config{})
		return cannedLearning{runtime}, err
	}
}

func (l cannedLearning) Status(
	ctx context.Context, caller contracts.Principal, scope string,
) (contracts.LearningStatus, error) {
	if scope != learningScope {
		return l.Learning.Status(ctx, caller, scope)
	}
	return contracts.LearningStatus{
		Registered: true,
		Automation: contracts.Automation{Trials: true, Reviews: true, Safety: true},
		Readiness:  contracts.Readiness{State: "ready"},
		Capacity: &contracts.LearningCapacity{
			HotJobs:        2,
			MaximumHotJobs: 32,
		},
		LastPass: &contracts.LearningPass{FinishedAtMS: time.Now().UnixMilli(), Driven: 1},
	}, nil
}

func (cannedLearning) Jobs(
	context.Context, contracts.Principal, string, bool, contracts.PageRequest,
) (contracts.Page[contracts.LearningJob], error) {
	open := contracts.LearningJob{
		ID:         "cohort-2",
		Procedure:  "look-first",
		Candidate:  digest.Bytes(nil),
		Pairs:      40,
		Stage:      contracts.StageTreatment,
		Outcomes:   make([]contracts.TrialOutcome, 52),
		EnrolledAt: time.Now().Add(-time.Hour),
	}
	settled := open
	settled.ID = "cohort-1"
	settled.Outcomes = make([]contracts.TrialOutcome, 80)
	settled.EnrolledAt = time.Now().Add(-72 * time.Hour)
	settled.Decision = &contracts.LearningDecision{
		Status:      contracts.Improved,
		Effect:      new(0.6),
		Uncertainty: contracts.Uncertainty{LowerBound: new(0.214)},
	}
	return contracts.Page[contracts.LearningJob]{Items: []contracts.LearningJob{settled, open}}, nil
}

func (cannedLearning) Reviews(
	context.Context, contracts.Principal, string, contracts.PageRequest,
) (contracts.Page[contracts.LearningReview], error) {
	schedule := contracts.ReviewSchedule{DueAt: time.Now().UTC().Format(time.RFC3339), NextJobID: new("cohort-2")}
	return contracts.Page[contracts.LearningReview]{
		Items: []contracts.LearningReview{
			{
				JobID:    "cohort-1",
				Schedule: schedule,
				Due:      true,
				Reasons:  []contracts.ReviewReason{contracts.ReasonDeadline},
			},
		},
	}, nil
}
