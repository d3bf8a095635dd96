package publication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// Publish releases the candidate of an accepted decision.
func (s *Service) Publish(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.PublishRequest,
) (contracts.Release, error) {
	var published contracts.Release
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.publish", contracts.CanPublish)
	if err != nil {
		return published, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		tool, errTool := s.catalog.Tool(ctx, permit.In, name)
		evaluation, errEvaluation := s.evaluation(ctx, permit, request.Decision)
		if err := cmp.Or(errTool, errEvaluation); err != nil {
			return cmp.Or(s.checkPublishable(ctx, permit.In, tool.Value), err)
		}
		var errPolicy error
		tool.Value.Policy, errPolicy = s.catalog.Policy(ctx, tx, permit.In, tool.Value)
		next, err := release.Publish(
			tool.Value, evaluation.Value, s.history(ctx, permit.In, name), caller.Subject, tx.Now,
		)
		if err := cmp.Or(errPolicy, err); err != nil {
			return err
		}
		published = *next.Release
		restated := release.NotePublish(&next, published.Artifact)
		if published.Number == release.Number(tool.Value) {
			if restated {
				return s.stageTool(
					ctx, tx, permit, tool, next, map[string]string{"restated": string(published.Artifact)},
				)
			}
			return nil
		}
		if err := s.pinCheck(ctx, tx, permit.In)(tool.Value, published.Artifact); err != nil {
			return err
		}
		detail := map[string]string{"suite": string(next.Suite)}
		if detail["undoes"], err = s.checkUndo(ctx, evaluation.Value, tool.Value, request.AllowUndo); err != nil {
			return err
		}
		if detail["breaks"], err = s.vet(
			ctx, permit, evaluation.Value, tool.Value.Release, request.AllowBreaking,
		); err != nil {
			return err
		}
		if evaluation.Value.ReplacesCases {
			detail["replaced_suite"] = string(tool.Value.Suite)
		}
		return cmp.Or(
			s.stageRelease(ctx, tx, permit, tool, next, detail), s.restartReviews(ctx, tx, permit.In, name, false),
		)
	})
	return published, err
}

// checkPublishable says why a procedure has no decision. All revisions under one name are of one kind.
func (s *Service) checkPublishable(ctx context.Context, in contracts.Namespace, tool contracts.Tool) error {
	if tool.Latest == "" {
		return nil
	}
	latest, err := s.catalog.Artifact(ctx, in, tool.Name, string(tool.Latest))
	return cmp.Or(err, checkIsTool(latest))
}

// checkUndo refuses a development's candidate that was not made from the current revision,
// unless that is allowed. It then returns the number of the release that is undone.
func (s *Service) checkUndo(
	ctx context.Context, e contracts.Evaluation, tool contracts.Tool, allowed bool,
) (string, error) {
	candidate, err := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Candidate))
	if err != nil {
		return "", err
	}
	undoes, err := s.catalog.WouldUndo(ctx, tool, candidate)
	if err != nil || !undoes {
		return "", err
	}
	if !allowed {
		return "", contracts.ReleaseMismatch.Errorf(
			"%s has moved to release %d, which the candidate was not made from, and would undo. "+
				"Start again from that release, or publish it anyway: qilbee publish %[1]s --decision %[3]s --allow-undo",
			tool.Name,
			tool.Release.Number,
			e.ID,
		)
	}
	return strconv.Itoa(tool.Release.Number), nil
}

// vet applies what a publish needs beyond its decision, and returns how it breaks callers, if it may.
func (s *Service) vet(
	ctx context.Context, permit access.Permit, e contracts.Evaluation, current *contracts.Release, allowBreaking bool,
) (string, error) {
	spec, err := s.spec(ctx, e.Namespace, e.Policy)
	if err == nil && spec.SeparatePublisher && e.Proposer == permit.Caller.Subject {
		err = s.gate.Refuse(
			ctx, permit, "%s pushed this revision, and the policy of %s needs someone else to publish it", e.Proposer,
			e.Tool,
		)
	}
	if err != nil || current == nil {
		return "", err
	}
	before, errBefore := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(current.Artifact))
	after, errAfter := s.catalog.Artifact(ctx, e.Namespace, e.Tool, string(e.Candidate))
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return "", err
	}
	breaks := fmt.Sprintf("%.2000s", strings.Join(artifact.Breaks(before.Signature, after.Signature), "; "))
	if breaks != "" && !allowBreaking {
		return "", contracts.BreakingChange.Errorf(
			"it would break callers of release %d: %s. To publish it anyway, give --allow-breaking", current.Number,
			breaks,
		)
	}
	return breaks, nil
}

// Revoke withdraws an artifact for good, and names the released tools that pin it. If the artifact
// is current, calls are refused until a rollback or a new release.
func (s *Service) Revoke(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.RevokeRequest,
) (contracts.RevokeResult, error) {
	var tool storage.Row[contracts.Tool]
	var target contracts.Artifact
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.revoke", contracts.CanPublish)
	if err != nil {
		return contracts.RevokeResult{}, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if tool, err = s.catalog.Tool(ctx, permit.In, name); err != nil {
			return err
		}
		if target, err = s.catalog.Artifact(ctx, permit.In, name, request.Artifact); err != nil {
			return err
		}
		before := len(tool.Value.Revoked)
		tool.Value, err = s.revokeRevision(
			ctx,
			permit.In,
			tool.Value,
			target.Digest,
			func(tool contracts.Tool, code digest.Digest) (contracts.Tool, error) {
				return release.Revoke(tool, code, request.Reason, caller.Subject, tx.Now)
			},
		)
		if err == nil && len(tool.Value.Revoked) > before {
			return s.stageTool(
				ctx, tx, permit, tool, tool.Value,
				map[string]string{"artifact": string(target.Digest), "reason": request.Reason},
			)
		}
		return err
	})
	if err != nil {
		return contracts.RevokeResult{}, err
	}
	breaks, err := s.brokenBy(ctx, permit.In, name, target.Digest)
	return contracts.RevokeResult{Tool: tool.Value, Breaks: breaks}, err
}

func (s *Service) history(ctx context.Context, in contracts.Namespace, tool string) release.History {
	return func(number int) (contracts.Release, error) { return s.catalog.Release(ctx, in, tool, number) }
}

func (s *Service) stageRelease(
	ctx context.Context, tx *storage.Tx, permit access.Permit, tool storage.Row[contracts.Tool], next contracts.Tool,
	detail map[string]string,
) error {
	entry := *next.Release
	registry.AppendRelease(tx, permit.In, entry)
	detail["release"], detail["artifact"], detail["decision"] = strconv.Itoa(entry.Number), string(
		entry.Artifact,
	), entry.Decision
	return cmp.Or(s.stageTool(ctx, tx, permit, tool, next, detail), s.stageStraggler(ctx, tx, permit.In, entry))
}

// stageTool stages a change to what may be called, with its audit entry and its listing.
func (s *Service) stageTool(
	ctx context.Context, tx *storage.Tx, permit access.Permit, tool storage.Row[contracts.Tool], next contracts.Tool,
	detail map[string]string,
) error {
	tool.Value = next
	tool.Put(tx)
	maps.DeleteFunc(detail, func(_, value string) bool { return value == "" })
	if permit.Audit(tx, next.Name, detail); next.Release == nil {
		return nil
	}
	e, err := s.evaluation(ctx, permit, next.Release.Decision)
	if err != nil {
		return err
	}
	if e.Value.Decision == nil {
		return lostDecision(next.Release.Decision)
	}
	grounds := contracts.Grounds{
		Decision:   e.Value.ID,
		Rule:       e.Value.Policy.Rule,
		Cases:      e.Value.Decision.Candidate.Passed,
		ReleasedAt: next.Release.ReleasedAt,
	}
	return s.catalog.StageListing(ctx, tx, permit.In, next, grounds)
}
