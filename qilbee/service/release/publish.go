package release

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/undo"
	"github.com/qilbee-tools/platform/storage"
)

// Publish releases the candidate of an accepted decision.
func (s *Service) Publish(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.PublishRequest,
) (published contracts.Release, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.publish", contracts.CanPublish)
	if err != nil {
		return published, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, err := s.catalog.Tool(ctx, permit.In, name)
		if err != nil {
			return err
		}
		evaluation, err := s.records.Find(ctx, permit.In, request.Decision)
		if err != nil {
			if err := s.checkNotProcedure(ctx, permit.In, tool.Value); err != nil {
				return err
			}
			return err
		}
		if tool.Value.Policy, err = s.catalog.Policy(ctx, tx, permit.In, tool.Value); err != nil {
			return err
		}
		history := s.catalog.History(ctx, permit.In, name)
		next, err := release.Publish(tool.Value, evaluation.Value, history, caller.Subject, tx.Now)
		if err != nil {
			return err
		}
		published = *next.Release
		restated := release.NotePublish(&next, published.Artifact)
		switch {
		case published.Number != release.Number(tool.Value):
			change := Change{tx, permit, tool, map[string]string{"suite": string(next.Suite)}}
			if err := s.checkPublish(ctx, change, evaluation.Value, request); err != nil {
				return err
			}
			return s.StageRelease(ctx, change, next)
		case restated:
			detail := map[string]string{"restated": string(published.Artifact)}
			return s.stageTool(ctx, Change{tx, permit, tool, detail}, next)
		}
		return nil
	})
	return published, err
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
