package approval

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// declines have their evaluations' IDs. A publish guards a decline's absence, and a decline guards the
// tool, which a publish writes. So of the two, only one commits.
const declines storage.Table[contracts.Disposition] = "decline"

// Decline refuses an accepted decision for good. A repeat by the same subject, with the same reason, changes nothing.
func (s Service) Decline(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.DeclineRequest,
) (none contracts.Evaluation, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "evaluation.decline", contracts.CanPublish)
	if err != nil {
		return none, err
	}
	if err := contracts.CheckReason(request.Reason); err != nil {
		return none, err
	}
	r := s.records()
	e, err := r.evaluation(ctx, permit.In, id)
	if err != nil {
		return none, err
	}
	err = storage.Transact(ctx, r.Store, func(tx *storage.Tx) error {
		// The tool is read before the disposition, so that its guard covers that.
		tool, err := r.catalog().Tool(ctx, permit.In, e.Tool)
		if err != nil {
			return err
		}
		if e.Disposition, err = r.disposition(ctx, e); err != nil {
			return err
		}
		if stateOf(e) == contracts.DecisionDeclined && e.Disposition.By == caller.Subject &&
			e.Disposition.Reason == request.Reason {
			return nil
		}
		if err := release.CheckDeclinable(e); err != nil {
			return err
		}
		e.Disposition = &contracts.Disposition{
			State: contracts.DecisionDeclined, By: caller.Subject, At: tx.Now, Reason: request.Reason,
		}
		tool.Guard(tx)
		declines.New(permit.In, e.ID, *e.Disposition).Put(tx)
		permit.Audit(tx, e.Tool, map[string]string{
			"decision": e.ID, "artifact": string(e.Candidate), "reason": request.Reason,
		})
		return nil
	})
	if err != nil {
		return none, err
	}
	return decision.ShownTo(caller, e), nil
}

// CheckNotDeclined refuses a decision that was declined. tx fails if it is declined before that commits.
func (r Records) CheckNotDeclined(ctx context.Context, tx *storage.Tx, e contracts.Evaluation) error {
	row, err := declines.Get(ctx, r.Store, e.Namespace, e.ID)
	if err != nil {
		return err
	}
	if row.Exists() {
		const declined = "%s declined decision %s: %.500q. Change the revision or its cases, and evaluate it again"
		return contracts.DecisionNotAccepted.Errorf(declined, row.Value.By, e.ID, row.Value.Reason)
	}
	row.Guard(tx)
	return nil
}
