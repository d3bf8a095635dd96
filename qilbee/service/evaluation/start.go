package evaluation

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/budget"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

// opening is an evaluation being staged.
type opening struct {
	*Service
	tx      *storage.Tx
	permit  access.Permit
	request contracts.EvaluationRequest
	suites  suite.Records
	// push, unless nil, is staged in the same change. It is prepared only once, however often tx starts again.
	push      *registry.Push
	tool      contracts.Tool
	candidate contracts.Artifact
	// hidden are the hidden cases that must pass.
	hidden []contracts.Case
	held   int // how many of the visible cases the tool holds already
}

// findCandidate finds or stages the artifact to evaluate, and guards its tool.
func (o *opening) findCandidate(ctx context.Context) (err error) {
	in, name := o.permit.In, o.request.Tool
	if o.request.Push != nil && o.push == nil {
		if o.push, err = o.registry.Prepare(ctx, o.permit.Caller, in.Scope, name, *o.request.Push); err != nil {
			return err
		}
	}
	if o.push != nil {
		o.tool, o.candidate, err = o.push.StageForEvaluation(ctx, o.tx)
		return err
	}
	tool, err := o.catalog.Tool(ctx, in, name)
	if err != nil {
		return err
	}
	reference := cmp.Or(o.request.Artifact, string(tool.Value.Latest), string(release.Baseline(tool.Value)))
	if reference == "" {
		const none = "%s has no revision: push one, or name a development's candidate with --artifact"
		return contracts.NotFound.Errorf(none, name)
	}
	if o.candidate, err = o.catalog.Artifact(ctx, in, name, reference); err != nil {
		return err
	}
	if restated := release.NoteEvaluation(&tool.Value, o.candidate); restated {
		tool.Put(o.tx)
	} else {
		tool.Guard(o.tx)
	}
	o.tool = tool.Value
	return nil
}

// start stages an evaluation unless one answers already, and returns the ID of whichever does.
func (o *opening) start(ctx context.Context, id string) (string, error) {
	policy, spec, err := o.checkCandidate(ctx)
	if err != nil {
		return "", err
	}
	if o.request.KeepRollbacks {
		if err := o.registry.CheckNotRolledBack(ctx, o.tool, o.candidate); err != nil {
			return "", err
		}
	}
	effective := spec
	effective.LiveEval = spec.LiveEval || o.request.LiveEval
	binding, err := o.BindBaseline(ctx, o.permit.In, o.tool, effective)
	if err != nil {
		return "", err
	}
	binding.Candidate, binding.Policy, binding.LiveEval = o.candidate.Digest, policy, effective != spec
	binding.Profile, binding.Harness = o.candidate.Profile, o.candidate.Runtime.Harness
	e := contracts.Evaluation{
		ID: id, Function: o.candidate.Function, Proposer: o.candidate.PushedBy, RequestedBy: o.permit.Caller.Subject,
		ReplacesCases: o.request.ReplaceCases, Doctests: len(o.examples()), Reason: o.request.Reason,
		Binding: binding, Hidden: &contracts.Hidden{Seed: rand.Text()},
	}
	if err := o.bindSuites(ctx, &e); err != nil {
		return "", err
	}
	if e.Candidate == e.Baseline && !e.AfterRevocation && o.tool.Release.Restores == 0 && o.request.Comparison == nil {
		released, err := evalstore.Evaluations.Find(ctx, o.store, e.Namespace, o.tool.Release.Decision)
		same := e.Suite == released.Value.Suite && e.HiddenSuite == released.Value.HiddenSuite
		if err != nil || (same && (e.Suite == o.tool.Suite || !e.ReplacesCases)) {
			return released.Value.ID, err // this very thing is what is released
		}
	}
	if err := o.bindHoldout(ctx, &e, spec); err != nil {
		return "", err
	}
	return o.openUnlessHeld(ctx, e, spec)
}

// checkCandidate refuses a candidate that may not run, and returns the policy in force, which it guards.
func (o *opening) checkCandidate(ctx context.Context) (policy contracts.Policy, spec contracts.PolicySpec, err error) {
	if err := release.CheckUsable(o.tool, o.candidate.Digest); err != nil {
		return policy, spec, err
	}
	if policy, err = o.catalog.Policy(ctx, o.tx, o.permit.In, o.tool); err != nil {
		return policy, spec, err
	}
	if err := release.CheckIsTool(o.candidate); err != nil {
		return policy, spec, err
	}
	if err := artifact.CheckNotDryRunCopy(o.candidate); err != nil {
		return policy, spec, err
	}
	if spec, err = o.records.Spec(ctx, o.permit.In, policy); err != nil {
		return policy, spec, err
	}
	return policy, spec, permission.Check(o.tool, permission.ToRun(o.candidate.Manifest))
}

// openUnlessHeld opens an evaluation unless another holds its binding (R1), and returns the ID of whichever does.
func (o *opening) openUnlessHeld(
	ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec,
) (string, error) {
	sum, err := digest.Of(e.Binding)
	if err != nil {
		return "", err
	}
	latest, err := evalstore.Bindings.Get(ctx, o.store, e.Namespace, sum.Hex())
	if err != nil {
		return "", err
	}
	if latest.Exists() {
		earlier, err := evalstore.Evaluations.Find(ctx, o.store, e.Namespace, latest.Value)
		if err != nil || decision.Holds(earlier.Value) {
			return latest.Value, err
		}
	}
	latest.Value = e.ID
	latest.Put(o.tx)
	if e.Move.Decision != "" {
		// A move spends no budget: its source was accepted already, so nobody can shape it into a guess.
		err = evalstore.Specs.Keep(ctx, o.store, o.tx, e.Namespace, e.Policy.Spec.Hex(), spec)
	} else if err = o.registry.Quota.Check(ctx, e.Tenant); err == nil {
		e.Attempt, err = o.spendBudgets(ctx, e, spec)
	}
	if err != nil {
		return "", err
	}
	return e.ID, o.open(ctx, e, spec)
}

// spendBudgets spends in the commit that starts an evaluation, so that nothing which
// happens afterwards gives it back. It returns the number of a paired attempt.
func (o *opening) spendBudgets(ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec) (int, error) {
	if e.Hidden != nil {
		allowance, err := budget.ReadAllowance(ctx, o.store, e.Namespace, o.tool)
		if err != nil {
			return 0, err
		}
		if err := allowance.Spend(o.tx, e); err != nil {
			return 0, err
		}
	}
	if spec.Rule != contracts.RulePaired {
		return 0, nil
	}
	errorBudget, err := budget.ReadErrors(ctx, o.store, e.Namespace, o.tool, e.Baseline)
	if err != nil {
		return 0, err
	}
	return errorBudget.Spend(o.tx), o.checkComparable(ctx, e, spec)
}

func (o *opening) open(ctx context.Context, e contracts.Evaluation, spec contracts.PolicySpec) error {
	e, err := decision.Start(e, spec, o.tx.Now)
	if err != nil {
		return err
	}
	job := evalstore.Evaluations.New(e.Namespace, e.ID, e)
	job.Rank = e.Tool + "/" + storage.Rank(o.tx.Now)
	if e.Comparison == "" { // otherwise it waits for its report
		job.Due = o.tx.Now
	}
	job.Put(o.tx)
	detail := map[string]string{
		"evaluation": e.ID,
		"candidate":  string(e.Candidate),
		"suite":      string(e.Suite),
		"cases":      strconv.Itoa(e.Cases),
		"attempt":    strconv.Itoa(e.Attempt),
	}
	if e.LiveEval {
		detail["live_eval"] = "true"
	}
	o.permit.Audit(o.tx, e.Tool, detail)
	return budget.TakePlace(ctx, o.store, o.tx, e.Namespace, e.ID)
}
