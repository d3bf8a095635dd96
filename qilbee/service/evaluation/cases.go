package evaluation

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

// bindSuites refuses a new case that the candidate cannot take, which is a slip
// in the file. A held case that it cannot take is a regression, and fails.
func (o *opening) bindSuites(ctx context.Context, e *contracts.Evaluation) error {
	admit, err := o.inputCheck(ctx)
	if err != nil {
		return err
	}
	visible, err := o.visibleCases(ctx, admit)
	if err != nil {
		return err
	}
	hidden, err := o.suites.CopyHidden(ctx, o.tx, o.tool)
	if err != nil {
		return err
	}
	// Whoever replaces the cases may never have seen the hidden ones, so those go only for others.
	if o.request.ReplaceCases && decision.HasHidden(o.request.Cases) {
		hidden = nil
	}
	if hidden, err = decision.Extend(hidden, o.request.Cases, true, admit); err != nil {
		return err
	}
	e.Cases, e.NewCases, e.Hidden.Cases, o.hidden = len(visible), new(len(visible)-o.held), len(hidden), hidden
	if e.Suite, err = o.suites.StageVisible(ctx, o.tx, e.Tool, visible); err != nil || len(hidden) == 0 {
		return err
	}
	e.HiddenSuite, err = o.bindHidden(ctx, hidden)
	return err
}

// inputCheck returns the check that the candidate takes a case's input.
func (o *opening) inputCheck(ctx context.Context) (_ func(contracts.Case) error, err error) {
	var profile contracts.ProfileSpec
	if o.push != nil {
		profile.Limits = o.push.Limits()
	} else if profile, err = o.registry.Profiles.Spec(ctx, o.candidate.Profile); err != nil {
		return nil, err
	}
	check, err := artifact.InputCheck(o.candidate.Manifest, profile.Limits)
	return func(c contracts.Case) error { return check(c.Input) }, err
}

// visibleCases are those that the tool holds, the request's, and those that come with the candidate itself.
func (o *opening) visibleCases(ctx context.Context, admit func(contracts.Case) error) ([]contracts.Case, error) {
	held, err := o.suites.CopyVisible(ctx, o.tx, o.tool)
	if err != nil {
		return nil, err
	}
	if o.request.ReplaceCases {
		held = nil
	}
	o.held = len(held)
	cases, err := decision.Extend(held, o.request.Cases, false, admit)
	if err != nil {
		return nil, err
	}
	if examples := o.examples(); len(examples) > 0 {
		if cases, err = decision.Extend(cases, examples, false, admit); err != nil {
			return nil, contracts.Wrap(err, "the doctests")
		}
	}
	developed, err := o.suites.Attached(ctx, o.tool.Name, o.candidate.Digest)
	if err != nil || !developed.Exists() || o.request.ReplaceCases {
		return cases, err
	}
	developed.Guard(o.tx) // against an erasure
	cases, err = decision.Extend(cases, developed.Value, false, admit)
	return cases, contracts.Wrap(err, "the cases that it was developed for")
}

// examples are the cases that the request takes from the candidate's own documentation.
func (o *opening) examples() []contracts.Case {
	if !o.request.Doctests || o.push == nil {
		return nil
	}
	return o.push.Examples()
}

// bindHidden keeps the tool's hidden suite if that is unchanged, which needs no record that other tools share.
func (o *opening) bindHidden(ctx context.Context, cases []contracts.Case) (digest.Digest, error) {
	if !decision.HasHidden(o.request.Cases) {
		held, err := o.suites.Hidden(ctx, o.tool.HiddenSuite)
		if err != nil || len(held.Cases) == len(cases) {
			return o.tool.HiddenSuite, err
		}
	}
	return o.suites.StageHidden(ctx, o.tx, cases)
}

// bindHoldout adds the policy's holdout or its evaluator's comparison, and drops e.Hidden if nothing is hidden.
func (o *opening) bindHoldout(ctx context.Context, e *contracts.Evaluation, spec contracts.PolicySpec) error {
	holdout, err := o.suites.Hidden(ctx, spec.Holdout)
	e.Hidden.Holdout = len(holdout.Cases)
	switch comparison := o.request.Comparison; {
	case err != nil:
	case holdout.HasErased(): // an attempt on what remains would be spent in vain
		err = contracts.ReferenceMismatch.Errorf("an erasure took part of the holdout of %s: an administrator must "+
			"set its policy again with another --holdout; qilbee suite show %s prints what remains", e.Tool, spec.Holdout)
	case comparison == nil && spec.Evaluator != "":
		err = contracts.ReferenceMismatch.Errorf(
			"the policy of %s leaves evaluations to the harness of %s: push the revision, and have that compare it",
			e.Tool, spec.Evaluator,
		)
	case comparison != nil && spec.Evaluator != e.RequestedBy:
		err = o.gate.Refuse(ctx, o.permit, "the policy of %s does not name this subject as its evaluator", e.Tool)
	case comparison != nil:
		e.Hidden.Comparison, e.Hidden.Holdout = comparison, len(comparison.Tasks)
		e.Comparison, err = digest.Of(comparison)
		err = cmp.Or(decision.CheckComparison(*comparison, e.Binding, o.candidate.Runtime), err)
	}
	if err != nil || e.Hidden.Cases+e.Hidden.Holdout == 0 {
		e.Hidden = nil
		return err
	}
	if e.AfterRevocation && e.Baseline == "" {
		if e.Hidden.Floor, err = o.floor(ctx, spec); err != nil {
			return err
		}
	}
	spec.LiveEval = e.Live()
	return o.checkNetwork(ctx, *e, spec, holdout.Cases)
}

// checkNetwork keeps hidden cases from being sent out (R6), and the baseline
// from losing on the holdout only because its requests have no answers.
func (o *opening) checkNetwork(
	ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec, holdout []contracts.Case,
) (err error) {
	hidden := slices.Concat(o.hidden, holdout)
	run := permission.Rerun{Artifact: o.candidate, Hidden: hidden, Harness: e.Comparison != ""}
	if err := run.Check(spec); err != nil || e.Baseline == "" {
		return err
	}
	run.NeedsLive = permission.LacksExchanges(holdout)
	if run.Artifact, err = o.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Baseline)); err != nil {
		return err
	}
	return contracts.Wrap(run.Check(spec), "the baseline")
}
