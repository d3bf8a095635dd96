package trials

import (
	"cmp"
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

var errSafetyOff = errors.New("a safety signal is pending, and its job cannot end until automation.safety is turned on")

// pendingSignals starts at the head of the index, which a resolved receipt leaves.
func (s *scope) pendingSignals(ctx context.Context) ([]storage.Row[contracts.LearningReceipt], error) {
	return receipts.Scan(
		ctx, s.store, storage.Query{Index: storage.ByRank, Tenant: s.Tenant, Scope: s.Scope, Limit: pageSize},
	)
}

// resolveSignals revokes for a page of the pending safety signals, whatever became of their jobs.
func (p *pass) resolveSignals(ctx context.Context) error {
	pending, err := p.pendingSignals(ctx)
	if err != nil || len(pending) == 0 {
		return err
	}
	if !p.Automation.Safety {
		p.block(ctx, "learning_safety_ingress_requires_recovery", errSafetyOff)
		return nil
	}
	if p.found.observerFault != nil {
		p.block(ctx, "learning_safety_requires_fresh_observer_or_native_recovery", p.found.observerFault)
		return nil
	}
	for _, receipt := range pending {
		if err := p.resolveSignal(ctx, receipt); err != nil {
			return err
		}
		p.done.SafetyResolved++
	}
	return nil
}

// resolveSignal clears a receipt in the commit that revokes its revision. It ends
// whichever job is trying that revision now, and leaves every earlier verdict as it is.
func (p *pass) resolveSignal(ctx context.Context, receipt storage.Row[contracts.LearningReceipt]) error {
	source, errSource := p.job(ctx, p.Namespace, receipt.Value.Job)
	active, errActive := p.active(ctx)
	if err := cmp.Or(errSource, errActive); err != nil {
		return err
	}
	trying := active.Exists() && active.Value.Candidate == source.Value.Candidate
	if !trying {
		active = source
	}
	t, err := p.open(ctx, active)
	if err != nil {
		return err
	}
	if open := t.job.Value.Open; trying && open != nil {
		p.cancel(ctx, t.plan.Header(*open))
	}
	return p.commit(ctx, func(tx *storage.Tx) error {
		ref := p.stageRevocation(tx, t, trying)
		if !trying || source.Key != t.job.Key {
			source.Value.SafetyEvaluationRef = cmp.Or(source.Value.SafetyEvaluationRef, ref)
			source.Put(tx)
		}
		receipt.Value.SafetyPending, receipt.Value.SafetyEvaluationRef, receipt.Rank = false, ref, ""
		receipt.Put(tx)
		return p.stageAlarm(ctx, tx, source.Value, -1)
	})
}

// stageRevocation returns the reference of the revocation that covers a signal.
func (p *pass) stageRevocation(tx *storage.Tx, t trial, trying bool) string {
	record := t.record.Value
	switch {
	case trying:
		_, treatments := learning.Arms(t.job.Value)
		return p.stageVerdict(tx, t, rule(t).Unsafe(len(treatments)))
	case record.Standing == contracts.StandingRevoked:
		return record.Revocation
	}
	ref := p.ref("X")
	putRecord(tx, t.record, record.Revoked(ref, contracts.ReasonSafetySignal))
	p.audit(
		tx, "learning.revoke", record.Procedure,
		map[string]string{"job": t.job.Value.ID, "artifact": string(record.Revision), "evaluation": ref},
	)
	return ref
}
