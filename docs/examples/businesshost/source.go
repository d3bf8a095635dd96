package main

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// offer is a person's approval to spend one cohort on a procedure.
type offer struct {
	Candidate  digest.Digest `json:"candidate"`
	Review     bool          `json:"review"`
	WindowMS   int64         `json:"window_ms"`
	ValidityMS int64         `json:"validity_ms"`

	// Frozen is set when the runtime first asks, so that asking again gets the same answer.
	Frozen *learning.Enrollment `json:"frozen"`
	// Reviews is the job that a frozen review is of.
	Reviews string `json:"reviews"`
}

// addOffer prints the ID that the job will have. IDs sort by age.
func addOffer(files disk, o offer) error {
	if !o.Candidate.Valid() || o.WindowMS < 1 || o.ValidityMS < 1 {
		return errors.New(
			"an offer needs an artifact's whole digest, as qilbee push --json prints it, and a positive window and validity",
		)
	}
	id := "cohort-" + time.Now().UTC().Format("20060102-150405.000000")
	if err := files.save("offers/"+id+".json", o); err != nil {
		return err
	}
	fmt.Println(id)
	return nil
}

// enrollment answers with the oldest offer that suits the request.
func (h *host) enrollment(request learning.EnrollmentRequest) (*learning.Enrollment, error) {
	if request.Format != learning.Format || request.SourceID != sourceID || request.SourceDigest != sourceDigest {
		return nil, errors.New("the request is for another source")
	}
	names, err := h.list("offers")
	for _, name := range names {
		var o offer
		if err := h.load(name, &o); err != nil {
			return nil, err
		}
		id := strings.TrimSuffix(path.Base(name), ".json")
		if !o.suits(id, request, h.now()) {
			continue
		}
		if o.Frozen == nil {
			if err := h.freeze(id, &o, request.Review); err != nil {
				return nil, err
			}
			err = h.save(name, o)
		}
		return o.Frozen, err
	}
	return nil, err
}

// suits skips an offer that is past its cutoff, so that one which the runtime refuses cannot block the rest.
func (o offer) suits(id string, request learning.EnrollmentRequest, now time.Time) bool {
	switch review := request.Review; {
	case o.Frozen != nil && !now.Before(learning.Time(o.Frozen.Plan.Execution.Cutoff)):
		return false
	case review != nil:
		return o.Review && string(o.Candidate) == review.Schedule.Acquisition.RevisionRef &&
			(o.Frozen == nil || o.Reviews == review.JobID)
	}
	return !o.Review && (request.After == nil || id > *request.After)
}

func (h *host) freeze(id string, o *offer, review *contracts.LearningReview) (err error) {
	cases := map[string]learning.Case{}
	for i := range pairs {
		if cases[fmt.Sprintf("pair-%03d", i+1)], err = h.newCase(); err != nil {
			return err
		}
	}
	cutoff, me := h.now().UnixMilli()+o.WindowMS, executorIdentity
	execution := learning.Execution{
		Workflow:           workflow,
		Budget:             budget,
		MaximumFailureRate: maximumFailureRate,
		Cutoff:             timeText(cutoff),
		ReviewDueAt:        timeText(cutoff + o.ValidityMS),
	}
	if review != nil {
		execution.ReviewOf, o.Reviews = &review.Schedule.Acquisition, review.JobID
	}
	o.Frozen = &learning.Enrollment{
		JobID:            id,
		BasisProposition: "P-1",
		Origin:           contracts.LearningOrigin{SourceID: sourceID, SourceDigest: sourceDigest, EventKey: id},
		Plan: learning.Plan{
			TaskFamily:        contracts.TaskFamily,
			CandidateRevision: o.Candidate,
			ObservationWindow: "one attempt, within its budget",
			Pairs:             cases,
			EnvironmentDigest: me.EnvironmentDigest,
			BaseMemoryDigest:  me.BaseMemoryDigest,
			ModelDigest:       me.ModelDigest,
			BudgetDigest:      me.BudgetDigest,
			ToolVersions:      me.ToolVersions,
			Alpha:             alpha,
			MinimumEffect:     minimumEffect,
			Execution:         execution,
		},
	}
	return nil
}

func timeText(ms int64) string { return time.UnixMilli(ms).UTC().Format(learning.TimeLayout) }
