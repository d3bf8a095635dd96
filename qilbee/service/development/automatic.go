package development

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/briefing"
	"github.com/qilbee-tools/platform/storage"
)

// Repair is the platform's own request to repair a failure group (R9).
type Repair struct {
	ID     string
	In     contracts.Namespace
	Group  contracts.FailureGroup
	Budget contracts.Budget
}

// StageRepair stages a development that the platform asks for. It authorises nobody.
func (s *Service) StageRepair(ctx context.Context, tx *storage.Tx, r Repair) error {
	return s.open(ctx, tx, r.ID, briefing.Request{
		DevelopmentRequest: contracts.DevelopmentRequest{Tool: r.Group.Tool, Budget: r.Budget},
		Permit:             access.Permit{In: r.In, Caller: briefing.Repairer(r.In), Action: "development.request"},
		Group:              &r.Group,
	})
}

// Stop ends a development on the platform's behalf, unless it has ended. It authorises nobody.
func (s *Service) Stop(ctx context.Context, in contracts.Namespace, id, reason string) error {
	_, err := s.record(ctx, in, id, development.Stop{Reason: reason}, nil)
	return err
}

// StageDecision adds to a success what came of evaluating its candidate. It authorises nobody.
func (s *Service) StageDecision(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, id string, decision contracts.RepairDecision,
) error {
	current, err := developments.Find(ctx, s.store, in, id)
	if err != nil {
		return err
	}
	current.Value.Decision = &decision
	current.Value.Revision++
	current.Put(tx)
	return nil
}
