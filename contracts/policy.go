package contracts

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// The release rules.
const (
	// RuleSuite accepts a candidate that passes every case within its limits.
	RuleSuite = "suite.v1"
	// RulePaired also needs a confident gain over the baseline, on a hidden holdout.
	RulePaired = "paired.v1"
	// RuleMove accepts unchanged source that does no worse under another profile. No policy can name it.
	RuleMove = "move.v1"
	// RuleHoeffding judges the learning runtime's procedures, and never a tool.
	RuleHoeffding = "paired-hoeffding.v1"
)

// MaxHiddenEvaluations is how many evaluations may run hidden cases against one baseline, until a renewal.
const MaxHiddenEvaluations = 20

// Policy names the release rule in force for a tool.
type Policy struct {
	Rule string `json:"rule"`
	// Revision counts the changes, so that a decision does not come back into force when an old rule does.
	Revision  int           `json:"revision"`
	Spec      digest.Digest `json:"spec,omitzero" doc:"Left out for the default: suite.v1 with no parameters."`
	LiveEval  bool          `json:"live_eval,omitzero" doc:"As in its parameters."`
	Inherited bool          `json:"inherited,omitzero" doc:"Whether it is the scope's."`
}

// PolicySpec is a rule with its parameters. A ceiling that is left out is none.
type PolicySpec struct {
	Rule string `json:"rule" enum:"suite.v1,paired.v1,move.v1" doc:"move.v1 appears only in the export of a move's decision."`

	MaxMeanCPUMS      int64 `json:"max_mean_cpu_ms,omitzero" doc:"Ceiling on the candidate's cost."`
	MaxP95WallMS      int64 `json:"max_p95_wall_ms,omitzero" doc:"Ceiling on its latency."`
	SeparatePublisher bool  `json:"separate_publisher,omitzero" doc:"Whoever pushed a revision may not publish it."`
	LiveEval          bool  `json:"live_eval,omitzero" doc:"Let drafts, and the cases of evaluations that have no http, use the network, with real effects. Give evaluations the tool's secrets."`
	HiddenWithNetwork bool  `json:"hidden_with_network,omitzero" doc:"Let hidden cases run with real network access, through which the tool can leak them."`

	NoReplay         bool          `json:"no_replay,omitzero" doc:"Publish with no replay of recent calls."`
	SeparateAcceptor bool          `json:"separate_acceptor,omitzero" doc:"Whoever pushed a revision may not accept its changed answers."`
	AutoRepair       *RepairBudget `json:"auto_repair,omitzero" doc:"Start a repair for each new group of bugs."`

	SafetySignals bool         `json:"safety_signals,omitzero" doc:"Let a key with safety revoke an artifact, and the tool fall back."`
	Review        ReviewPolicy `json:"review,omitzero"`

	// The rest are for paired.v1, which needs a holdout or an evaluator.
	Holdout        digest.Digest `json:"holdout,omitzero" doc:"A hidden suite of this scope."`
	Evaluator      string        `json:"evaluator,omitzero" doc:"The subject of an outside harness, which reports the outcomes."`
	Scorer         Scorer        `json:"scorer,omitzero"`
	Alpha          float64       `json:"alpha,omitzero" doc:"The error budget; 0.05 by default."`
	MinEffect      float64       `json:"min_effect,omitzero"`
	MaxFailureRate *float64      `json:"max_failure_rate,omitzero" doc:"Ceiling on the share of the holdout on which the candidate scores 0."`
}

// RepairBudget is what the repairs that the platform starts may spend in a day, by UTC.
// The tools that follow their scope's policy share one.
type RepairBudget struct {
	Attempts int   `json:"attempts,omitzero" doc:"10 by default."`
	Tokens   int64 `json:"tokens,omitzero" doc:"800,000 by default."`
}

// WithDefaults fills in what the budget leaves out, with enough for two developments that use all of theirs.
func (b RepairBudget) WithDefaults() RepairBudget {
	one := DefaultBudget()
	return RepairBudget{Attempts: cmp.Or(b.Attempts, 2*one.Attempts), Tokens: cmp.Or(b.Tokens, 2*one.Tokens)}
}

// Scorer is a tool that gives an output a score from 0 to 1. It is called with
// input, output and expected.
type Scorer struct {
	Tool     string        `json:"tool"`
	Artifact digest.Digest `json:"artifact,omitzero" doc:"In a request, by default the tool's current release."`
}

// WithDefaults fills in what the spec leaves out.
func (s PolicySpec) WithDefaults() PolicySpec {
	if s.Rule == RulePaired {
		s.Alpha = cmp.Or(s.Alpha, 0.05)
	}
	if s.AutoRepair != nil {
		s.AutoRepair = new(s.AutoRepair.WithDefaults())
	}
	return s
}

// Check refuses an unknown rule, and parameters that do not fit the rule.
func (s PolicySpec) Check() error {
	bare := PolicySpec{
		Rule:              s.Rule,
		MaxMeanCPUMS:      s.MaxMeanCPUMS,
		MaxP95WallMS:      s.MaxP95WallMS,
		SeparatePublisher: s.SeparatePublisher,
		LiveEval:          s.LiveEval,
		HiddenWithNetwork: s.HiddenWithNetwork,
		NoReplay:          s.NoReplay,
		SeparateAcceptor:  s.SeparateAcceptor,
		AutoRepair:        s.AutoRepair,
		SafetySignals:     s.SafetySignals,
		Review:            s.Review,
	}
	if err := s.Review.check(s.Holdout); err != nil {
		return err
	}
	switch rate := *cmp.Or(s.MaxFailureRate, new(float64)); {
	case s.Rule == RuleHoeffding:
		return UnknownPolicy.Errorf(
			"%s is for the learning runtime's procedures; a tool's rule is %s or %s", s.Rule, RuleSuite, RulePaired,
		)
	case s.Rule == RuleMove:
		return UnknownPolicy.Errorf(
			"%s judges only moves between profiles; a tool's rule is %s or %s", s.Rule, RuleSuite, RulePaired,
		)
	case s.Rule != RuleSuite && s.Rule != RulePaired:
		return UnknownPolicy.Errorf(
			"this server does not know the rule %.80q; it knows %s and %s", s.Rule, RuleSuite, RulePaired,
		)
	case min(s.MaxMeanCPUMS, s.MaxP95WallMS) < 0:
		return InvalidRequest.Errorf("a ceiling must not be negative")
	case s.AutoRepair != nil && (s.AutoRepair.Attempts < 0 || s.AutoRepair.Tokens < 0):
		return InvalidRequest.Errorf("the budget for repairs must be positive")
	case s.Rule == RuleSuite && s != bare:
		return InvalidRequest.Errorf(
			"a holdout, an evaluator, a scorer, alpha, a minimum effect and a failure rate go with %s", RulePaired,
		)
	case s.Rule == RuleSuite:
		return nil
	case (s.Holdout == "") == (s.Evaluator == ""):
		return InvalidRequest.Errorf("%s needs either a holdout or an outside evaluator", RulePaired)
	case !(s.Alpha > 0 && s.Alpha <= 0.5 && s.MinEffect >= 0 && s.MinEffect < 1 && rate >= 0 && rate <= 1):
		return InvalidRequest.Errorf(
			"alpha must be above 0 and at most 0.5, the minimum effect from 0 to below 1, and the failure rate from 0 to 1",
		)
	case s.Evaluator != "" && s.Scorer != (Scorer{}):
		return InvalidRequest.Errorf("an outside evaluator gives its own scores, so it takes no scorer")
	case s.Evaluator != "":
		return CheckSubject(s.Evaluator)
	}
	return nil
}

// PolicyStatus is the policy in force, and what is left of its error budget.
type PolicyStatus struct {
	Policy
	Parameters PolicySpec `json:"parameters"`
	Attempts   int        `json:"attempts" doc:"Evaluations started against the current baseline since the budget was renewed."`
	NextAlpha  float64    `json:"next_alpha,omitzero" doc:"What the next one would spend."`
	// HiddenLeft is nil for a scope, and for a tool whose evaluations have nothing hidden.
	HiddenLeft *int `json:"hidden_evaluations_left,omitzero" doc:"How many more evaluations may run hidden cases against the current baseline."`
}
