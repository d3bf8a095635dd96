package dryrun

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// plan is what an evaluation of a request would start from.
type plan struct {
	Service
	evaluation.Proposal
	permit access.Permit
	// granted is what the tool has now. Its Tool has what the push would grant too.
	granted contracts.Permissions
	spec    contracts.PolicySpec
	cases   []contracts.Case
	// id names the record of the request, which makes no call after its deadline.
	id       string
	deadline time.Time
}

// prepare refuses what a push, or the start of an evaluation, would refuse.
func (s Service) prepare(
	ctx context.Context, permit access.Permit, request contracts.EvaluationRequest,
) (*plan, error) {
	p := &plan{Service: s, permit: permit, Proposal: evaluation.Proposal{Request: request}}
	if err := p.rehearsePush(ctx); err != nil {
		return nil, err
	}
	if err := release.CheckIsTool(p.Candidate); err != nil {
		return nil, err
	}
	if err := release.CheckUsable(p.Tool, p.Candidate.Digest); err != nil {
		return nil, err
	}
	policy, err := s.Registry.Catalog().Policy(ctx, nil, permit.In, p.Tool)
	if err != nil {
		return nil, err
	}
	if p.spec, err = (evalstore.Records{Store: s.Registry.Gate.Store}).Spec(ctx, permit.In, policy); err != nil {
		return nil, err
	}
	// A candidate can repeat its input, so running a case shows it to the caller.
	p.OwnCasesOnly = !slices.ContainsFunc(caseReaders, permit.Caller.Can)
	if err := s.Registry.Files.In(permit.In).CheckCases(ctx, permit.Caller.Grant, request.Cases); err != nil {
		return nil, err
	}
	if err := p.readCases(ctx); err != nil {
		return nil, err
	}
	hasHidden := decision.HasHidden(request.Cases) || p.Tool.HiddenSuite != "" || p.spec.Rule == contracts.RulePaired
	if len(p.cases) == 0 && !hasHidden && !p.leavesCasesOut() {
		p.end(ctx)
		return nil, contracts.InvalidCases.Errorf(
			"%s has no cases, and nothing is released without evidence: give it some", request.Tool,
		)
	}
	return p, nil
}

// caseReaders may read the visible cases that a tool holds.
var caseReaders = []contracts.Capability{contracts.CanRead, contracts.CanEvaluate, contracts.CanAudit}

func (p *plan) leavesCasesOut() bool {
	return p.OwnCasesOnly && p.Tool.Suite != "" && !p.Request.ReplaceCases
}

// rehearsePush stages the push in a change that is never committed.
func (p *plan) rehearsePush(ctx context.Context) (err error) {
	in, name := p.permit.In, p.Request.Tool
	if p.Push, err = p.Registry.Prepare(ctx, p.permit.Caller, in.Scope, name, *p.Request.Push); err != nil {
		return err
	}
	stored, err := p.Registry.Catalog().ToolOrNew(ctx, in, name)
	if err != nil {
		return err
	}
	discarded, err := storage.Begin(ctx, p.Registry.Gate.Store)
	if err != nil {
		return err
	}
	p.granted = stored.Value.Granted
	p.Tool, p.Candidate, err = p.Push.Stage(ctx, discarded)
	return err
}

func (p *plan) live() bool { return p.spec.LiveEval || p.Request.LiveEval }

// usesSecrets reports whether an evaluation would give a real secret to any call, even if it were played back.
func (p *plan) usesSecrets(ctx context.Context) (bool, error) {
	getsValues := func(code contracts.Artifact) bool { return len(code.Secrets) > 0 && len(code.Hosts) == 0 }
	if p.live() && getsValues(p.Candidate) {
		return true, nil
	}
	seen := map[digest.Digest]bool{}
	for queue := slices.Clone(p.Candidate.Components); len(queue) > 0; queue = queue[1:] {
		pin := queue[0]
		if !pin.Privileged || seen[pin.Artifact] {
			continue
		}
		child, err := p.Registry.Catalog().Artifact(ctx, p.permit.In, pin.Tool, string(pin.Artifact))
		if err != nil || getsValues(child) {
			return err == nil, err
		}
		seen[pin.Artifact], queue = true, append(queue, child.Components...)
	}
	return false, nil
}

// reasonToSkip says why calls that are never live cannot stand for an evaluation's, or returns "".
func (p *plan) reasonToSkip(usesSecrets bool) string {
	switch {
	case p.Candidate.Tree.Network && p.live() && permission.LacksExchanges(p.cases):
		return "its evaluation would use the network for the cases with no http, and a dry run is never live"
	case usesSecrets:
		return "its evaluation has secrets, and a dry run is never live"
	case len(permission.Detail(permission.Lacking(p.Tool.Granted, p.granted))) > 0:
		return "it needs what shipping it would grant, and a dry run grants nothing"
	case len(p.cases) == 0 && p.leavesCasesOut():
		return "it has only the cases that it holds, and running those needs read"
	case len(p.cases) == 0:
		return "it has no visible cases"
	}
	return ""
}

// storeCallable returns a stored artifact that runs as the candidate does, since a call needs one. Unless the
// revision was pushed before, that is a copy. It has no rank, so no list has it, and a new tool is only a draft.
func (p *plan) storeCallable(ctx context.Context) (contracts.Artifact, error) {
	in, name, store, catalog := p.permit.In, p.Request.Tool, p.Registry.Gate.Store, p.Registry.Catalog()
	if pushed, err := catalog.Artifact(ctx, in, name, string(p.Candidate.Digest)); !errors.Is(err, contracts.NotFound) {
		return pushed, err
	}
	made, err := artifact.DryRunCopy(p.Candidate)
	if err != nil {
		return made, err
	}
	content, err := artifact.Content(made.Manifest)
	if err != nil {
		return made, err
	}
	return made, storage.Transact(ctx, store, func(tx *storage.Tx) error {
		twin, err := toolstore.Contents.Get(ctx, store, in, name+"/"+content.Hex())
		if err != nil || twin.Exists() {
			return err
		}
		tool, err := catalog.ToolOrNew(ctx, in, name)
		if err != nil {
			return err
		}
		if !tool.Exists() {
			tool.Value.Draft = true
			tool.Put(tx)
		}
		twin.Value = made.Digest
		twin.Put(tx)
		meter.Put(tx, toolstore.Artifacts.New(in, name+"/"+made.Digest.Hex(), made))
		if err := p.Push.StageData(ctx, tx); err != nil {
			return err
		}
		p.permit.Audit(tx, name, map[string]string{"artifact": string(made.Digest)})
		return access.NoteUnlistedScope(ctx, store, tx, in)
	})
}
