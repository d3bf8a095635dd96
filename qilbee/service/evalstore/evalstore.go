// Package evalstore holds the records of evaluations: each one, the policy's parameters that it is bound
// to, and the results of its cases. It is for services that have authorised their caller.
package evalstore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

// The tables that other services write.
const (
	Evaluations storage.Table[contracts.Evaluation] = "evaluation"
	// Requests maps the ID of each request to the evaluation that answered it.
	Requests storage.Table[access.Answered[string]] = "evaluation_request"
	// Bindings maps a binding's digest to its latest evaluation.
	Bindings storage.Table[string] = "binding"
	// Results, HiddenResults and Reports have their evaluation's ID.
	Results       storage.Table[[]contracts.CaseResult]  = "trials"
	HiddenResults storage.Table[contracts.HiddenResults] = "hidden_trials"
	Reports       storage.Table[contracts.Outcomes]      = "comparison_report"
	// Specs holds each policy's parameters under their digest.
	Specs storage.Table[contracts.PolicySpec] = "policy_spec"
)

// LeaseTerm is how long a server may go on running an evaluation without renewing its lease.
const LeaseTerm = 10 * time.Second

// Records reads the evaluations.
type Records struct{ Store storage.Store }

// Find finds an evaluation by its own ID, or by that of a request which it answered.
func (r Records) Find(
	ctx context.Context, in contracts.Namespace, id string,
) (storage.Row[contracts.Evaluation], error) {
	if err := contracts.CheckID(id); err != nil {
		return storage.Row[contracts.Evaluation]{}, err
	}
	row, err := Evaluations.Get(ctx, r.Store, in, id)
	if err != nil || row.Exists() {
		return row, err
	}
	asked, err := Requests.Get(ctx, r.Store, in, id)
	if err != nil {
		return row, err
	}
	return Evaluations.Find(ctx, r.Store, in, cmp.Or(asked.Value.Answer, id))
}

// Newest reads a page of a tool's evaluations, by their starts, newest first.
func (r Records) Newest(
	ctx context.Context, in contracts.Namespace, tool string, request contracts.PageRequest,
) (contracts.Page[contracts.Evaluation], error) {
	query := storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Prefix: tool + "/", Reverse: true}
	return Evaluations.Page(ctx, r.Store, query, request)
}

// Spec loads a policy's parameters.
func (r Records) Spec(
	ctx context.Context, in contracts.Namespace, policy contracts.Policy,
) (contracts.PolicySpec, error) {
	if policy.Spec == "" {
		return contracts.PolicySpec{Rule: policy.Rule}, nil
	}
	return Specs.Load(ctx, r.Store, in, policy.Spec.Hex(), policy.Spec)
}

// Load starts an evaluation's export with the policy and the suites to which it is bound.
func (r Records) Load(ctx context.Context, e contracts.Evaluation) (contracts.Export, error) {
	x, faults := r.salvage(ctx, e)
	return x, cmp.Or(faults...)
}

// LoadHeld is Load for the suites that a tool holds now.
func (r Records) LoadHeld(ctx context.Context, in contracts.Namespace, tool contracts.Tool) (contracts.Export, error) {
	held := contracts.Binding{Namespace: in, Tool: tool.Name, Suite: tool.Suite, HiddenSuite: tool.HiddenSuite}
	return r.Load(ctx, contracts.Evaluation{Binding: held})
}

// salvage is Load that goes on after a fault, since damage to one suite must not keep an erasure from the others.
func (r Records) salvage(ctx context.Context, e contracts.Evaluation) (contracts.Export, []error) {
	x, faults := contracts.Export{Evaluation: e}, make([]error, 4)
	suites := suite.Records{Store: r.Store, In: e.Namespace}
	x.Policy, faults[0] = r.Spec(ctx, e.Namespace, e.Policy)
	x.Suite, faults[1] = suites.Visible(ctx, e.Tool, e.Suite)
	x.HiddenSuite, faults[2] = suites.Hidden(ctx, e.HiddenSuite)
	x.Holdout, faults[3] = suites.Hidden(ctx, x.Policy.Holdout)
	return x, faults
}

// AddResults adds to an export the results of its cases, and any outside evaluator's report.
func (r Records) AddResults(ctx context.Context, x *contracts.Export) (err error) {
	e := x.Evaluation
	if e.Decision == nil {
		return LostDecision(e.ID)
	}
	if x.Results, err = Results.Load(ctx, r.Store, e.Namespace, e.ID, e.Decision.Results); err != nil {
		return err
	}
	if e.Hidden != nil {
		x.HiddenResults, err = HiddenResults.Load(ctx, r.Store, e.Namespace, e.ID, e.Hidden.Results)
	}
	if err == nil && e.Comparison != "" {
		x.Report, err = Reports.Load(ctx, r.Store, e.Namespace, e.ID, e.Hidden.Report)
	}
	return err
}

// LoadDecided is Load and AddResults for the evaluation with an ID.
func (r Records) LoadDecided(ctx context.Context, in contracts.Namespace, id string) (x contracts.Export, err error) {
	row, err := Evaluations.Find(ctx, r.Store, in, id)
	if err == nil {
		x, err = r.Load(ctx, row.Value)
	}
	if err == nil {
		err = r.AddResults(ctx, &x)
	}
	return x, err
}

// HoldoutResults returns an evaluation's results on a policy's holdout, if it had that holdout and that scorer.
func (r Records) HoldoutResults(
	ctx context.Context, in contracts.Namespace, id string, spec contracts.PolicySpec,
) ([]contracts.CaseResult, error) {
	row, err := Evaluations.Find(ctx, r.Store, in, id)
	if err != nil {
		return nil, err
	}
	then, err := r.Spec(ctx, in, row.Value.Policy)
	if err != nil || spec.Holdout == "" || then.Holdout != spec.Holdout || then.Scorer != spec.Scorer {
		return nil, err
	}
	x := contracts.Export{Evaluation: row.Value}
	if err := r.AddResults(ctx, &x); err != nil {
		return nil, err
	}
	return x.HiddenResults.Holdout, nil
}

// LostDecision is the damage of an evaluation that must have a decision, and has none.
func LostDecision(id string) error {
	return fmt.Errorf("%w: evaluation %q has lost its decision", storage.ErrCorrupt, id)
}
