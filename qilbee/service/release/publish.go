package release

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/qilbee/service/undo"
	"github.com/qilbee-tools/platform/storage"
)

// Publish releases the candidate of an accepted decision. While its replay is
// running, the refusal is contracts.StillOpen, and a repeat carries on.
func (s *Service) Publish(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.PublishRequest,
) (contracts.Release, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.publish", contracts.CanPublish)
	if err != nil {
		return contracts.Release{}, err
	}
	return s.IfPublishable(ctx, permit, name, request, s.StageRelease)
}

// IfPublishable checks every condition of publishing, and then commits what stage makes of the tool
// that publishing would give. It returns that tool's release. If the decision is the current release's
// already, stage is not called. It is for a service that has authorised its caller.
func (s *Service) IfPublishable(
	ctx context.Context, permit access.Permit, name string, request contracts.PublishRequest,
	stage func(ctx context.Context, c Change, next contracts.Tool) error,
) (contracts.Release, error) {
	p := &publishing{Service: s, permit: permit, name: name, request: request, stage: stage}
	attempt := func(tx *storage.Tx) error { return p.attempt(ctx, tx) }
	// The replay comes last, since it takes time and may spend a budget.
	if err := storage.Transact(ctx, s.store, attempt); !errors.Is(err, errNeedsReplay) {
		return p.published, err
	}
	cleared, err := s.replays.Clear(ctx, permit, p.evaluation, request)
	if err != nil {
		return contracts.Release{}, err
	}
	p.cleared = &cleared
	err = storage.Transact(ctx, s.store, attempt)
	p.published.Replay = &cleared.Replay
	return p.published, err
}

var errNeedsReplay = errors.New("the candidate has yet to be replayed")

// publishing is one request to publish.
type publishing struct {
	*Service
	permit  access.Permit
	name    string
	request contracts.PublishRequest
	stage   func(ctx context.Context, c Change, next contracts.Tool) error

	evaluation contracts.Evaluation
	cleared    *replay.Clearance
	published  contracts.Release
}

func (p *publishing) attempt(ctx context.Context, tx *storage.Tx) error {
	in := p.permit.In
	tool, err := p.catalog.Tool(ctx, in, p.name)
	if err != nil {
		return err
	}
	evaluation, err := p.records.Find(ctx, in, p.request.Decision)
	if err != nil {
		if err := p.checkNotProcedure(ctx, in, tool.Value); err != nil {
			return err
		}
		return err
	}
	if tool.Value.Policy, err = p.catalog.Policy(ctx, tx, in, tool.Value); err != nil {
		return err
	}
	history := p.catalog.History(ctx, in, p.name)
	next, err := release.Publish(tool.Value, evaluation.Value, history, p.permit.Caller.Subject, tx.Now)
	if err != nil {
		return err
	}
	p.evaluation, p.published = evaluation.Value, *next.Release
	restated := release.NotePublish(&next, p.published.Artifact)
	if p.published.Number == release.Number(tool.Value) {
		if !restated {
			return nil
		}
		detail := map[string]string{"restated": string(p.published.Artifact)}
		return p.stageTool(ctx, Change{tx, p.permit, tool, detail}, next)
	}
	change := Change{tx, p.permit, tool, map[string]string{"suite": string(next.Suite)}}
	if err := p.checkPublish(ctx, change, p.evaluation, p.request); err != nil {
		return err
	}
	switch {
	case p.cleared != nil:
		if err := p.replays.StageAcceptance(ctx, tx, p.permit, *p.cleared); err != nil {
			return err
		}
		change.Detail["replay"] = string(p.cleared.Outcome)
	case tool.Value.Release != nil:
		return errNeedsReplay
	}
	return p.stage(ctx, change, next)
}

// checkNotProcedure needs only the latest revision, since all under a name are of one kind.
func (s *Service) checkNotProcedure(ctx context.Context, in contracts.Namespace, tool contracts.Tool) error {
	if tool.Latest == "" {
		return nil
	}
	latest, err := s.catalog.Artifact(ctx, in, tool.Name, string(tool.Latest))
	if err != nil {
		return err
	}
	return release.CheckIsTool(latest)
}

// checkPublish applies what a publish needs beyond its decision, and adds to the audit entry what the request allowed.
func (s *Service) checkPublish(
	ctx context.Context, c Change, e contracts.Evaluation, request contracts.PublishRequest,
) error {
	tool := c.Tool.Value
	if err := s.approvals.CheckNotDeclined(ctx, c.Tx, e); err != nil {
		return err
	}
	if err := s.tree(c.Permit.In).Check(ctx, c.Tx)(tool, e.Candidate); err != nil {
		return err
	}
	candidate, err := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Candidate))
	if err != nil {
		return err
	}
	switch undoes, err := undo.WouldUndo(ctx, s.catalog, tool, candidate); {
	case err != nil:
		return err
	case undoes && !request.AllowUndo:
		return contracts.ReleaseMismatch.Errorf(
			"%s has moved to release %d, which the candidate was not made from, and would undo. "+
				"Start again from that release, or publish it anyway: qilbee publish %[1]s --decision %[3]s --allow-undo",
			tool.Name, tool.Release.Number, e.ID,
		)
	case undoes:
		c.Detail["undoes"] = strconv.Itoa(tool.Release.Number)
	}
	spec, err := s.records.Spec(ctx, e.Namespace, e.Policy)
	if err != nil {
		return err
	}
	if spec.SeparatePublisher && e.Proposer == c.Permit.Caller.Subject {
		const own = "%s pushed this revision, and the policy of %s needs someone else to publish it"
		return s.gate.Refuse(ctx, c.Permit, own, e.Proposer, e.Tool)
	}
	if e.ReplacesCases {
		c.Detail["replaced_suite"] = string(tool.Suite)
	}
	if tool.Release == nil {
		return nil
	}
	current, err := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(tool.Release.Artifact))
	if err != nil {
		return err
	}
	breaks := fmt.Sprintf("%.2000s", strings.Join(artifact.Breaks(current.Signature, candidate.Signature), "; "))
	if breaks != "" && !request.AllowBreaking {
		const breaking = "it would break callers of release %d: %s. To publish it anyway, give --allow-breaking"
		return contracts.BreakingChange.Errorf(breaking, tool.Release.Number, breaks)
	}
	c.Detail["breaks"] = breaks
	return nil
}
