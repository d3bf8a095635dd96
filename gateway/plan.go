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

// plan binds a reservation to what will run. It reads the tool afresh, which is how
// a call sees every rollback, revocation and withdrawal acknowledged before it (I10).
func (g *Gateway) plan(ctx context.Context, r *invocation.Reservation, input json.RawMessage) (executor.Dispatch, error) {
	var none executor.Dispatch
	tool, err := g.catalog.Tool(ctx, r.Namespace, r.Request.Tool)
	if err != nil {
		return none, err
	}
	if r.Release, r.Artifact, err = choose(tool.Value, r.Request); err != nil {
		return none, err
	}
	code, err := g.catalog.Artifact(ctx, r.Namespace, r.Request.Tool, string(r.Artifact))
	if err != nil {
		return none, err
	}
	if code.Kind != contracts.KindTool {
		return none, contracts.InvalidRequest.Errorf("%s is a %s, which is read and never called", code.Tool, code.Kind)
	}
	if r.Request.GeneratedID && code.Tree.Network {
		return none, contracts.InvalidRequest.Errorf("%s has network access, so a retry could repeat its effect: call it under an ID of your own, which over MCP is call_tool with an invocation_id", code.Tool)
	}
	r.Profile, r.Network = code.Profile, code.Tree.Network
	profile, errProfile := g.fleet.Spec(ctx, code.Profile)
	check, errCheck := artifact.InputCheck(code.Manifest, profile.Limits)
	r.OutputBytes = profile.Limits.OutputBytes
	if err := cmp.Or(errProfile, errCheck); err != nil {
		return none, err
	}
	if err := cmp.Or(permission.Check(tool.Value, permission.ToRun(code.Manifest)), check(input)); err != nil {
		return none, err
	}
	secrets, err := g.entrust(ctx, *r, tool.Value, code.Manifest)
	return executor.Dispatch{Artifact: code.Manifest, Profile: profile, Input: input, Secrets: secrets, Child: r.Request.Parent != ""}, err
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
func (g *Gateway) entrust(ctx context.Context, r invocation.Reservation, tool contracts.Tool, code contracts.Manifest) (map[string]string, error) {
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
