// Package evaluation runs a candidate on a tool's cases, and stores the decision. The rules are in package decision.
package evaluation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/subscription"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// RunningPerTenant is how many of a tenant's evaluations one server runs at once, so that they hold up neither
	// other tenants nor its own calls.
	RunningPerTenant = 4

	evaluationsPerServer = 64
	decisionPoll         = 40 * time.Millisecond
)

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	lease.Waker
	gate     access.Gate
	store    storage.Store
	registry registry.Registry
	catalog  registry.Catalog
	records  evalstore.Records
	invoker  caserun.Invoker
	spares   caserun.Spares
}

// New returns the service. Evaluations advance only while some server Runs one.
func New(tools registry.Registry, invoker caserun.Invoker) *Service {
	return &Service{
		Waker: make(lease.Waker, 1), gate: tools.Gate, store: tools.Gate.Store, invoker: invoker,
		registry: tools, catalog: tools.Catalog(), records: evalstore.Records{Store: tools.Gate.Store},
	}
}

// Run carries out due evaluations until ctx ends.
func (s *Service) Run(ctx context.Context) {
	lease.Runner[contracts.Evaluation]{
		Store: s.store, Table: evalstore.Evaluations, Work: s.runOrCancel, Wake: s.Waker, Log: s.gate.Log,
		Term: evalstore.LeaseTerm, Parallel: evaluationsPerServer, PerTenant: RunningPerTenant,
		Paused: s.gate.Paused,
	}.Run(ctx)
}

// Evaluate starts an evaluation under the caller's ID. If the same comparison is
// running or was decided, it returns that evaluation instead, with its own ID (R1).
func (s *Service) Evaluate(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.EvaluationRequest,
) (none contracts.Evaluation, err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.start", contracts.CanEvaluate)
	// Whoever could add a hidden case could use the refusal of a changed one to test guesses.
	if err == nil && (request.ReplaceCases || decision.HasHidden(request.Cases)) {
		permit.Action = "evaluation.hidden_cases"
		if request.ReplaceCases {
			permit.Action = "evaluation.replace_cases"
		}
		err = s.gate.Require(ctx, permit, contracts.CanPolicyAdmin)
	}
	if err == nil && request.LiveEval {
		live := permit
		live.Action = "evaluation.live_eval"
		err = s.gate.Require(ctx, live, contracts.CanPolicyAdmin)
	}
	if err != nil {
		return none, err
	}
	if err := checkRequest(request); err != nil {
		return none, err
	}

	o := opening{Service: s, permit: permit, request: request, suites: suite.Records{Store: s.store, In: permit.In}}
	request.Reason = "" // a repeat may word it differently
	var asked storage.Row[access.Answered[string]]
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		asked, err = access.FindAnswer(ctx, s.store, evalstore.Requests, permit, id, request)
		if err != nil || asked.Exists() {
			return err
		}
		o.tx = tx
		if err := o.findCandidate(ctx); err != nil {
			return err
		}
		if asked.Value.Answer, err = o.start(ctx, id); err != nil {
			return err
		}
		asked.Put(tx)
		return s.registry.Files.In(permit.In).HoldCases(ctx, caller.Grant, slices.Concat(request.Cases, o.examples()))
	})
	if err != nil {
		return none, err
	}
	s.Wake()
	row, err := evalstore.Evaluations.Find(ctx, s.store, permit.In, asked.Value.Answer)
	if err != nil {
		return none, err
	}
	if o.push != nil {
		row.Value.Inherited, row.Value.Notes = o.push.Inherited(), o.push.Notes()
	}
	return approval.Records{Store: s.store}.Show(ctx, caller, row.Value)
}

// checkRequest goes before the request is digested or its source is run.
func checkRequest(request contracts.EvaluationRequest) error {
	if request.Push != nil && request.Artifact != "" {
		return contracts.InvalidRequest.Errorf(`give "push" or "artifact", not both`)
	}
	if request.LiveEval && request.Comparison != nil {
		return contracts.InvalidRequest.Errorf(`an outside harness needs live_eval in the policy, not in its request`)
	}
	comparison := cmp.Or(request.Comparison, new(contracts.Comparison))
	return cmp.Or(
		decision.CheckSize(request.Cases), decision.CheckTaskCount(len(comparison.Tasks)),
		contracts.CheckSize("the reason", len(request.Reason), contracts.MaxProposalReasonBytes),
	)
}

// StageMove stages a move's evaluation unless one holds its binding already, and returns the ID of whichever does.
func (s *Service) StageMove(
	ctx context.Context, tx *storage.Tx, permit access.Permit, e contracts.Evaluation, spec contracts.PolicySpec,
) (string, error) {
	permit.Action = "evaluation.start"
	o := opening{Service: s, tx: tx, permit: permit}
	return o.openUnlessHeld(ctx, e, spec)
}

// Cancel ends an evaluation as cancelled. One that has ended is returned as it is.
func (s *Service) Cancel(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (contracts.Evaluation, error) {
	var row storage.Row[contracts.Evaluation]
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.cancel", contracts.CanEvaluate)
	if err != nil {
		return row.Value, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if row, err = s.records.Find(ctx, permit.In, id); err != nil || row.Value.Decision != nil {
			return err
		}
		row.Value, err = decision.Cancel(row.Value, caller.Subject, tx.Now)
		row.Due = time.Time{}
		row.Put(tx)
		subscription.StageDecision(tx, row.Value)
		permit.Audit(tx, row.Value.Tool, map[string]string{"evaluation": row.Value.ID})
		return err
	})
	return decision.ShownTo(caller, row.Value), err
}
