package publication

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/storage"
)

const (
	decisionPoll = 40 * time.Millisecond
	// pageBytes ends a page of case reports early when their payloads are large.
	pageBytes = 4 << 20
)

// Evaluation reads an evaluation, after waiting a while for its decision.
func (s *Service) Evaluation(
	ctx context.Context, caller contracts.Principal, scope, id string, wait time.Duration,
) (contracts.Evaluation, error) {
	permit, err := s.gate.InScope(
		ctx, caller, scope, "evaluation.read", contracts.CanRead, contracts.CanEvaluate, contracts.CanAudit,
	)
	if err != nil {
		return contracts.Evaluation{}, err
	}
	for deadline := time.Now().Add(wait); ; {
		row, err := s.evaluation(ctx, permit, id)
		if err != nil || row.Value.Decision != nil || !time.Now().Before(deadline) {
			return shown(row.Value, caller), err
		}
		select {
		case <-time.After(min(decisionPoll, time.Until(deadline))):
		case <-ctx.Done():
			return shown(row.Value, caller), nil
		}
	}
}

// Evaluations lists a tool's evaluations, newest first. The order is that of
// their starts, so it says nothing of how long hidden cases took (R6).
func (s *Service) Evaluations(
	ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PageRequest,
) (contracts.Page[contracts.Evaluation], error) {
	permit, err := s.gate.InScope(
		ctx, caller, scope, "evaluation.list", contracts.CanRead, contracts.CanEvaluate, contracts.CanAudit,
	)
	if err == nil {
		_, err = s.catalog.Tool(ctx, permit.In, tool)
	}
	if err != nil {
		return contracts.Page[contracts.Evaluation]{}, err
	}
	page, err := evaluations.Page(
		ctx, s.store,
		storage.Query{Index: storage.ByRank, Tenant: caller.Tenant, Scope: scope, Prefix: tool + "/", Reverse: true},
		request,
	)
	for i, e := range page.Items {
		page.Items[i] = shown(e, caller)
	}
	return page, err
}

// CancelEvaluation ends an evaluation as cancelled. One that has ended is returned as it is.
func (s *Service) CancelEvaluation(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (contracts.Evaluation, error) {
	var row storage.Row[contracts.Evaluation]
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.cancel", contracts.CanEvaluate)
	if err != nil {
		return row.Value, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		if row, err = s.evaluation(ctx, permit, id); err != nil || row.Value.Decision != nil {
			return err
		}
		row.Value, err = decision.Cancel(row.Value, caller.Subject, tx.Now)
		row.Due = time.Time{}
		row.Put(tx)
		permit.Audit(tx, row.Value.Tool, map[string]string{"evaluation": row.Value.ID})
		return err
	})
	return shown(row.Value, caller), err
}

// evaluation finds an evaluation by its own ID, or by that of a request which it answered.
func (s *Service) evaluation(
	ctx context.Context, permit access.Permit, id string,
) (storage.Row[contracts.Evaluation], error) {
	if err := contracts.CheckID(id); err != nil {
		return storage.Row[contracts.Evaluation]{}, err
	}
	row, err := evaluations.Get(ctx, s.store, permit.In, id)
	if err != nil || row.Exists() {
		return row, err
	}
	asked, err := evaluationRequests.Get(ctx, s.store, permit.In, id)
	if err != nil {
		return row, err
	}
	return evaluations.Find(ctx, s.store, permit.In, cmp.Or(asked.Value.Answer, id))
}

// Cases explains a decision's visible cases one by one, or only where the candidate did not pass.
func (s *Service) Cases(
	ctx context.Context, caller contracts.Principal, scope, id string, failingOnly bool, request contracts.PageRequest,
) (contracts.Page[contracts.CaseReport], error) {
	var page contracts.Page[contracts.CaseReport]
	e, err := s.Evaluation(ctx, caller, scope, id, 0)
	if err != nil || e.Decision == nil || e.Decision.Trials == "" {
		return page, err
	}
	first, err := strconv.ParseUint(cmp.Or(request.Cursor, "0"), 10, 31)
	if err != nil {
		return page, contracts.InvalidRequest.Errorf("the cursor is not one that this server gave")
	}
	suite, errSuite := s.suite(ctx, e.Namespace, e.Tool, e.Suite)
	graded, errTrials := trials.Load(ctx, s.store, e.Namespace, e.ID, e.Decision.Trials)
	if err := cmp.Or(errSuite, errTrials); err != nil {
		return page, err
	}
	for i, size := int(first), 0; i < len(graded); i++ {
		report := contracts.CaseReport{Number: i + 1, Case: suite.Cases[i], Trial: graded[i]}
		if failingOnly && report.Candidate.Grade == contracts.GradePassed {
			continue
		}
		if len(page.Items) == request.Size() || size > pageBytes {
			page.Next = strconv.Itoa(i)
			break
		}
		if report.Candidate.Invocation != "" && report.Candidate.Grade != contracts.GradeUnknown {
			receipt, err := s.calls.Receipt(ctx, e.Namespace, report.Candidate.Invocation)
			if err != nil {
				return page, err
			}
			report.Actual = &receipt.Result
			size += len(receipt.Output) + len(receipt.Logs)
		}
		size += len(report.Case.Input) + len(report.Case.Expected)
		page.Items = append(page.Items, report)
	}
	return page, nil
}
