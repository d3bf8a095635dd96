package autorepair

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/briefing"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/repaircheck"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// follow waits for the development, and gives its candidate a decision. It never publishes.
func (s Service) follow(ctx context.Context, in contracts.Namespace, job *lease.Lease[repair]) error {
	r := job.Row.Value
	found, err := developmentlist.Developments.Find(ctx, s.Gate.Store, in, r.Development)
	d := found.Value
	switch {
	case err != nil:
		return err
	case !d.State.Final():
		return s.stopIfUseless(ctx, r, d)
	case d.State != contracts.DevelopmentSucceeded:
		return finish(ctx, job)
	}
	decision, err := s.decide(ctx, r, d)
	if isLasting(err) {
		decision.Refusal = err.Error()
	} else if err != nil {
		return err
	}
	return job.Finish(ctx, func(tx *storage.Tx) (repair, error) {
		return r, s.Developments.StageDecision(ctx, tx, in, d.ID, decision)
	})
}

// stopIfUseless keeps an open development from spending tokens in vain, and from holding up the next.
func (s Service) stopIfUseless(ctx context.Context, r repair, d contracts.Development) error {
	_, err := s.checkWanted(ctx, d.Namespace, r)
	if err == nil {
		err = repaircheck.CheckSamples(ctx, s.Gate.Store, d)
	}
	switch {
	case isLasting(err), errors.Is(err, development.ErrSamplesErased):
		return s.Developments.Stop(ctx, d.Namespace, d.ID, err.Error())
	case err != nil:
		return err
	}
	return errWait
}

// decide starts the candidate's evaluation, or finds it again. One that is accepted
// is replayed, so that its reviewer sees the new answers to the calls that failed.
func (s Service) decide(
	ctx context.Context, r repair, d contracts.Development,
) (none contracts.RepairDecision, err error) {
	if err := s.checkOffline(ctx, d.Namespace, d.Tool, d.Candidate); err != nil {
		return none, err
	}
	request := contracts.EvaluationRequest{Tool: d.Tool, Artifact: string(d.Candidate), KeepRollbacks: true}
	e, err := s.Evaluations.Evaluate(ctx, briefing.Repairer(d.Namespace), d.Scope, r.Request, request)
	switch {
	case err != nil:
		return none, err
	case e.Decision == nil:
		return none, errWait
	case e.Decision.Verdict == contracts.VerdictAccepted:
		// The decision stands without a replay, since publishing makes its own.
		if err := s.Replays.Ensure(ctx, d.Namespace, e.Decision.ID, d.Repairs.Calls); err != nil && !isLasting(err) {
			return none, err
		}
	}
	return contracts.RepairDecision{ID: e.Decision.ID, Verdict: e.Decision.Verdict}, nil
}
