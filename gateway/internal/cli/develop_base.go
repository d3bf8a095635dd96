package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// supersedes reports whether a tool's release is other than the one that work started from,
// so that publishing the work would undo it. With a revoked release, work starts from nothing.
func supersedes(tool contracts.Tool, parent digest.Digest) bool {
	r := tool.Release
	return r != nil && r.Artifact != parent && (parent != "" || tool.Revocation(r.Artifact) == nil)
}

// checkRepairBase speaks up about a call of another revision than the current one, before a model is paid.
func (a *app) checkRepairBase(ctx context.Context, c commission) error {
	if c.request.From == "" {
		return nil
	}
	if c.id != "" {
		if _, err := a.client.Development(ctx, c.id, 0, 0); err == nil {
			return nil // a repeat pays for nothing, and may itself have moved the release
		}
	}
	var tool contracts.Tool
	call, err := a.client.Status(ctx, c.request.From, 0)
	if err == nil && call.Tool == c.request.Tool && call.ArtifactDigest != "" {
		tool, err = a.client.Tool(ctx, call.Tool)
	}
	if !c.ship && errors.Is(err, contracts.Forbidden) {
		return nil // a repair alone needs no right to read the tool
	}
	if err != nil || !supersedes(tool, call.ArtifactDigest) {
		return err
	}
	news := fmt.Sprintf("call %s ran %s, but %s is at release %d (artifact %s), which a repair of that call would undo",
		call.ID, call.ArtifactDigest.Short(), tool.Name, tool.Release.Number, tool.Release.Artifact.Short())
	if c.ship {
		return contracts.ReleaseMismatch.Errorf("%s. Call again on the current release and repair that call, or leave out --ship and publish by hand", news)
	}
	a.note("%s", news)
	return nil
}

// judgeAndPublish stops if the release has moved since the development began.
// Once the evaluation has begun, the platform refuses a stale decision by itself.
func (a *app) judgeAndPublish(ctx context.Context, c commission, d contracts.Development) (judgement, error) {
	moved := func(number int) error {
		return contracts.ReleaseMismatch.Errorf("%s has moved to release %d, which the candidate would undo. Start again from that release, "+
			"or publish by hand after: qilbee eval %[1]s --artifact %[3]s", d.Tool, number, d.Candidate.Short())
	}
	tool, err := a.client.Tool(ctx, d.Tool)
	if err != nil {
		return judgement{}, err
	}
	if supersedes(tool, d.Parent) && tool.Release.Artifact != d.Candidate {
		return judgement{}, moved(tool.Release.Number)
	}
	judged, err := a.judge(ctx, c.eval)
	if err != nil {
		return judged, err
	}
	if number := judged.BaselineRelease; number > 0 && (tool.Release == nil || number > tool.Release.Number) {
		return judged, moved(number)
	}
	err = a.publishIfAccepted(ctx, &judged, c.publish)
	return judged, err
}
