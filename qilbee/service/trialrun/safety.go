package trialrun

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

// ErrSafetyOff says why a scope with a pending signal is blocked.
var ErrSafetyOff = errors.New("a safety signal is pending, and its job cannot end until automation.safety is turned on")

// resolveSignals revokes the revisions of a page of pending safety signals, even if their jobs have ended.
func (s *scheduler) resolveSignals(ctx context.Context) error {
	pending, err := s.store.PendingSignals(ctx, PageSize)
	if err != nil || len(pending) == 0 {
		return err
	}
	if !s.Automation.Safety {
		s.block(ctx, "learning_safety_ingress_requires_recovery", ErrSafetyOff)
		return nil
	}
	if s.observerFault != nil {
		s.block(ctx, "learning_safety_requires_fresh_observer_or_native_recovery", s.observerFault)
		return nil
	}
	for _, receipt := range pending {
		if err := s.resolveSignal(ctx, receipt); err != nil {
			return err
		}
		s.done.SafetyResolved++
	}
	return nil
}

// resolveSignal clears a receipt in the commit that revokes its revision. It ends
// whichever job is trying that revision now, and leaves every earlier verdict as it is.
func (s *scheduler) resolveSignal(ctx context.Context, receipt storage.Row[contracts.LearningReceipt]) error {
	source, err := s.store.Job(ctx, receipt.Value.Job)
	if err != nil {
		return err
	}
	active, err := s.activeJob(ctx)
	if err != nil {
		return err
	}
	trying := active.Exists() && active.Value.Candidate == source.Value.Candidate
	if !trying {
		active = source
	}
	t, err := s.loadTrial(ctx, active)
	if err != nil {
		return err
	}
	if open := t.job.Value.Open; trying && open != nil {
		s.cancel(ctx, t.plan.Header(*open))
	}
	return s.commit(ctx, func(tx *storage.Tx) error {
		ref := s.stageRevocation(tx, t, trying)
		if !trying || source.Key != t.job.Key {
			source.Value.SafetyEvaluationRef = cmp.Or(source.Value.SafetyEvaluationRef, ref)
			source.Put(tx)
		}
		receipt.Value.SafetyPending, receipt.Value.SafetyEvaluationRef, receipt.Rank = false, ref, ""
		receipt.Put(tx)
		return s.store.CountSignal(ctx, tx, source.Value.Candidate, -1)
	})
}

// stageRevocation returns the reference of the revocation that covers a signal.
func (s *scheduler) stageRevocation(tx *storage.Tx, t trial, trying bool) string {
	record := t.record.Value
	switch {
	case trying:
		_, treatments := learning.Arms(t.job.Value)
		return s.stageVerdict(tx, t, t.plan.Comparison(t.job.Value).Unsafe(len(treatments)))
	case record.Standing == contracts.StandingRevoked:
		return record.Revocation
	}
	ref := s.ref("X")
	trialstore.PutStanding(tx, t.record, record.Revoked(ref, contracts.ReasonSafetySignal))
	detail := map[string]string{"job": t.job.Value.ID, "artifact": string(record.Revision), "evaluation": ref}
	s.store.Audit(tx, "learning.revoke", record.Procedure, detail)
	return ref
}
