// Package comparison lets an outside harness stand in for a holdout: it makes the
// harness's calls of the candidate and the baseline, and takes its report.
package comparison

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// calls holds the ID of each call that a harness asked for, under its evaluation's.
const calls storage.Table[string] = "comparison_call"

// Service is for the subject that registered a comparison. Each method authorises its caller.
type Service struct {
	Gate    access.Gate
	Invoker caserun.Invoker
	// Evaluations is woken when a report makes its evaluation due.
	Evaluations lease.Waker
}

// Call is a harness's request to call one side of its comparison.
type Call struct {
	Evaluation, ID string
	contracts.OutsideCallRequest
	Wait time.Duration
}

// Call calls the candidate or the baseline, at most once for the call's ID. The receipt is hidden from others.
func (s Service) Call(
	ctx context.Context, caller contracts.Principal, scope string, call Call,
) (none contracts.Receipt, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "evaluation.trial", contracts.CanEvaluate)
	if err != nil {
		return none, err
	}
	if err := contracts.CheckID(call.ID); err != nil {
		return none, err
	}
	row, err := s.find(ctx, permit, call.Evaluation)
	if err != nil {
		return none, err
	}
	e, store := row.Value, s.Gate.Store
	if call.Artifact == "" || (call.Artifact != e.Candidate && call.Artifact != e.Baseline) {
		const neither = "the artifact is neither the candidate nor the baseline of evaluation %s"
		return none, contracts.ReferenceMismatch.Errorf(neither, e.ID)
	}
	// Once it has reported, the harness can replay its calls, and make no more.
	if closed := checkUnreported(e); closed != nil {
		if _, err := caserun.Receipts(ctx, store, permit.In)(call.ID); err != nil {
			return none, closed
		}
	}
	policy, err := evalstore.Records{Store: store}.Spec(ctx, permit.In, e.Policy)
	if err != nil {
		return none, err
	}
	err = storage.Transact(ctx, store, func(tx *storage.Tx) error {
		return calls.Keep(ctx, store, tx, permit.In, e.ID+"/"+call.ID, call.ID)
	})
	if err != nil {
		return none, err
	}
	return s.Invoker.Invoke(ctx, permit.In, call.ID, invocation.Request{
		Caller:           caller.Subject,
		Key:              &caller.Grant,
		Tool:             e.Tool,
		ExpectedArtifact: call.Artifact,
		Purpose:          invocation.Comparison,
		Job:              e.ID,
		CeilingMS:        min(policy.MaxP95WallMS, 1), // the times of a task's calls are added up
	}, invocation.Payload{Input: call.Input}, call.Wait)
}

// Report takes a harness's one report on its comparison. A worker then runs any
// other cases, and judges it all as it would a holdout.
func (s Service) Report(
	ctx context.Context, caller contracts.Principal, scope, id string, report contracts.Outcomes,
) (contracts.Evaluation, error) {
	var row storage.Row[contracts.Evaluation]
	permit, err := s.Gate.InScope(ctx, caller, scope, "evaluation.report", contracts.CanEvaluate)
	if err != nil {
		return row.Value, err
	}
	if err := decision.CheckTaskCount(len(report.Tasks)); err != nil {
		return row.Value, err
	}
	if _, err := s.find(ctx, permit, id); err != nil {
		return row.Value, err
	}
	sum, err := digest.Of(report)
	if err != nil {
		return row.Value, err
	}
	err = storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) (err error) {
		if row, err = s.find(ctx, permit, id); err != nil || row.Value.Hidden.Report == sum {
			return err
		}
		e := row.Value
		if err := checkUnreported(e); err != nil {
			return err
		}
		results, err := decision.Reported(e, report, caserun.Receipts(ctx, s.Gate.Store, e.Namespace))
		if err == nil && decision.CountUnknown(e, results) == 0 {
			err = s.checkAllCited(ctx, e, report)
		}
		if err != nil {
			return err
		}
		row.Value.Hidden.Report, row.Due = sum, tx.Now
		row.Put(tx)
		evalstore.Reports.New(e.Namespace, e.ID, report).Put(tx)
		permit.Audit(tx, e.Tool, map[string]string{"evaluation": e.ID, "report": string(sum)})
		return nil
	})
	s.Evaluations.Wake()
	return decision.ShownTo(caller, row.Value), err
}

// checkAllCited keeps a harness that retries from reporting only the calls that went well (R2).
func (s Service) checkAllCited(ctx context.Context, e contracts.Evaluation, report contracts.Outcomes) error {
	cited := map[string]bool{}
	for _, id := range decision.Cited(report) {
		cited[id] = true
	}
	for query := (storage.Query{Tenant: e.Tenant, Scope: e.Scope, Prefix: e.ID + "/", Limit: 500}); ; {
		rows, err := calls.Scan(ctx, s.Gate.Store, query)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			query.After = query.Prefix + row.Value
			if cited[row.Value] {
				continue
			}
			switch receipt, err := caserun.Receipts(ctx, s.Gate.Store, e.Namespace)(row.Value); {
			case err != nil && !errors.Is(err, contracts.NotFound):
				return err
			case receipt.Evaluation == e.ID && receipt.State != contracts.StateNotStarted:
				const uncited = "call %s was made for this comparison, so the report must cite it"
				return contracts.ReferenceMismatch.Errorf(uncited, row.Value)
			}
		}
	}
}

// find finds an evaluation that the caller registered as an outside evaluator.
func (s Service) find(ctx context.Context, permit access.Permit, id string) (storage.Row[contracts.Evaluation], error) {
	row, err := evalstore.Records{Store: s.Gate.Store}.Find(ctx, permit.In, id)
	if err == nil && (row.Value.Comparison == "" || row.Value.RequestedBy != permit.Caller.Subject) {
		err = s.Gate.Refuse(ctx, permit, "evaluation %s is not a comparison that this subject registered", id)
	}
	return row, err
}

func checkUnreported(e contracts.Evaluation) error {
	if e.Decision == nil && e.Hidden.Report != "" {
		return contracts.AlreadyDecided.Errorf("evaluation %s already has its report", e.ID)
	}
	return decision.CheckOpen(e)
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	// The call itself is reserved later, if at all.
	return []integrity.Kind{integrity.Of(calls, func(e integrity.Exam, call string) {
		evaluation, _, _ := strings.Cut(e.ID, "/")
		e.Named(evaluation + "/" + call)
		integrity.Need(e, evalstore.Evaluations, evaluation)
	})}
}
