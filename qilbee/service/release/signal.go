package release

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

const signalRequests storage.Table[access.Answered[contracts.Signal]] = "signal_request"

// Signal revokes an artifact as unsafe, once for this ID. If it is current, the tool falls back.
func (s *Service) Signal(
	ctx context.Context, caller contracts.Principal, scope, name, id string, request contracts.SignalRequest,
) (signal contracts.Signal, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "tool.signal", contracts.CanSafety)
	if err != nil {
		return signal, err
	}
	if err := contracts.CheckReason(request.Reason); err != nil {
		return signal, err
	}
	if request.Artifact != "" && request.Invocation != "" {
		return signal, contracts.InvalidRequest.Errorf("name an artifact or an invocation, not both")
	}
	var asked storage.Row[access.Answered[contracts.Signal]]
	revocation := contracts.Revocation{Cause: contracts.CauseSignal, Reason: request.Reason, RevokedBy: caller.Subject}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		// The tool is read first, so that a duplicate request which commits in between is seen as a repeat.
		tool, err := s.catalog.Tool(ctx, permit.In, name)
		if err != nil {
			return err
		}
		asked, err = access.FindAnswer(ctx, s.store, signalRequests, permit, id, name, request)
		if err != nil || asked.Exists() {
			return err
		}
		if err := s.checkSignalsOn(ctx, tx, permit.In, tool.Value); err != nil {
			return err
		}
		// Found only once: having lost a race, it must not go on to the winner's fallback.
		if revocation.Artifact == "" {
			if revocation.Artifact, err = s.findTarget(ctx, permit.In, tool.Value, request); err != nil {
				return err
			}
		}
		detail := map[string]string{"signal": id, "invocation": request.Invocation}
		next, err := s.StageFallback(ctx, Change{tx, permit, tool, detail}, revocation)
		asked.Value.Answer = contracts.Signal{
			ID: id, Tool: name, Artifact: revocation.Artifact,
			Repeated: tool.Value.Revocation(revocation.Artifact) != nil, Stopped: release.Baseline(next) == "",
		}
		if release.Number(next) > release.Number(tool.Value) {
			asked.Value.Answer.Fallback = next.Release
		}
		asked.Put(tx)
		return err
	})
	if err != nil {
		return signal, err
	}
	signal = asked.Value.Answer
	signal.Breaks, err = s.brokenBy(ctx, permit.In, name, signal.Artifact)
	return signal, err
}

func (s *Service) checkSignalsOn(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool,
) error {
	policy, err := s.catalog.Policy(ctx, tx, in, tool)
	if err != nil {
		return err
	}
	spec, err := s.records.Spec(ctx, in, policy)
	if err == nil && !spec.SafetySignals {
		return contracts.NotGranted.Errorf("the policy of %s takes no safety signals; an administrator can set it "+
			"again with them: qilbee policy set %[1]s --rule %s --safety-signals, and its other flags", tool.Name, spec.Rule)
	}
	return err
}

// findTarget finds the artifact that a signal is about.
func (s *Service) findTarget(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool, request contracts.SignalRequest,
) (_ digest.Digest, err error) {
	reference := request.Artifact
	switch {
	case request.Invocation != "":
		reference, err = s.ranBy(ctx, in, tool.Name, request.Invocation)
	case reference != "":
	case tool.Release == nil:
		err = contracts.NotReleased.Errorf("%s has no release yet", tool.Name)
	default:
		reference = string(tool.Release.Artifact)
	}
	if err != nil {
		return "", err
	}
	target, err := s.catalog.Artifact(ctx, in, tool.Name, reference)
	if err != nil {
		return "", err
	}
	return target.Digest, release.CheckIsTool(target)
}

// ranBy returns the artifact that a call of a tool ran.
func (s *Service) ranBy(ctx context.Context, in contracts.Namespace, tool, id string) (string, error) {
	if err := contracts.CheckReference(id); err != nil {
		return "", err
	}
	receipt, err := callstore.Calls{Store: s.store}.Receipt(ctx, in, id)
	// An evaluation's calls look absent, or their IDs could be tried to count its hidden cases (R6).
	if errors.Is(err, contracts.NotFound) || (err == nil && (receipt.Evaluation != "" || receipt.Tool != tool)) {
		return "", contracts.NotFound.Errorf("%s has no call %q outside its evaluations", tool, id)
	}
	return string(receipt.ArtifactDigest), err
}
