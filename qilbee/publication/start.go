package publication

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// opening is an evaluation being staged. Its change already guards the tool.
type opening struct {
	*Service
	tx        *storage.Tx
	permit    access.Permit
	request   contracts.EvaluationRequest
	tool      contracts.Tool
	candidate contracts.Artifact
	// push, unless nil, is staged in the same change.
	push *registry.Push
}

// start stages an evaluation unless one answers already, and returns the ID of whichever does.
func (o opening) start(ctx context.Context, id string) (string, error) {
	policy, err := o.catalog.Policy(ctx, o.tx, o.permit.In, o.tool)
	if err := cmp.Or(err, checkIsTool(o.candidate)); err != nil {
		return "", err
	}
	spec, err := o.spec(ctx, o.permit.In, policy)
	if err := cmp.Or(
		err,
		permission.Check(o.tool, permission.ToRun(o.candidate.Manifest)),
		permission.CheckLive(o.candidate.Manifest, policy),
	); err != nil {
		return "", err
	}
	binding, err := o.bindBaseline(ctx, o.permit.In, o.tool, spec)
	if err != nil {
		return "", err
	}
	binding.Candidate, binding.Policy = o.candidate.Digest, policy
	binding.Profile, binding.Harness = o.candidate.Profile, o.candidate.Runtime.Harness
	e := contracts.Evaluation{
		ID: id, Function: o.candidate.Function, Proposer: o.candidate.PushedBy, RequestedBy: o.permit.Caller.Subject,
		ReplacesCases: o.request.ReplaceCases, Doctests: len(o.examples()),
		Binding: binding, Hidden: &contracts.Hidden{Seed: rand.Text()},
	}
	if err := o.bindSuites(ctx, &e); err != nil {
		return "", err
	}
	if e.Candidate == e.Baseline && !e.AfterRevocation && o.tool.Release.Restores == 0 && o.request.Comparison == nil {
		released, err := evaluations.Find(ctx, o.store, e.Namespace, o.tool.Release.Decision)
		if err != nil || (e.Suite == released.Value.Suite && e.HiddenSuite == released.Value.HiddenSuite) {
			return released.Value.ID, err // this very thing is what is released
		}
	}
	if err := o.bindHoldout(ctx, &e, spec); err != nil {
		return "", err
	}
	latest, holder, err := o.holder(ctx, e.Binding)
	if err != nil || holder != "" {
		return holder, err
	}
	latest.Value = id
	latest.Put(o.tx)
	return id, o.open(ctx, e, spec)
}

// open spends the attempt in the commit that starts it, so that nothing which happens afterwards gives it back.
func (o opening) open(ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec) error {
	// A move runs source that was accepted already, so nobody can shape it into a guess.
	if e.Hidden != nil && e.Move.Decision == "" {
		allowance, err := o.allowance(ctx, e.Namespace, o.tool)
		if err != nil {
			return err
		}
		if err := allowance.spend(o.tx, e); err != nil {
			return err
		}
	}
	if spec.Rule == contracts.RulePaired {
		budget, err := o.budget(ctx, e.Namespace, o.tool, e.Baseline)
		if err := cmp.Or(err, o.checkComparable(ctx, e, spec)); err != nil {
			return err
		}
		e.Attempt = budget.spend(o.tx)
	}
	e, err := decision.Start(e, spec, o.tx.Now)
	job := evaluations.New(e.Namespace, e.ID, e)
	job.Rank = e.Tool + "/" + storage.Rank(o.tx.Now)
	if e.Comparison == "" { // otherwise it waits for its report
		job.Due = o.tx.Now
	}
	job.Put(o.tx)
	o.permit.Audit(o.tx, e.Tool, map[string]string{
		"evaluation": e.ID,
		"candidate":  string(e.Candidate),
		"suite":      string(e.Suite),
		"cases":      strconv.Itoa(e.Cases),
		"attempt":    strconv.Itoa(e.Attempt),
	})
	return cmp.Or(err, o.takePlace(ctx, o.tx, e.Namespace, e.ID))
}

// checkComparable keeps an attempt from being spent where the baseline or the scorer has lost its runtime.
func (o opening) checkComparable(ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec) error {
	check := func(tool string, code digest.Digest, remedy string) error {
		if code == "" {
			return nil
		}
		found, err := o.catalog.Artifact(ctx, e.Namespace, tool, string(code))
		if err != nil {
			return err
		}
		profile, err := o.registry.Profiles.Spec(ctx, found.Profile)
		if err == nil && o.registry.Executors.LacksRuntime(ctx, profile) {
			err = contracts.NoExecutor.Errorf(
				"no executor has the runtime of artifact %s of %s, %s: %s", code.Short(), tool, profile.Runtime.Name,
				remedy,
			)
		}
		return err
	}
	return cmp.Or(
		check(e.Tool, e.Baseline, "have it moved to a current profile, or revoke it"),
		check(spec.Scorer.Tool, spec.Scorer.Artifact, "set the policy again, with a scorer that has been moved"),
	)
}

// bindSuites refuses a new case that the candidate cannot take, which is a slip
// in the file. A held case that it cannot take is a regression, and fails.
func (o opening) bindSuites(ctx context.Context, e *contracts.Evaluation) error {
	visible, errVisible := o.Held(ctx, o.tx, e.Namespace, o.tool)
	hidden, errHidden := o.heldHidden(ctx, o.tx, e.Namespace, o.tool)
	limits, errProfile := o.limits(ctx)
	check, errCheck := artifact.InputCheck(o.candidate.Manifest, limits)
	if err := cmp.Or(errVisible, errHidden, errProfile, errCheck); err != nil {
		return err
	}
	// Whoever replaces the cases may never have seen the hidden ones, so those go only for others.
	if o.request.ReplaceCases {
		if visible = nil; hasHidden(o.request.Cases) {
			hidden = nil
		}
	}
	admit := func(c contracts.Case) error { return check(c.Input) }
	visible, errVisible = decision.Extend(visible, o.request.Cases, false, admit)
	if errVisible == nil {
		visible, errVisible = o.withOwnCases(ctx, visible, admit)
	}
	hidden, errHidden = decision.Extend(hidden, o.request.Cases, true, admit)
	sum, errSum := o.stageVisible(ctx, o.tx, e.Namespace, e.Tool, visible)
	if err := cmp.Or(errVisible, errHidden, errSum); err != nil {
		return err
	}
	e.Suite, e.Cases, e.Hidden.Cases = sum, len(visible), len(hidden)
	if len(hidden) > 0 {
		e.HiddenSuite, errHidden = o.bindHidden(ctx, hidden)
	}
	return errHidden
}

// bindHidden keeps the tool's hidden suite if that is unchanged, which needs no record that other tools share.
func (o opening) bindHidden(ctx context.Context, cases []contracts.Case) (digest.Digest, error) {
	if !hasHidden(o.request.Cases) {
		held, err := o.hiddenSuite(ctx, o.permit.In, o.tool.HiddenSuite)
		if err != nil || len(held.Cases) == len(cases) {
			return o.tool.HiddenSuite, err
		}
	}
	return o.stageHidden(ctx, o.tx, o.permit.In, cases)
}

// withOwnCases adds the cases that come with the candidate itself.
func (o opening) withOwnCases(
	ctx context.Context, cases []contracts.Case, admit func(contracts.Case) error,
) (_ []contracts.Case, err error) {
	if examples := o.examples(); len(examples) > 0 {
		if cases, err = decision.Extend(cases, examples, false, admit); err != nil {
			return nil, contracts.Wrap(err, "the doctests")
		}
	}
	developed, err := attached.Get(ctx, o.store, o.permit.In, suiteID(o.tool.Name, o.candidate.Digest))
	if err != nil || !developed.Exists() || o.request.ReplaceCases {
		return cases, err
	}
	developed.Guard(o.tx) // against an erasure
	cases, err = decision.Extend(cases, developed.Value, false, admit)
	return cases, contracts.Wrap(err, "the cases that it was developed for")
}

func (o opening) limits(ctx context.Context) (contracts.Limits, error) {
	if o.push != nil {
		return o.push.Limits(), nil
	}
	profile, err := o.registry.Profiles.Spec(ctx, o.candidate.Profile)
	return profile.Limits, err
}

// examples are the cases that the request takes from the candidate's own documentation.
func (o opening) examples() []contracts.Case {
	if !o.request.Doctests || o.push == nil {
		return nil
	}
	return o.push.Examples()
}

func hasHidden(cases []contracts.Case) bool {
	return slices.ContainsFunc(cases, func(c contracts.Case) bool { return c.Hidden })
}

// bindHoldout adds the policy's holdout or its evaluator's comparison, and drops e.Hidden if nothing is hidden.
func (o opening) bindHoldout(ctx context.Context, e *contracts.Evaluation, spec contracts.PolicySpec) error {
	holdout, err := o.holdout(ctx, e.Namespace, e.Tool, spec.Holdout)
	e.Hidden.Holdout = len(holdout.Cases)
	switch comparison := o.request.Comparison; {
	case err != nil:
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
	if e.Baseline != "" {
		baseline, err := o.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Baseline))
		if err := cmp.Or(err, checkSealed(spec, baseline)); err != nil {
			return err
		}
	}
	return checkSealed(spec, o.candidate)
}

// holder returns a binding's row, and the evaluation, if any, that holds the binding.
func (s *Service) holder(
	ctx context.Context, binding contracts.Binding,
) (latest storage.Row[string], id string, err error) {
	sum, err := digest.Of(binding)
	if err == nil {
		latest, err = bindings.Get(ctx, s.store, binding.Namespace, sum.Hex())
	}
	if err != nil || !latest.Exists() {
		return latest, "", err
	}
	earlier, err := evaluations.Find(ctx, s.store, binding.Namespace, latest.Value)
	if err == nil && decision.Holds(earlier.Value) {
		id = latest.Value
	}
	return latest, id, err
}
