package gateway

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// runnable is an artifact with all that follows from it. None of it can ever change.
type runnable struct {
	contracts.Manifest
	profile contracts.ProfileSpec
	check   func(input json.RawMessage) error
}

type named struct {
	contracts.Namespace
	tool     string
	artifact digest.Digest
}

func (g *Gateway) load(ctx context.Context, name named) (*runnable, error) {
	if known, ok := g.artifacts.Get(name); ok {
		return known, nil
	}
	code, err := g.catalog.Artifact(ctx, name.Namespace, name.tool, string(name.artifact))
	if err != nil {
		return nil, err
	}
	if code.Kind != contracts.KindTool {
		return nil, contracts.InvalidRequest.Errorf("%s is a %s, which is read and never called", code.Tool, code.Kind)
	}
	profile, errProfile := g.fleet.Spec(ctx, code.Profile)
	check, errCheck := artifact.InputCheck(code.Manifest, profile.Limits)
	if err := cmp.Or(errProfile, errCheck); err != nil {
		return nil, err
	}
	// A compiled schema is far larger than its text.
	loaded := &runnable{code.Manifest, profile, check}
	g.artifacts.Put(
		name,
		loaded,
		4<<10+len(code.Source)+len(code.Description)+len(code.Packages.Lock)+len(code.OutputSchema)+64*len(
			code.InputSchema,
		),
	)
	return loaded, nil
}

// plan binds a reservation to what will run.
func (g *Gateway) plan(
	ctx context.Context, r *invocation.Reservation, tool contracts.Tool, input json.RawMessage,
) (none executor.Dispatch, err error) {
	if r.Release, r.Artifact, err = choose(tool, r.Request); err != nil {
		return none, err
	}
	code, err := g.load(ctx, named{r.Namespace, tool.Name, r.Artifact})
	if err != nil {
		return none, err
	}
	if r.Request.GeneratedID && code.Tree.Network {
		return none, contracts.InvalidRequest.Errorf(
			"%s has network access, so a retry could repeat its effect: call it under an ID of your own, which over MCP is call_tool with an invocation_id",
			code.Tool,
		)
	}
	r.Profile, r.Network, r.Composite, r.OutputBytes = code.Profile, code.Tree.Network, len(
		code.Components,
	) > 0, code.profile.Limits.OutputBytes
	if err := cmp.Or(permission.Check(tool, permission.ToRun(code.Manifest)), code.check(input)); err != nil {
		return none, err
	}
	secrets, err := g.entrust(ctx, *r, tool, code.Manifest)
	return executor.Dispatch{
		Artifact: code.Manifest, Profile: code.profile, Input: input, Secrets: secrets,
		Child: r.Request.Parent != "", Graded: r.Request.Graded(), SlowMS: r.SlowMS(), Memo: r.Memo(),
	}, err
}

// choose says what a request runs. The release is 0 unless it runs as one.
func choose(tool contracts.Tool, request invocation.Request) (number int, code digest.Digest, err error) {
	if request.Parent != "" || request.Evaluation != "" || request.Draft {
		return request.ExpectedRelease, request.ExpectedArtifact, release.CheckUsable(tool, request.ExpectedArtifact)
	}
	current, err := release.Callable(tool, request.ExpectedRelease, request.ExpectedArtifact)
	return current.Number, current.Artifact, err
}

// entrust returns the secrets that a call gets. Outside a release, the network takes
// the policy's leave, and so do secrets, which even then go only to an evaluation.
func (g *Gateway) entrust(
	ctx context.Context, r invocation.Reservation, tool contracts.Tool, code contracts.Manifest,
) (map[string]string, error) {
	names := code.Secrets
	if r.Release == 0 && (code.Tree.Network || len(names) > 0) {
		policy, err := g.catalog.Policy(ctx, nil, r.Namespace, tool)
		if err := cmp.Or(err, permission.CheckLive(code, policy)); err != nil {
			return nil, err
		}
		if r.Request.Development == "" && (!policy.LiveEval || r.Request.Evaluation == "") {
			names = nil
		}
	}
	// This holds for a candidate's children too, though they run as releases.
	if r.Request.Development != "" {
		return placeholders(names), nil
	}
	return g.secrets.Values(ctx, r.Namespace, names)
}

// placeholders let a model's candidate be tested as it would run, with nothing real to leak into the next prompt.
func placeholders(names []string) map[string]string {
	values := map[string]string{}
	for _, name := range names {
		values[name] = contracts.WithheldSecret
	}
	return values
}
