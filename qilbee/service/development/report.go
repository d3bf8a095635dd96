package development

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/plaintext"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/pushoptions"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

const reports storage.Table[access.Answered[struct{}]] = "development_report"

// sourceError is a refusal of a candidate, which is the attempt's failure and not the report's.
type sourceError struct{ refusal *contracts.Error }

func (e sourceError) Error() string { return e.refusal.Message }

// asSourceError tells a lasting refusal of a push from the platform getting in the way.
func asSourceError(err error) error {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal.RetryAfter == 0 {
		return sourceError{refusal}
	}
	return err
}

// Report takes one step of a worker's, once for its ID. A repeat returns the development as it now is.
func (s *Service) Report(
	ctx context.Context, caller contracts.Principal, scope, id, reportID string, report contracts.WorkerReport,
) (contracts.Development, error) {
	permit, err := s.authorise(ctx, caller, target{scope, id}, "development.report", contracts.CanReport)
	if err != nil {
		return contracts.Development{}, err
	}
	if err := contracts.CheckSize("the source", len(report.Source), contracts.MaxSourceBytes); err != nil {
		return contracts.Development{}, err
	}
	if err := contracts.CheckSize("the modules' text", report.Modules.Size(), contracts.MaxModulesBytes); err != nil {
		return contracts.Development{}, err
	}
	event := development.Report{Worker: caller.Subject, WorkerReport: report}
	r := reporting{Service: s, permit: permit, id: id, reportID: reportID, event: event}
	take := func(tx *storage.Tx) error { return r.take(ctx, tx) }
	err = storage.Transact(ctx, s.store, take)
	if fault, ok := errors.AsType[sourceError](err); ok {
		r.event.Fault = &contracts.Failure{
			Code:    contracts.FailureCode(fault.refusal.Code),
			Message: plaintext.Abridge(fault.refusal.Message, 4000),
		}
		err = storage.Transact(ctx, s.store, take)
	}
	s.tester.Wake()
	return r.answer, err
}

// reporting is a report being taken.
type reporting struct {
	*Service
	permit       access.Permit
	id, reportID string
	event        development.Report
	push         *registry.Push
	answer       contracts.Development
}

func (r *reporting) take(ctx context.Context, tx *storage.Tx) error {
	// The development is read first, so that a duplicate report which commits in between is seen as a repeat.
	current, err := developments.Find(ctx, r.store, r.permit.In, r.id)
	if err != nil {
		return err
	}
	name := access.PrefixedID{Prefix: r.id + "/", ID: r.reportID}
	asked, err := access.FindAnswerUnder(ctx, r.store, reports, r.permit, name, r.event.WorkerReport)
	if err != nil || asked.Exists() {
		r.answer = current.Value
		return err
	}
	asked.Put(tx)
	// No source runs for a report that would be refused.
	_, _, err = development.Apply(current.Value, r.event, tx.Now)
	if err == nil && r.event.Kind == contracts.ReportCandidate {
		err = r.stageCandidate(ctx, tx, current.Value)
	}
	if err == nil {
		r.answer, err = r.stage(ctx, tx, current, r.event)
	}
	return err
}

func (r *reporting) stageCandidate(ctx context.Context, tx *storage.Tx, d contracts.Development) (err error) {
	attempt := attemptID(d.ID, len(d.Attempts))
	detail := contracts.AttemptDetail{Source: r.event.Source, Modules: r.event.Modules}
	meter.Put(tx, details.New(d.Namespace, attempt, detail))
	if r.event.Fault != nil {
		return nil
	}
	if r.push == nil {
		if r.push, err = r.prepare(ctx, d); err != nil {
			return asSourceError(err)
		}
	}
	tool, pushed, err := r.push.Stage(ctx, tx)
	if err == nil {
		err = release.CheckUsable(tool, pushed.Digest)
	}
	if err != nil {
		return asSourceError(err)
	}
	r.event.Artifact = pushed.Digest
	job := tests.New(d.Namespace, attempt, test{Development: d.ID, Attempt: len(d.Attempts)})
	job.Due = tx.Now
	job.Put(tx)
	return nil
}

// prepare pushes as the requester, so that a policy which separates proposer from publisher still does.
func (r *reporting) prepare(ctx context.Context, d contracts.Development) (*registry.Push, error) {
	brief, err := briefs.Find(ctx, r.store, d.Namespace, d.ID)
	if err != nil {
		return nil, err
	}
	options, parent := brief.Value.Options, brief.Value.Parent
	origin := registry.Origin{By: d.RequestedBy, Parent: parent, Repairs: d.Repairs, Candidate: true}
	push := contracts.PushRequest{
		Source:   r.event.Source,
		File:     brief.Value.File,
		Modules:  r.event.Modules,
		Function: options.Function,
		Profile:  options.Profile,
		Hosts:    options.Hosts,
		Packages: options.Packages,
		Secrets:  options.Secrets,
		Lineage:  contracts.Lineage{Request: d.ID},
	}
	if parent != nil {
		push = artifact.InheritSignature(push, *parent)
		push.File, push.Modules, push.Files = parent.File, parent.Modules.With(push.Modules), parent.Files
	}
	if err := pushoptions.CheckDeclared(push); err != nil {
		return nil, err
	}
	return r.registry.PrepareFor(ctx, r.permit, d.Tool, push, origin)
}
