package publication

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/storage"
)

const (
	reports storage.Table[contracts.Outcomes] = "comparison_report"
	// comparisonCalls holds the ID of each call that a harness asked for, under its evaluation's.
	comparisonCalls storage.Table[string] = "comparison_call"
)

// Trial calls the candidate or the baseline of a comparison for the harness that
// registered it, at most once under callID. The receipt is hidden from others.
func (s *Service) Trial(
	ctx context.Context, caller contracts.Principal, scope, id, callID string, request contracts.TrialRequest,
	wait time.Duration,
) (contracts.Receipt, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.trial", contracts.CanEvaluate)
	if err := cmp.Or(err, contracts.CheckID(callID)); err != nil {
		return contracts.Receipt{}, err
	}
	row, err := s.comparison(ctx, permit, id)
	if err != nil {
		return contracts.Receipt{}, err
	}
	e := row.Value
	if request.Artifact == "" || (request.Artifact != e.Candidate && request.Artifact != e.Baseline) {
		return contracts.Receipt{}, contracts.ReferenceMismatch.Errorf(
			"the artifact is neither the candidate nor the baseline of evaluation %s", e.ID,
		)
	}
	// Once it has reported, the harness can replay its calls, and make no more.
	if closed := checkUnreported(e); closed != nil {
		if _, err := s.calls.Receipt(ctx, permit.In, callID); err != nil {
			return contracts.Receipt{}, closed
		}
	}
	policy, err := s.spec(ctx, permit.In, e.Policy)
	if err != nil {
		return contracts.Receipt{}, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		return comparisonCalls.Keep(ctx, s.store, tx, permit.In, e.ID+"/"+callID, callID)
	})
	if err != nil {
		return contracts.Receipt{}, err
	}
	return s.invoker.Invoke(ctx, permit.In, callID, invocation.Request{
		Caller:           caller.Subject,
		Tool:             e.Tool,
		ExpectedArtifact: request.Artifact,
		Purpose:          invocation.Comparison,
		Job:              e.ID,
		CeilingMS:        min(policy.MaxP95WallMS, 1), // the times of a task's calls are added up
	}, request.Input, wait)
}

// Report takes a harness's one report on its comparison. A worker then runs any
// other cases, and judges it all as it would a holdout.
func (s *Service) Report(
	ctx context.Context, caller contracts.Principal, scope, id string, report contracts.Outcomes,
) (contracts.Evaluation, error) {
	var row storage.Row[contracts.Evaluation]
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.report", contracts.CanEvaluate)
	if err := cmp.Or(err, decision.CheckTaskCount(len(report.Tasks))); err != nil {
		return row.Value, err
	}
	if _, err := s.comparison(ctx, permit, id); err != nil {
		return row.Value, err
	}
	sum, err := digest.Of(report)
	if err != nil {
		return row.Value, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if row, err = s.comparison(ctx, permit, id); err != nil || row.Value.Hidden.Report == sum {
			return err
		}
		e := row.Value
		if err := checkUnreported(e); err != nil {
			return err
		}
		trials, err := decision.Reported(e, report, s.receipts(ctx, e.Namespace))
		if err == nil && decision.CountUnknown(e, trials) == 0 {
			err = s.checkAllCited(ctx, e, report)
		}
		if err != nil {
			return err
		}
		row.Value.Hidden.Report, row.Due = sum, tx.Now
		row.Put(tx)
		reports.New(e.Namespace, e.ID, report).Put(tx)
		permit.Audit(tx, e.Tool, map[string]string{"evaluation": e.ID, "report": string(sum)})
		return nil
	})
	s.nudge()
	return shown(row.Value, caller), err
}

// checkAllCited keeps a harness that retries from reporting only the calls that went well (R2).
func (s *Service) checkAllCited(ctx context.Context, e contracts.Evaluation, report contracts.Outcomes) error {
	cited := map[string]bool{}
	for _, id := range citedIn(report) {
		cited[id] = true
	}
	for query := (storage.Query{Tenant: e.Tenant, Scope: e.Scope, Prefix: e.ID + "/", Limit: 500}); ; {
		rows, err := comparisonCalls.Scan(ctx, s.store, query)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			if query.After = query.Prefix + row.Value; cited[row.Value] {
				continue
			}
			switch receipt, err := s.calls.Receipt(ctx, e.Namespace, row.Value); {
			case err != nil && !errors.Is(err, contracts.NotFound):
				return err
			case receipt.Evaluation == e.ID && receipt.State != contracts.StateNotStarted:
				return contracts.ReferenceMismatch.Errorf(
					"call %s was made for this comparison, so the report must cite it", row.Value,
				)
			}
		}
	}
}

func citedIn(report contracts.Outcomes) (ids []string) {
	for _, task := range report.Tasks {
		ids = append(append(ids, task.Candidate.Receipts...), task.Baseline.Receipts...)
	}
	return ids
}

// comparison finds an evaluation that the caller registered as an outside evaluator.
func (s *Service) comparison(
	ctx context.Context, permit access.Permit, id string,
) (storage.Row[contracts.Evaluation], error) {
	row, err := s.evaluation(ctx, permit, id)
	if err == nil && (row.Value.Comparison == "" || row.Value.RequestedBy != permit.Caller.Subject) {
		err = s.gate.Refuse(ctx, permit, "evaluation %s is not a comparison that this subject registered", id)
	}
	return row, err
}

func checkUnreported(e contracts.Evaluation) error {
	if e.Decision == nil && e.Hidden.Report != "" {
		return contracts.AlreadyDecided.Errorf("evaluation %s already has its report", e.ID)
	}
	return decision.CheckOpen(e)
}

func (s *Service) receipts(ctx context.Context, in contracts.Namespace) decision.Receipts {
	return caserun.Receipts(ctx, s.calls, in)
}

func (s *Service) report(ctx context.Context, e contracts.Evaluation) (contracts.Outcomes, error) {
	if e.Comparison == "" {
		return contracts.Outcomes{}, nil
	}
	return reports.Load(ctx, s.store, e.Namespace, e.ID, e.Hidden.Report)
}
