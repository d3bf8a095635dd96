// Package addcase turns a call into one of the cases that its tool holds.
package addcase

import (
	"context"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
)

// Service is safe for concurrent use.
type Service struct {
	Registry registry.Registry
	Calls    development.Calls
	Secrets  toolsecret.Service
}

// Add gives a released tool a visible case, which every later release must pass (R5). A repeat changes nothing.
func (s Service) Add(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.AddCaseRequest,
) (added contracts.AddedCase, err error) {
	permit, err := s.Registry.Gate.InScope(ctx, caller, scope, "case.add", contracts.CanPublish)
	if err != nil {
		return added, err
	}
	err = storage.Transact(ctx, s.Registry.Gate.Store, func(tx *storage.Tx) (err error) {
		a := addition{Service: s, tx: tx, permit: permit, request: request}
		a.suites = suite.Records{Store: s.Registry.Gate.Store, In: permit.In}
		if err := a.load(ctx, name); err != nil {
			return err
		}
		added, err = a.add(ctx)
		return err
	})
	return added, err
}

// addition is a case being staged.
type addition struct {
	Service
	tx      *storage.Tx
	permit  access.Permit
	request contracts.AddCaseRequest
	suites  suite.Records

	tool    storage.Row[contracts.Tool]
	current contracts.Artifact
	sample  decision.Sample
}

// load finds the tool and the call. The change fails if the call is erased first.
func (a *addition) load(ctx context.Context, name string) (err error) {
	catalog, in := a.Registry.Catalog(), a.permit.In
	if a.tool, err = catalog.Tool(ctx, in, name); err != nil {
		return err
	}
	tool := a.tool.Value
	if err := release.CheckNotArchived(tool); err != nil {
		return err
	}
	if tool.Release == nil {
		return contracts.NotReleased.Errorf("%s has no release, and so holds no cases: use qilbee try --save", name)
	}
	if a.current, err = catalog.Artifact(ctx, in, name, string(tool.Release.Artifact)); err != nil {
		return err
	}
	call, input, err := a.Calls.CallWithInput(ctx, a.tx, a.permit.Caller, in.Scope, a.request.From)
	if err == nil && call.Tool != name {
		err = contracts.ReferenceMismatch.Errorf("call %s was of %s, not %s", call.ID, call.Tool, name)
	}
	a.sample = decision.Sample{Call: call, Input: input, Network: a.current.Tree.Network}
	if err != nil || call.Error == nil {
		return err
	}
	ran, err := catalog.Artifact(ctx, in, name, string(call.ArtifactDigest))
	a.sample.Deliberate = failures.Classify(ran.Manifest, *call.Error).Kind == contracts.FailureRaised
	return err
}

func (a *addition) add(ctx context.Context) (none contracts.AddedCase, _ error) {
	held, err := a.suites.CopyVisible(ctx, a.tx, a.tool.Value)
	if err != nil {
		return none, err
	}
	c, err := a.sample.Case(a.request, held)
	if err != nil {
		return none, err
	}
	admit := func(c contracts.Case) error { return a.admit(ctx, c) }
	cases, err := decision.Extend(held, []contracts.Case{c}, false, admit)
	if err != nil {
		return none, err
	}
	added := contracts.AddedCase{
		Tool: a.current.Tool, Case: c, Added: len(cases) > len(held), Cases: len(cases),
		ReleaseFails:  a.sample.Call.ArtifactDigest == a.current.Digest && a.sample.Fails(c),
		OtherRevision: a.sample.Call.ArtifactDigest != a.current.Digest,
	}
	if !added.Added {
		return added, nil
	}
	if err := a.Registry.Quota.CheckStorage(ctx, a.permit.In.Tenant, 0, int64(len(c.Input))); err != nil {
		return none, err
	}
	if running := a.tool.Value.Canary; running != nil {
		added.EndedCanary = running.ID
	}
	return added, a.stage(ctx, cases)
}

// admit refuses a case that the current release cannot take, or that would show a secret to all who read the cases.
func (a *addition) admit(ctx context.Context, c contracts.Case) error {
	profile, err := a.Registry.Profiles.Spec(ctx, a.current.Profile)
	if err != nil {
		return err
	}
	check, err := artifact.InputCheck(a.current.Manifest, profile.Limits)
	if err != nil {
		return err
	}
	if err := check(c.Input); err != nil {
		return err
	}
	content, err := strictjson.Marshal(c)
	if err != nil {
		return err
	}
	return a.Secrets.Screen(ctx, a.permit.In, "it", content)
}

// stage makes some cases the tool's. The last is the new one.
func (a *addition) stage(ctx context.Context, cases []contracts.Case) (err error) {
	tool := &a.tool.Value
	if tool.Suite, err = a.suites.StageVisible(ctx, a.tx, tool.Name, cases); err != nil {
		return err
	}
	// A canary's decision is now stale, so it no longer meets the conditions of publishing (R8).
	const stale = "a case was added that it was not evaluated on"
	err = a.Registry.Catalog().NoteCanaryEnd(ctx, a.tx, a.permit, *tool, contracts.CanaryCaseAdded, stale)
	if err != nil {
		return err
	}
	tool.Cases, tool.Canary = len(cases), nil
	tool.CasesAdded++
	a.tool.Put(a.tx)
	detail := map[string]string{
		"call":  a.sample.Call.ID,
		"suite": string(tool.Suite),
		"cases": strconv.Itoa(len(cases)),
	}
	a.permit.Audit(a.tx, tool.Name, detail)
	return a.Registry.Files.In(a.permit.In).HoldCases(ctx, a.permit.Caller.Grant, cases[len(cases)-1:])
}
