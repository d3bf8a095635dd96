// Package callplan says what a request will run and what it gets: its artifact, its profile, its
// conditions and its secrets. It refuses a request that the tool's grants or schema do not allow,
// and writes nothing.
package callplan

import (
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
)

// Planner is safe for concurrent use. It is for a service that has authorised its caller.
type Planner struct {
	Catalog  registry.Catalog
	Profiles profile.Service
	Secrets  toolsecret.Service

	artifacts memo.Cache[artifactKey, *runnable]
}

// runnable is an artifact with all that follows from it. None of it can ever change.
type runnable struct {
	contracts.Manifest
	profile contracts.ProfileSpec
	check   func(input json.RawMessage) error
}

type artifactKey struct {
	contracts.Namespace
	tool     string
	artifact digest.Digest
}

func (p *Planner) load(ctx context.Context, name artifactKey) (*runnable, error) {
	if known, ok := p.artifacts.Get(name); ok {
		return known, nil
	}
	code, err := p.Catalog.Artifact(ctx, name.Namespace, name.tool, string(name.artifact))
	if err != nil {
		return nil, err
	}
	if code.Kind != contracts.KindTool {
		return nil, contracts.InvalidRequest.Errorf("%s is a %s, which is read and never called", code.Tool, code.Kind)
	}
	spec, err := p.Profiles.Spec(ctx, code.Profile)
	if err != nil {
		return nil, err
	}
	check, err := artifact.InputCheck(code.Manifest, spec.Limits)
	if err != nil {
		return nil, err
	}
	// A compiled schema is far larger than its text.
	loaded := &runnable{code.Manifest, spec, check}
	p.artifacts.Put(name, loaded, 2<<10+code.Footprint()+64*len(code.InputSchema))
	return loaded, nil
}

// Plan binds a reservation to what will run, and returns its dispatch, which still lacks the ticket and the memo.
func (p *Planner) Plan(
	ctx context.Context, r *invocation.Reservation, tool contracts.Tool, payload invocation.Payload,
) (none executor.Dispatch, err error) {
	if r.Release, r.Artifact, err = choose(tool, r.Request); err != nil {
		return none, err
	}
	// Only the release refuses a call, and it serves one that the canary cannot. So no refusal shows how a draw fell.
	dispatch, err := p.bind(ctx, r, tool, payload)
	if err != nil || !drawsCanary(tool, r.Request) {
		return dispatch, err
	}
	drawn := *r
	drawn.Artifact, drawn.Canary = tool.Canary.Artifact, tool.Canary.ID
	if toCanary, err := p.bind(ctx, &drawn, tool, payload); err == nil {
		*r, dispatch = drawn, toCanary
	}
	return dispatch, nil
}

// bind is Plan for a reservation whose artifact has been chosen.
func (p *Planner) bind(
	ctx context.Context, r *invocation.Reservation, tool contracts.Tool, payload invocation.Payload,
) (none executor.Dispatch, err error) {
	code, err := p.load(ctx, artifactKey{r.Namespace, tool.Name, r.Artifact})
	if err != nil {
		return none, err
	}
	if r.Request.GeneratedID && code.Tree.Network {
		return none, contracts.InvalidRequest.Errorf("%s has network access, so a retry could repeat its effect: "+
			"call it under an ID of your own, which over MCP is call_tool with an invocation_id", code.Tool)
	}
	r.Profile, r.Isolation, r.OutputBytes = code.Profile, code.Runtime.Isolation, code.profile.Limits.OutputBytes
	r.Composite = len(code.Components) > 0
	if err := permission.Check(tool, permission.ToRun(code.Manifest)); err != nil {
		return none, err
	}
	if err := code.check(payload.Input); err != nil {
		return none, err
	}
	dispatch := executor.Dispatch{
		Artifact: code.Manifest, Profile: code.profile, Input: payload.Input, Record: r.Request.Recorded(),
		Child: r.Request.Purpose == invocation.Child, Graded: r.Request.Rules().Graded, SlowMS: r.SlowMS(),
		Conditions: payload.Conditions,
	}
	live, err := p.chooseEffects(ctx, r, tool, &dispatch)
	if err != nil {
		return none, err
	}
	err = p.giveSecrets(ctx, *r, tool.Granted, live, &dispatch)
	return dispatch, err
}

// InputLimit is the size of the largest input that a request's artifact takes.
func (p *Planner) InputLimit(ctx context.Context, in contracts.Namespace, request invocation.Request) (int, error) {
	tool, err := p.Catalog.Tool(ctx, in, request.Tool)
	if err != nil {
		return 0, err
	}
	_, chosen, err := choose(tool.Value, request)
	if err != nil {
		return 0, err
	}
	code, err := p.load(ctx, artifactKey{in, request.Tool, chosen})
	if err != nil {
		return 0, err
	}
	return code.profile.Limits.InputBytes, nil
}

// TooLargeFor reports whether an input is over the limit of a reserved call, however it is spelt.
func (p *Planner) TooLargeFor(ctx context.Context, r invocation.Reservation, input json.RawMessage) bool {
	code, err := p.load(ctx, artifactKey{r.Namespace, r.Request.Tool, r.Artifact})
	return err == nil && strictjson.MinSize(input) > code.profile.Limits.InputBytes
}

// Components are the tools that a reserved call may call.
func (p *Planner) Components(ctx context.Context, r invocation.Reservation) ([]contracts.Component, error) {
	code, err := p.load(ctx, artifactKey{r.Namespace, r.Request.Tool, r.Artifact})
	if err != nil {
		return nil, err
	}
	return code.Components, nil
}

// choose says what a request runs. The release is 0 unless it runs as one.
func choose(tool contracts.Tool, request invocation.Request) (number int, code digest.Digest, err error) {
	if request.Purpose != invocation.Live {
		return request.ExpectedRelease, request.ExpectedArtifact, release.CheckUsable(tool, request.ExpectedArtifact)
	}
	current, err := release.Callable(tool, request.ExpectedRelease, request.ExpectedArtifact)
	return current.Number, current.Artifact, err
}
