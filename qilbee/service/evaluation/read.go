package evaluation

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
)

// pageBytes ends a page of case reports early when their payloads are large.
const pageBytes = 4 << 20

var readers = []contracts.Capability{contracts.CanRead, contracts.CanEvaluate, contracts.CanAudit}

// Get reads an evaluation, after waiting a while for its decision.
func (s *Service) Get(
	ctx context.Context, caller contracts.Principal, scope, id string, timeout time.Duration,
) (contracts.Evaluation, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.read", readers...)
	if err != nil {
		return contracts.Evaluation{}, err
	}
	return wait.Poll(ctx, timeout, decisionPoll, func() (contracts.Evaluation, bool, error) {
		row, err := s.records.Find(ctx, permit.In, id)
		if err == nil {
			row.Value, err = approval.Records{Store: s.store}.Show(ctx, caller, row.Value)
		}
		return row.Value, row.Value.Decision != nil, err
	})
}

// List lists a tool's evaluations, newest first. The order is that of
// their starts, so it says nothing of how long hidden cases took (R6).
func (s *Service) List(
	ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PageRequest,
) (page contracts.Page[contracts.Evaluation], err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "evaluation.list", readers...)
	if err != nil {
		return page, err
	}
	if _, err := s.catalog.Tool(ctx, permit.In, tool); err != nil {
		return page, err
	}
	page, err = s.records.Newest(ctx, permit.In, tool, request)
	for i := 0; i < len(page.Items) && err == nil; i++ {
		page.Items[i], err = approval.Records{Store: s.store}.Show(ctx, caller, page.Items[i])
	}
	return page, err
}

// Cases explains a decision's visible cases one by one, or only those of one kind.
func (s *Service) Cases(
	ctx context.Context, caller contracts.Principal, scope, id string, kind contracts.CaseKind,
	request contracts.PageRequest,
) (contracts.Page[contracts.CaseReport], error) {
	var page contracts.Page[contracts.CaseReport]
	e, err := s.Get(ctx, caller, scope, id, 0)
	if err != nil || e.Decision == nil || e.Decision.Results == "" {
		return page, err
	}
	first, err := strconv.ParseUint(cmp.Or(request.Cursor, "0"), 10, 31)
	if err != nil {
		return page, contracts.InvalidRequest.Errorf("the cursor is not one that this server gave")
	}
	visible, err := suite.Records{Store: s.store, In: e.Namespace}.Visible(ctx, e.Tool, e.Suite)
	if err != nil {
		return page, err
	}
	results, err := evalstore.Results.Load(ctx, s.store, e.Namespace, e.ID, e.Decision.Results)
	if err != nil {
		return page, err
	}
	for i, size := int(first), 0; i < len(results); i++ {
		report := contracts.CaseReport{Number: i + 1, Case: visible.Cases[i], CaseResult: results[i]}
		report.New = e.NewCases != nil && i >= e.Cases-*e.NewCases
		if !report.Is(kind) {
			continue
		}
		if len(page.Items) == request.Size() || size > pageBytes {
			page.Next = strconv.Itoa(i)
			break
		}
		if report.Candidate.Invocation != "" && report.Candidate.Grade != contracts.GradeUnknown {
			receipt, err := callstore.Calls{Store: s.store}.Receipt(ctx, e.Namespace, report.Candidate.Invocation)
			if err != nil {
				return page, err
			}
			report.Actual = &receipt.Result
			size += len(receipt.Output) + len(receipt.Logs)
		}
		size += len(report.Case.Input) + len(report.Case.Expected) + report.Case.ExchangeBytes()
		page.Items = append(page.Items, report)
	}
	return page, nil
}
