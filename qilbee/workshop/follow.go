package workshop

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/storage"
)

const noWorker = "no development worker is asking for work. For one person, restart with qilbeed dev --model-url URL --model NAME, " +
	"or with ANTHROPIC_API_KEY or OPENAI_API_KEY set. In a deployment, run qilbeed developer with a key that can report"

func (s *Service) mayRead(ctx context.Context, caller contracts.Principal, scope string) (access.Permit, error) {
	return s.gate.InScope(
		ctx, caller, scope, "development.read", contracts.CanRead, contracts.CanDevelop, contracts.CanReport,
	)
}

// Development reads a development, after waiting a while for it to end or, if after is above 0, to pass that revision.
func (s *Service) Development(
	ctx context.Context, caller contracts.Principal, scope, id string, after int, wait time.Duration,
) (contracts.Development, error) {
	permit, err := s.mayRead(ctx, caller, scope)
	if err := cmp.Or(err, contracts.CheckID(id)); err != nil {
		return contracts.Development{}, err
	}
	for deadline := time.Now().Add(wait); ; {
		d, err := s.read(ctx, permit.In, id)
		if err != nil || d.State.Final() || (after > 0 && d.Revision > after) || !sleep(ctx, deadline) {
			return d, err
		}
	}
}

// sleep pauses before another look, and reports whether there is time for one.
func sleep(ctx context.Context, deadline time.Time) bool {
	if !time.Now().Before(deadline) {
		return false
	}
	select {
	case <-time.After(min(pollInterval, time.Until(deadline))):
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Service) read(ctx context.Context, in contracts.Namespace, id string) (contracts.Development, error) {
	found, err := developments.Find(ctx, s.store, in, id)
	d := found.Value
	if err == nil {
		d.Undoes, err = s.registry.Catalog().Undoes(ctx, d)
	}
	if err != nil || d.State != contracts.DevelopmentRequested || d.Lease.Fence > 0 {
		return d, err
	}
	attended, err := s.attended(ctx, in)
	if !attended {
		d.Unattended, d.Reason = true, noWorker
	}
	return d, err
}

// Developments lists a scope's developments by tool, or one tool's, newest first.
func (s *Service) Developments(
	ctx context.Context, caller contracts.Principal, scope, tool string, page contracts.PageRequest,
) (contracts.Page[contracts.Development], error) {
	query := storage.Query{Index: storage.ByRank, Tenant: caller.Tenant, Scope: scope, Reverse: true}
	_, err := s.mayRead(ctx, caller, scope)
	if tool != "" {
		query.Prefix, err = tool+"/", cmp.Or(err, contracts.CheckName("tool", tool))
	}
	if err != nil {
		return contracts.Page[contracts.Development]{}, err
	}
	return developments.Page(ctx, s.store, query, page)
}

// Brief reads what a development's worker is given.
func (s *Service) Brief(ctx context.Context, caller contracts.Principal, scope, id string) (contracts.Brief, error) {
	permit, err := s.mayReadContent(ctx, caller, scope, id)
	if err != nil {
		return contracts.Brief{}, err
	}
	brief, err := briefs.Find(ctx, s.store, permit.In, id)
	return brief.Value, err
}

// Attempt reads an attempt's source and test results. One that gave no source has none.
func (s *Service) Attempt(
	ctx context.Context, caller contracts.Principal, scope, id string, number int,
) (contracts.AttemptDetail, error) {
	permit, err := s.mayReadContent(ctx, caller, scope, id)
	if err != nil {
		return contracts.AttemptDetail{}, err
	}
	detail, err := details.Find(ctx, s.store, permit.In, attemptID(id, number))
	return detail.Value, err
}

// mayReadContent guards sources, cases and a call's payload, which develop alone does not read.
func (s *Service) mayReadContent(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (access.Permit, error) {
	permit, err := s.gate.InScope(
		ctx, caller, scope, "development.read_content", contracts.CanRead, contracts.CanReport,
	)
	return permit, cmp.Or(err, contracts.CheckID(id))
}

func attemptID(development string, number int) string {
	return fmt.Sprintf("%s/%d", development, number)
}

// Cancel asks that a development stop. Its requester may, and so may a holder of resolve.
func (s *Service) Cancel(
	ctx context.Context, caller contracts.Principal, scope, id string,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.cancel", contracts.CanDevelop, contracts.CanResolve)
	if err := cmp.Or(err, contracts.CheckID(id)); err != nil {
		return contracts.Development{}, err
	}
	found, err := developments.Find(ctx, s.store, permit.In, id)
	if err == nil && found.Value.RequestedBy != caller.Subject {
		err = s.gate.Require(ctx, permit, contracts.CanResolve)
	}
	if err != nil {
		return contracts.Development{}, err
	}
	return s.record(
		ctx, permit.In, id, development.Cancel{By: caller.Subject}, func(tx *storage.Tx) { permit.Audit(tx, id, nil) },
	)
}

// Resolve closes a development that is pending_or_unknown.
func (s *Service) Resolve(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.ResolveRequest,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.resolve", contracts.CanResolve)
	if err != nil {
		return contracts.Development{}, err
	}
	return s.record(
		ctx,
		permit.In,
		id,
		development.Resolve{By: caller.Subject, Reason: request.Reason},
		func(tx *storage.Tx) {
			permit.Audit(tx, id, map[string]string{"reason": request.Reason})
		},
	)
}
