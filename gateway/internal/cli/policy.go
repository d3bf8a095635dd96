package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"errors"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) policy() *cobra.Command {
	return newParent("policy", "Set, show and renew release policies", a.policySet(), a.policyShow(), a.policyRenew())
}

func (a *app) policyShow() *cobra.Command {
	cmd := newCommand("show [NAME]", "Show a tool's policy and error budget, or the scope's policy")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		return a.printPolicy(a.client.Policy(ctx, optional(args, 0)))
	})
}

func (a *app) policyRenew() *cobra.Command {
	cmd := newCommand("renew NAME", "Give a tool a fresh error budget, and more evaluations on hidden cases")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		return a.printPolicy(a.client.Renew(ctx, args[0], client.NewID()))
	})
}

func (a *app) policySet() *cobra.Command {
	var spec contracts.PolicySpec
	var holdout, reviewSuite, scorer string
	var failureRate float64
	var autoRepair bool
	repairs := contracts.RepairBudget{}.WithDefaults()
	var cpu, wall, reviewEvery time.Duration
	cmd := newCommand("set [NAME] --rule RULE", "Set the policy of a tool, or of the scope's tools that have none")
	flags := cmd.Flags()
	flags.StringVar(&spec.Rule, "rule", "", "the rule that decides: "+contracts.RuleSuite+" or "+contracts.RulePaired)
	flags.StringVar(&holdout, "holdout", "", "a `file` of cases to keep hidden, or the digest of a stored suite")
	flags.StringVar(&spec.Evaluator, "evaluator", "", "in place of a holdout, the `subject` of an outside evaluator")
	flags.StringVar(&scorer, "scorer", "", "a `tool` that scores outputs, as NAME or NAME@DIGEST")
	flags.Float64Var(&spec.Alpha, "alpha", 0, "the error budget (default 0.05)")
	flags.Float64Var(&spec.MinEffect, "min-effect", 0, "the mean gain that a candidate must exceed")
	flags.Float64Var(&failureRate, "max-failure-rate", 0,
		"the largest `share` of the holdout on which the candidate may score 0")
	flags.DurationVar(&cpu, "max-mean-cpu", 0, "a ceiling on the candidate's mean processor time")
	flags.DurationVar(&wall, "max-p95-time", 0, "a ceiling on the 95th percentile of the candidate's time")
	flags.BoolVar(&spec.SeparatePublisher, "separate-publisher", false, "whoever pushed a revision may not publish it")
	flags.BoolVar(&spec.NoReplay, "no-replay", false, "publish without replaying recent calls")
	flags.BoolVar(&spec.SeparateAcceptor, "separate-acceptor", false,
		"whoever pushed a revision may not accept its changed answers")
	flags.BoolVar(&autoRepair, "auto-repair", false,
		"have a model repair each new group of bugs, and leave the candidate for review")
	flags.IntVar(&repairs.Attempts, "repair-attempts", repairs.Attempts,
		"the most model calls that those repairs may make in a day")
	flags.Int64Var(&repairs.Tokens, "repair-tokens", repairs.Tokens,
		"the most tokens that those repairs may use in a day")
	flags.BoolVar(&spec.LiveEval, "live-eval", false,
		"let unreleased revisions use the network, and evaluations have the tool's secrets")
	flags.BoolVar(&spec.HiddenWithNetwork, "hidden-with-network", false,
		"give hidden cases even to a tool with network access")
	flags.BoolVar(&spec.SafetySignals, "safety-signals", false,
		"let a safety key revoke a revision, so that the tool falls back to an earlier release")
	flags.StringVar(&reviewSuite, "review-suite", "",
		"a `file` of hidden cases on which to review the current release, or the digest of a stored suite")
	flags.DurationVar(&reviewEvery, "review-every", 0, "the time between reviews")
	flags.Float64Var(&spec.Review.MaxFailureRate, "review-max-failure-rate", 0,
		"the largest `share` of the review suite that a release may fail")
	requireFlags(cmd, "rule")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		tool, artifact, _ := strings.Cut(scorer, "@")
		spec.Scorer = contracts.Scorer{Tool: tool, Artifact: digest.Digest(artifact)}
		spec.Holdout = digest.Digest(holdout)
		spec.MaxMeanCPUMS, spec.MaxP95WallMS = cpu.Milliseconds(), wall.Milliseconds()
		spec.Review.Suite, spec.Review.EveryMS = digest.Digest(reviewSuite), reviewEvery.Milliseconds()
		given := cmd.Flags().Changed
		if given("max-failure-rate") {
			spec.MaxFailureRate = &failureRate
		}
		// To the server, zero would be the default or no ceiling.
		if (given("alpha") && spec.Alpha == 0) || (given("max-mean-cpu") && cpu < time.Millisecond) ||
			(given("max-p95-time") && wall < time.Millisecond) {
			return contracts.InvalidRequest.Errorf("alpha must be above 0, and a ceiling at least 1ms")
		}
		if reviewSuite == "" && (given("review-every") || given("review-max-failure-rate")) {
			return contracts.InvalidRequest.Errorf("a review needs --review-suite")
		}
		switch {
		case repairs.Attempts < 1 || repairs.Tokens < 1:
			return contracts.InvalidRequest.Errorf("--repair-attempts and --repair-tokens must be positive")
		case autoRepair:
			spec.AutoRepair = &repairs
		case given("repair-attempts") || given("repair-tokens"):
			return contracts.InvalidRequest.Errorf("a budget for repairs needs --auto-repair")
		}
		if err := spec.WithDefaults().Check(); err != nil {
			return err
		}
		return a.setPolicy(ctx, optional(args, 0), spec)
	})
}

func (a *app) setPolicy(ctx context.Context, tool string, spec contracts.PolicySpec) error {
	if err := a.storeSuite(ctx, "holdout", &spec.Holdout); err != nil {
		return err
	}
	if err := a.storeSuite(ctx, "review suite", &spec.Review.Suite); err != nil {
		return err
	}
	before, err := a.client.Policy(ctx, tool)
	if err != nil && !errors.Is(err, contracts.NotFound) {
		return err
	}
	after, err := a.client.SetPolicy(ctx, tool, spec)
	if lost := lostSettings(before.Parameters, after.Parameters); err == nil && len(lost) > 0 {
		a.note("this replaces the whole policy, which no longer has %s", commas(lost))
	}
	return a.printPolicy(after, err)
}

// lostSettings names what one policy sets, and the next leaves out.
func lostSettings(before, after contracts.PolicySpec) []string {
	settings := func(spec contracts.PolicySpec) (members map[string]any) {
		text, _ := strictjson.Marshal(spec)
		_ = strictjson.Unmarshal(text, &members)
		return members
	}
	kept := settings(after)
	return slices.DeleteFunc(
		slices.Sorted(maps.Keys(settings(before))),
		func(name string) bool { return kept[name] != nil },
	)
}

// storeSuite replaces the name of a file with the digest of its cases, which it stores as a hidden suite.
func (a *app) storeSuite(ctx context.Context, role string, suite *digest.Digest) error {
	if *suite == "" || suite.Valid() {
		return nil
	}
	stored, err := a.createHoldout(ctx, string(*suite))
	if err == nil {
		*suite = stored.Digest
		a.note("the %s has %s", role, count(stored.Cases, "distinct case"))
	}
	return err
}

func (a *app) printPolicy(status contracts.PolicyStatus, err error) error {
	if err != nil {
		return err
	}
	parameters, err := strictjson.Marshal(status.Parameters)
	if err != nil {
		return err
	}
	return a.print(status, func() {
		a.say("the policy is %s, at revision %d\nparameters: %s", status.Rule, status.Revision, parameters)
		if status.NextAlpha > 0 {
			a.say("%d attempts have been made against the current baseline, and the next gets alpha %.3g",
				status.Attempts, status.NextAlpha)
		}
		if status.HiddenLeft != nil {
			a.say("%d of %d evaluations on hidden cases are left against the current baseline",
				*status.HiddenLeft, contracts.MaxHiddenEvaluations)
		}
	})
}
