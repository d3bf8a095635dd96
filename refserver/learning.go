package refserver

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/httpapi"
	"github.com/qilbee-tools/platform/qilbee/access"
)

// Learning is a learning runtime, such as a *trials.Runtime. The worker role Runs it.
type Learning interface {
	httpapi.Learning
	Run(ctx context.Context)
}

// noLearning answers for a host that has not linked the runtime.
type noLearning struct{ gate access.Gate }

func (noLearning) Run(context.Context) {}

func (n noLearning) Status(
	ctx context.Context, caller contracts.Principal, scope string,
) (contracts.LearningStatus, error) {
	_, err := n.gate.InScope(ctx, caller, scope, "runtime.status", contracts.CanRead, contracts.CanAudit)
	return contracts.LearningStatus{}.Explained(false), err
}

func absent[T any](
	ctx context.Context, n noLearning, caller contracts.Principal, scope string, needs contracts.Capability,
) (nothing T, err error) {
	_, err = n.gate.InScope(ctx, caller, scope, "learning.read", needs)
	return nothing, cmp.Or(err, contracts.NotFound.Errorf("this server has no learning runtime"))
}

func (n noLearning) Jobs(
	ctx context.Context, caller contracts.Principal, scope string, _ bool, _ contracts.PageRequest,
) (contracts.Page[contracts.LearningJob], error) {
	return absent[contracts.Page[contracts.LearningJob]](ctx, n, caller, scope, contracts.CanAudit)
}

func (n noLearning) Report(
	ctx context.Context, caller contracts.Principal, scope, _ string,
) (contracts.LearningReport, error) {
	return absent[contracts.LearningReport](ctx, n, caller, scope, contracts.CanAudit)
}

func (n noLearning) Reviews(
	ctx context.Context, caller contracts.Principal, scope string, _ contracts.PageRequest,
) (contracts.Page[contracts.LearningReview], error) {
	return absent[contracts.Page[contracts.LearningReview]](ctx, n, caller, scope, contracts.CanAudit)
}

func (n noLearning) Procedure(
	ctx context.Context, caller contracts.Principal, scope, _, _ string,
) (contracts.Procedure, error) {
	return absent[contracts.Procedure](ctx, n, caller, scope, contracts.CanRead)
}

func (n noLearning) Submit(
	ctx context.Context, caller contracts.Principal, scope, _ string, _ json.RawMessage,
) (contracts.LearningReceipt, error) {
	return absent[contracts.LearningReceipt](ctx, n, caller, scope, contracts.CanObserve)
}
