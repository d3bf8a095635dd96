package workshop

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

const reports storage.Table[access.Answered[struct{}]] = "development_report"

// sourceError is a refusal of a candidate, which is the attempt's failure and not the report's.
type sourceError struct{ refusal *contracts.Error }

func (e sourceError) Error() string { return e.refusal.Message }

// blameSource tells a lasting refusal of a push from the platform getting in the way.
func blameSource(err error) error {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal.RetryAfter == 0 {
		return sourceError{refusal}
	}
	return err
}

// Report takes one step of a worker's, once for its ID. A repeat returns the development as it now is.
func (s *Service) Report(
	ctx context.Context, caller contracts.Principal, scope, id, reportID string, report contracts.WorkerReport,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.report", contracts.CanReport)
	if err := cmp.Or(
		err, contracts.CheckID(id), contracts.CheckSize("the source", len(report.Source), contracts.MaxSourceBytes),
	); err != nil {
		return contracts.Development{}, err
	}
	h := hearing{
		Service:  s,
		permit:   permit,
		id:       id,
		reportID: reportID,
		event:    development.Report{Worker: caller.Subject, WorkerReport: report},
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error { return h.hear(ctx, tx) })
	if fault, ok := errors.AsType[sourceError](err); ok {
		h.event.Fault = &contracts.Failure{
			Code:    contracts.FailureCode(fault.refusal.Code),
			Message: fmt.Sprintf("%.4000s", fault.refusal.Message),
		}
		err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error { return h.hear(ctx, tx) })
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return h.answer, err
}

// hearing is a report being taken.
type hearing struct {
	*Service
	permit       access.Permit
	id, reportID string
	event        development.Report
	push         *registry.Push
	answer       contracts.Development
}

func (h *hearing) hear(ctx context.Context, tx *storage.Tx) error {
	// The development is read first, so that a twin which commits in between is seen as a repeat.
	current, errCurrent := developments.Find(ctx, h.store, h.permit.In, h.id)
	asked, errAsked := access.RecallUnder(ctx, h.store, reports, h.permit, h.id+"/", h.reportID, h.event.WorkerReport)
	if err := cmp.Or(errCurrent, errAsked); err != nil || asked.Exists() {
		h.answer = current.Value
		return err
	}
	asked.Put(tx)
	// No source runs for a report that would be refused.
	_, _, err := development.Apply(current.Value, h.event, tx.Now)
	if err == nil && h.event.Kind == contracts.ReportCandidate {
		err = h.stageCandidate(ctx, tx, current.Value)
	}
	if err == nil {
		h.answer, err = h.stage(ctx, tx, current, h.event)
	}
	return err
}

func (h *hearing) stageCandidate(ctx context.Context, tx *storage.Tx, d contracts.Development) (err error) {
	attempt := attemptID(d.ID, len(d.Attempts))
	if details.New(d.Namespace, attempt, contracts.AttemptDetail{Source: h.event.Source}).Put(
		tx,
	); h.event.Fault != nil {
		return nil
	}
	if h.push == nil {
		if h.push, err = h.prepare(ctx, d); err != nil {
			return blameSource(err)
		}
	}
	tool, pushed, err := h.push.Stage(ctx, tx)
	if err := cmp.Or(err, release.CheckUsable(tool, pushed.Digest)); err != nil {
		return blameSource(err)
	}
	h.event.Artifact = pushed.Digest
	job := tests.New(d.Namespace, attempt, test{d.ID, len(d.Attempts)})
	job.Due = tx.Now
	job.Put(tx)
	return nil
}

// prepare pushes as the requester, so that a policy which separates proposer from publisher still does.
func (h *hearing) prepare(ctx context.Context, d contracts.Development) (*registry.Push, error) {
	brief, err := briefs.Find(ctx, h.store, d.Namespace, d.ID)
	if err != nil {
		return nil, err
	}
	options, parent := brief.Value.Options, brief.Value.Parent
	origin := registry.Origin{By: d.RequestedBy, Parent: parent, Repairs: d.Repairs, Candidate: true}
	push := contracts.PushRequest{
		Source:   h.event.Source,
		Function: options.Function,
		Profile:  options.Profile,
		Hosts:    options.Hosts,
		Packages: options.Packages,
		Secrets:  options.Secrets,
		Lineage:  contracts.Lineage{Request: d.ID},
	}
	if parent != nil {
		push = artifact.InheritSignature(push, *parent)
	}
	if err := checkDeclared(push); err != nil {
		return nil, err
	}
	return h.registry.PrepareFor(ctx, h.permit, d.Tool, push, origin)
}
