package learning

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

var (
	// A job's ID is part of records' keys and of URLs.
	jobIDPattern = regexp.MustCompile(`^[^\x00-\x1f\x7f]+$`)
	wakePattern  = regexp.MustCompile(`^wake/v1/[0-9a-f]{64}$`)
)

// Enrollment is a frozen cohort, with its origin.
type Enrollment struct {
	JobID            string                   `json:"job_id"`
	Plan             Plan                     `json:"plan"`
	BasisProposition string                   `json:"basis_proposition"`
	Origin           contracts.LearningOrigin `json:"origin"`
}

// Plan is all that a trial will do, fixed before its first attempt.
type Plan struct {
	TaskFamily        string            `json:"task_family"`
	CandidateRevision digest.Digest     `json:"candidate_revision"`
	EnvironmentDigest digest.Digest     `json:"environment_digest"`
	BaseMemoryDigest  digest.Digest     `json:"base_memory_digest"`
	ModelDigest       digest.Digest     `json:"model_digest"`
	BudgetDigest      digest.Digest     `json:"budget_digest"`
	ToolVersions      map[string]string `json:"tool_versions"`
	ObservationWindow string            `json:"observation_window"`
	Pairs             map[string]Case   `json:"pairs"`
	Alpha             float64           `json:"alpha"`
	MinimumEffect     float64           `json:"minimum_effect"`
	Execution         Execution         `json:"execution"`
}

// Execution is a plan's bounds. Its times are in TimeLayout.
type Execution struct {
	Workflow           Pin              `json:"workflow"`
	Budget             Budget           `json:"budget"`
	Cutoff             string           `json:"cutoff"`
	ReviewDueAt        string           `json:"review_due_at"`
	MaximumFailureRate float64          `json:"maximum_failure_rate"`
	ReviewOf           *contracts.Basis `json:"review_of"`
}

// SourcePin is the one plan source that a scope takes work from.
type SourcePin struct {
	ID     string
	Digest digest.Digest
}

// Check refuses a pin that is malformed.
func (p SourcePin) Check() error {
	return firstBroken(rule{
		isLabel(p.ID, maxLabel) && p.Digest.Valid(),
		"source_id must be 1 to 256 bytes, and source_digest a digest",
	})
}

// Check refuses an enrollment that is malformed, is from another source, or departs from the registered terms.
func (e Enrollment) Check(r Registration, executor Identity, source SourcePin, now time.Time) error {
	p, x, origin := e.Plan, e.Plan.Execution, e.Origin
	observer, err := ObserverConfiguration(x.Workflow, x.Budget)
	wellFormed, distinct := true, map[Case]bool{}
	for id, c := range p.Pairs {
		wellFormed = wellFormed && isLabel(id, 128) && isLabel(c.Seed, 128) && c.TaskDigest.Valid() &&
			c.InitialStateDigest.Valid()
		distinct[c] = true
	}
	return firstBroken(
		rule{
			len(e.JobID) <= 128 && jobIDPattern.MatchString(e.JobID),
			"job_id must be 1 to 128 bytes, with no control character",
		},
		rule{
			isLabel(e.BasisProposition, maxLabel) && isLabel(origin.EventKey, maxLabel) &&
				isLabel(p.ObservationWindow, maxLabel),
			"basis_proposition, event_key and observation_window must each be 1 to 256 bytes",
		},
		rule{
			origin.SourceID == source.ID && origin.SourceDigest == source.Digest,
			"its origin is not the configured source",
		},
		rule{origin.TriggerRef == nil || isLabel(*origin.TriggerRef, maxLabel), "trigger_ref must be 1 to 256 bytes"},
		rule{
			origin.GateWakeRef == nil || (origin.TriggerRef != nil && wakePattern.MatchString(*origin.GateWakeRef)),
			"a gate is wake/v1/ and 64 hexadecimal digits, and has a trigger",
		},
		rule{
			p.TaskFamily == r.TaskFamily && p.CandidateRevision.Valid(),
			"it is of another family, or its candidate_revision is not an artifact's digest",
		},
		rule{p.Fits(executor), "its environment, base memory, model, budget or tools are not the executor's"},
		rule{
			p.Alpha == r.Alpha && p.MinimumEffect == r.MinimumEffect && x.MaximumFailureRate == r.MaximumFailureRate &&
				x.Budget == r.Budget,
			"its thresholds or budget are not the registered ones",
		},
		rule{
			err == nil && observer == r.Observer.ConfigurationDigest &&
				x.Workflow.ArtifactRef == "kip:artifact:"+string(x.Workflow.ContentDigest),
			"its workflow is not the one that the observer verifies",
		},
		rule{
			len(p.Pairs) >= r.MinimumPairs && len(p.Pairs) <= r.MaximumPairs,
			"its number of pairs is outside the registered bounds",
		},
		rule{wellFormed && len(distinct) == len(p.Pairs), "a pair is malformed, or repeats another's case"},
		rule{Time(x.Cutoff).After(now), "its cutoff is not in the future, or not written like " + TimeLayout},
		rule{Time(x.ReviewDueAt).After(Time(x.Cutoff)), "its review_due_at is not after its cutoff"},
	)
}

// Comparison is the rule that judges the plan's job.
func (p Plan) Comparison(job Job) decision.Hoeffding {
	return decision.Hoeffding{
		Alpha:              p.Alpha,
		MinimumEffect:      p.MinimumEffect,
		MaximumFailureRate: p.Execution.MaximumFailureRate,
		Pairs:              job.Pairs,
	}
}

// Fits reports whether the plan is for the executor as it is now.
func (p Plan) Fits(executor Identity) bool {
	return p.EnvironmentDigest == executor.EnvironmentDigest && p.BaseMemoryDigest == executor.BaseMemoryDigest &&
		p.ModelDigest == executor.ModelDigest &&
		p.BudgetDigest == executor.BudgetDigest &&
		maps.Equal(p.ToolVersions, executor.ToolVersions)
}

// CheckFresh refuses a review's plan unless it is later than an earlier one, and shares no case with it.
func (p Plan) CheckFresh(earlier Plan) error {
	used := slices.Collect(maps.Values(earlier.Pairs))
	repeats := slices.ContainsFunc(
		slices.Collect(maps.Values(p.Pairs)), func(c Case) bool { return slices.Contains(used, c) },
	)
	later := Time(p.Execution.Cutoff).After(Time(earlier.Execution.Cutoff))
	return firstBroken(
		rule{later, "a review's cutoff must be later than the earlier job's"},
		rule{!repeats, "a review must not repeat a case"},
	)
}

// Header is the envelope of one of the plan's attempts.
func (p Plan) Header(a contracts.LearningAttempt) Header {
	return Header{
		Format:            Format,
		DispatchID:        a.DispatchID,
		AttemptRef:        a.AttemptRef,
		TaskRef:           a.TaskRef,
		FencingToken:      a.Fence,
		DeadlineMS:        a.DeadlineMS,
		Case:              p.Pairs[a.Pair],
		EnvironmentDigest: p.EnvironmentDigest,
		ModelDigest:       p.ModelDigest,
		BaseMemoryDigest:  p.BaseMemoryDigest,
		ToolVersions:      p.ToolVersions,
		Budget:            p.Execution.Budget,
	}
}

// Check refuses a world that is not the one which a header asked for.
func (r Reset) Check(h Header, executor Identity) error {
	return firstBroken(
		rule{
			Digests(h, r.RequestDigest) && SameJSON(r.Identity, executor),
			"the reset answers another request, or comes from another executor",
		},
		rule{
			r.InitialStateDigest == h.Case.InitialStateDigest && Digests(r.Task, h.Case.TaskDigest),
			"the reset gave another task or world than the case's",
		},
	)
}
