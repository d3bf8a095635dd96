// Package briefing works out what a development's worker is told: the parent, the options, the cases,
// and the calls that went wrong.
package briefing

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/service/undo"
	"github.com/qilbee-tools/platform/storage"
)

// Calls reads the call that a repair is for.
type Calls interface {
	// CallWithInput returns a final call that is not hidden, with its input, if the caller may read it.
	// It makes tx fail if the call is erased first.
	CallWithInput(
		ctx context.Context, tx *storage.Tx, caller contracts.Principal, scope, id string,
	) (contracts.Receipt, json.RawMessage, error)
}

// Writer is for a service that has authorised its caller.
type Writer struct {
	Registry registry.Registry
	Secrets  toolsecret.Service
	Calls    Calls
}

// Request is what was asked for, and by whom.
type Request struct {
	contracts.DevelopmentRequest
	Permit access.Permit
	// Group, if set, is to be repaired. Its calls stay references, and do not become cases (R9).
	Group *contracts.FailureGroup
}

// opening is a request being checked and made into a brief.
type opening struct {
	Writer
	tx        *storage.Tx
	request   Request
	tool      contracts.Tool
	brief     contracts.Brief
	repairs   contracts.Repair
	inherited contracts.Inheritance
	// network is whether a candidate, or a child of it, will have hosts.
	network bool
}

// Write checks a request, and returns a development to open, with its brief. tx guards what they were made from.
func (w Writer) Write(
	ctx context.Context, tx *storage.Tx, request Request,
) (contracts.Development, contracts.Brief, error) {
	o := &opening{Writer: w, tx: tx, request: request}
	steps := []func(context.Context) error{
		o.findParent, o.chooseLanguage, o.chooseOptions, o.gatherCases, o.checkNoSecret,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return contracts.Development{}, contracts.Brief{}, err
		}
	}
	keepAnswers := o.repairs.Invocation != "" || (request.KeepAnswers && o.brief.Parent != nil)
	return contracts.Development{
		Namespace:   request.Permit.In,
		Tool:        request.Tool,
		Objective:   request.Objective,
		Parent:      o.parent().Digest,
		Repairs:     o.repairs,
		Cases:       len(o.brief.Cases),
		Budget:      request.Budget,
		RequestedBy: request.Permit.Caller.Subject,
		KeepAnswers: keepAnswers,
		HideReplays: keepAnswers && !request.Permit.Caller.ReadsCalls(),
		Inherited:   o.inherited,
	}, o.brief, nil
}

func (o *opening) parent() contracts.Artifact {
	return *cmp.Or(o.brief.Parent, new(contracts.Artifact))
}

// findParent takes the artifact that failed, or else the current release.
func (o *opening) findParent(ctx context.Context) error {
	catalog := o.Registry.Catalog()
	tool, err := catalog.ToolOrNew(ctx, o.request.Permit.In, o.request.Tool)
	o.tool = tool.Value
	if err == nil {
		err = release.CheckNotArchived(o.tool)
	}
	parent := release.Baseline(o.tool)
	if err == nil && o.request.From != "" {
		parent, err = o.findFailure(ctx)
	}
	if err == nil && o.request.Group != nil {
		parent, err = o.request.Group.Artifact, o.findSamples(ctx)
	}
	if err == nil && o.request.Ship {
		err = undo.CheckRepair(ctx, catalog, o.request.Permit.In, o.tool, parent)
	}
	if err != nil || parent == "" {
		return err
	}
	found, err := catalog.Artifact(ctx, o.request.Permit.In, o.tool.Name, string(parent))
	o.brief.Parent = &found
	return err
}

func (o *opening) findFailure(ctx context.Context) (digest.Digest, error) {
	call, input, err := o.Calls.CallWithInput(
		ctx,
		o.tx,
		o.request.Permit.Caller,
		o.request.Permit.In.Scope,
		o.request.From,
	)
	switch {
	case err != nil:
		return "", err
	case call.Tool != o.tool.Name:
		return "", contracts.ReferenceMismatch.Errorf("call %s was of %s, not %s", call.ID, call.Tool, o.tool.Name)
	case call.State != contracts.StateFailed && call.State != contracts.StateSucceeded:
		const unfinished = "call %s is %s, which shows no fault of the tool"
		return "", contracts.InvalidRequest.Errorf(unfinished, call.ID, call.State)
	}
	o.brief.Failure = &contracts.FailedCall{Input: input, Result: call.Result}
	o.repairs = repairOf(call)
	return call.ArtifactDigest, nil
}

func repairOf(call contracts.Receipt) contracts.Repair {
	return contracts.Repair{
		Invocation: call.ID,
		Input:      call.InputDigest,
		Result:     call.Evidence.Result,
		Code:       cmp.Or(call.Error, new(contracts.Failure)).Code,
	}
}

// gatherCases freezes the cases. There is no candidate yet whose schema they could be held to.
func (o *opening) gatherCases(ctx context.Context) error {
	held, err := suite.Records{Store: o.Registry.Gate.Store, In: o.request.Permit.In}.CopyVisible(ctx, o.tx, o.tool)
	if err != nil {
		return err
	}
	cases, err := decision.Extend(held, o.request.Cases, false, decision.AnyInput)
	if err == nil && o.brief.Failure != nil {
		var regression []contracts.Case
		if regression, err = development.Regression(
			o.request.DevelopmentRequest,
			*o.brief.Failure,
			cases,
			o.network,
		); err == nil {
			cases, err = decision.Extend(cases, regression, false, decision.AnyInput)
			err = contracts.Wrap(err, "the call's input")
		}
	}
	o.brief.Cases, o.brief.Added = cases, len(cases)-len(held)
	return err
}

// checkNoSecret catches a secret that came in by another way than the tool's result, which its executor has masked.
func (o *opening) checkNoSecret(ctx context.Context) error {
	content, err := strictjson.Marshal([]any{o.request.Objective, o.brief})
	if err != nil {
		return err
	}
	return o.Secrets.Screen(ctx, o.request.Permit.In, "the objective, a case, the call's input or the source", content)
}
