package development

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/undo"
	"github.com/qilbee-tools/platform/storage"
)

const requests storage.Table[access.Answered[struct{}]] = "development_request"

// Develop records a request under the caller's ID, for a worker to claim. A repeat returns the same development.
func (s *Service) Develop(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.DevelopmentRequest,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.request", contracts.CanDevelop)
	if err != nil {
		return contracts.Development{}, err
	}
	if err := checkRequest(request); err != nil {
		return contracts.Development{}, err
	}
	ship := request.Ship
	request.Ship = false // so that a repeat may add it
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		asked, err := s.recall(ctx, permit, id, request)
		if err != nil || asked.Exists() {
			return err
		}
		asked.Put(tx)
		o := opening{Service: s, tx: tx, permit: permit, request: request, ship: ship}
		return o.open(ctx, id)
	})
	if err != nil {
		return contracts.Development{}, err
	}
	return s.read(ctx, permit.In, id)
}

// recall lets a repeat leave out parts of a budget that the first request gave in full, so that it
// is still a repeat after a client's defaults have changed.
func (s *Service) recall(
	ctx context.Context, permit access.Permit, id string, request contracts.DevelopmentRequest,
) (storage.Row[access.Answered[struct{}]], error) {
	asked, err := access.FindAnswer(ctx, s.store, requests, permit, id, request)
	if !errors.Is(err, contracts.IdempotencyConflict) {
		return asked, err
	}
	first, err := developments.Find(ctx, s.store, permit.In, id)
	if err != nil {
		return asked, err
	}
	request.Budget = request.Budget.Or(first.Value.Budget)
	return access.FindAnswer(ctx, s.store, requests, permit, id, request)
}

func checkRequest(r contracts.DevelopmentRequest) error {
	if err := decision.CheckSize(r.Cases); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(r.Objective) == "" && r.From == "":
		return contracts.InvalidRequest.Errorf("give an objective, or the ID of a call to repair")
	case r.Expected != nil && r.From == "":
		return contracts.InvalidRequest.Errorf("an expected answer goes with a call to repair")
	case (r.HTTP != nil || !r.Now.IsZero()) && r.From == "":
		return contracts.InvalidRequest.Errorf(`"http" and "now" go with a call to repair, or else in a case`)
	case decision.HasHidden(r.Cases):
		return contracts.InvalidCases.Errorf("a model must not see a hidden case: give those to the evaluation instead")
	}
	return cmp.Or(
		contracts.CheckName("tool", r.Tool),
		contracts.CheckSize("the objective", len(r.Objective), contracts.MaxTextBytes),
	)
}

// opening is a request being checked and made into a brief.
type opening struct {
	*Service
	tx        *storage.Tx
	permit    access.Permit
	request   contracts.DevelopmentRequest
	ship      bool
	tool      contracts.Tool
	brief     contracts.Brief
	repairs   contracts.Repair
	inherited contracts.Inheritance
	// network is whether a candidate, or a child of it, will have hosts.
	network bool
}

func (o *opening) open(ctx context.Context, id string) error {
	tx := o.tx
	done, err := o.registry.Quota.Admit(ctx, o.permit.In.Tenant)
	if err != nil {
		return err
	}
	defer done()
	for _, step := range []func(context.Context) error{o.findParent, o.chooseOptions, o.gatherCases, o.checkNoSecret} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	d, err := development.Open(contracts.Development{
		ID:          id,
		Namespace:   o.permit.In,
		Tool:        o.request.Tool,
		Objective:   o.request.Objective,
		Parent:      o.parent().Digest,
		Repairs:     o.repairs,
		Cases:       len(o.brief.Cases),
		Budget:      o.request.Budget,
		RequestedBy: o.permit.Caller.Subject,
		Inherited:   o.inherited,
	}, tx.Now)
	if err != nil {
		return err
	}
	opened := developments.New(d.Namespace, id, d)
	opened.Rank = d.Tool + "/" + storage.Rank(tx.Now)
	opened.Put(tx)
	briefs.New(d.Namespace, id, o.brief).Put(tx)
	o.permit.Audit(tx, d.Tool, map[string]string{"development": id, "tokens": strconv.FormatInt(d.Budget.Tokens, 10)})
	if err := access.NoteScope(ctx, o.store, tx, d.Namespace); err != nil {
		return err
	}
	if err := o.enqueue(ctx, tx, d, true); err != nil {
		return err
	}
	added := o.brief.Cases[len(o.brief.Cases)-o.brief.Added:]
	return o.registry.Files.In(d.Namespace).HoldCases(ctx, o.permit.Caller.Grant, added)
}

func (o *opening) parent() contracts.Artifact {
	return *cmp.Or(o.brief.Parent, new(contracts.Artifact))
}

// findParent takes the artifact that failed, or else the current release.
func (o *opening) findParent(ctx context.Context) error {
	catalog := o.registry.Catalog()
	tool, err := catalog.ToolOrNew(ctx, o.permit.In, o.request.Tool)
	o.tool = tool.Value
	if err == nil {
		err = release.CheckNotArchived(o.tool)
	}
	parent := release.Baseline(o.tool)
	if err == nil && o.request.From != "" {
		parent, err = o.findFailure(ctx)
	}
	if err == nil && o.ship {
		err = undo.CheckRepair(ctx, catalog, o.permit.In, o.tool, parent)
	}
	if err != nil || parent == "" {
		return err
	}
	found, err := catalog.Artifact(ctx, o.permit.In, o.tool.Name, string(parent))
	o.brief.Parent = &found
	return err
}

func (o *opening) findFailure(ctx context.Context) (digest.Digest, error) {
	call, input, err := o.calls.CallWithInput(ctx, o.tx, o.permit.Caller, o.permit.In.Scope, o.request.From)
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
	o.repairs = contracts.Repair{
		Invocation: call.ID,
		Input:      call.InputDigest,
		Result:     call.Evidence.Result,
		Code:       cmp.Or(call.Error, new(contracts.Failure)).Code,
	}
	return call.ArtifactDigest, nil
}

// gatherCases freezes the cases. There is no candidate yet whose schema they could be held to.
func (o *opening) gatherCases(ctx context.Context) error {
	held, err := suite.Records{Store: o.store, In: o.permit.In}.CopyVisible(ctx, o.tx, o.tool)
	if err != nil {
		return err
	}
	cases, err := decision.Extend(held, o.request.Cases, false, decision.AnyInput)
	if err == nil && o.brief.Failure != nil {
		var regression []contracts.Case
		if regression, err = development.Regression(o.request, *o.brief.Failure, cases, o.network); err == nil {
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
	return o.secrets.Screen(ctx, o.permit.In, "the objective, a case, the call's input or the source", content)
}
