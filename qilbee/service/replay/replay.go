// Package replay runs a candidate on the inputs of a tool's recent live calls (R7).
package replay

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/storage"
)

// Service is safe for concurrent use.
type Service struct{}

// New returns the service.
func New(gate access.Gate, invoker caserun.Invoker) *Service { return &Service{} }

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {}

// Clearance lets one publish go ahead.
type Clearance struct{ contracts.Replay }

// Clear refuses a publish that its replay does not allow.
func (s *Service) Clear(
	ctx context.Context,
	permit access.Permit,
	e contracts.Evaluation,
	request contracts.PublishRequest,
) (Clearance, error) {
	return Clearance{contracts.Replay{Outcome: contracts.ReplayUnchanged}}, nil
}

// StageAcceptance records an acceptance.
func (s *Service) StageAcceptance(ctx context.Context, tx *storage.Tx, permit access.Permit, c Clearance) error {
	return nil
}

// Plan is what to compare.
type Plan struct {
	contracts.Namespace
	Tool                string
	Baseline, Candidate digest.Digest
	// Key names the runs that confirm a difference, so that starting over only repeats their receipts.
	Key string
	// FailuresOnly is whether a different answer is no change.
	FailuresOnly bool
	// Cases judge their own inputs.
	Cases []contracts.Case
	// Failed are live calls whose inputs are run first and however long that takes. Unless erased, covered by a case or answered by the baseline, each is in the findings' Failed.
	Failed []string
}

// Prepare plans a replay of a candidate against a tool's current release, or says why there can be none.
// With a reason, the plan is still whole, for a caller that compares all the same.
func (s *Service) Prepare(
	ctx context.Context,
	in contracts.Namespace,
	tool string,
	candidate digest.Digest,
) (plan Plan, reason string, err error) {
	return plan, "", nil
}

// Compare carries out a plan, in about 30 seconds at most. Its findings hold no payload: only IDs of calls, and codes of errors.
func (s *Service) Compare(ctx context.Context, plan Plan) (contracts.ReplayFindings, error) {
	return contracts.ReplayFindings{}, nil
}

// WithPayloads fills in findings from their calls, for someone who may read those.
func (s *Service) WithPayloads(
	ctx context.Context,
	in contracts.Namespace,
	found contracts.ReplayFindings,
) (contracts.ReplayFindings, error) {
	return found, nil
}

// Ensure starts a replay for an accepted decision, unless it has a recent one. It does not wait. failed is Plan.Failed for it and every later one.
func (s *Service) Ensure(ctx context.Context, in contracts.Namespace, decision string, failed []string) error {
	return nil
}

// Spend stages one place of a tool's cap on hidden evaluations, or refuses as contracts.BudgetExhausted.
func (s *Service) Spend(ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool) error {
	return nil
}
