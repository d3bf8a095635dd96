package placement

import (
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

// RequireIsolation has a tenant's code run under one isolation alone, and returns once that holds on every server.
// The tenant's pushes then get it. Its released tools are refused until a move has taken them there.
func (s *Service) RequireIsolation(
	ctx context.Context, caller contracts.Principal, name string, request contracts.IsolationRequest,
) (tenant contracts.Tenant, err error) {
	permit, err := s.gate.Offboard(ctx, caller, name, "tenant.isolate")
	if err == nil && request.Isolation != "" {
		err = s.checkOffered(ctx, request.Isolation)
	}
	if err != nil {
		return tenant, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		tenant, err = s.gate.StageIsolation(ctx, tx, permit, request.Isolation)
		return err
	})
	if err == nil && !wait.Sleep(ctx, access.StopTime) {
		err = ctx.Err()
	}
	return tenant, err
}

// checkOffered keeps a mistyped name from stopping all of a tenant's tools.
func (s *Service) checkOffered(ctx context.Context, isolation string) error {
	if _, err := s.readRecords(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	isUnder := func(runtime contracts.Runtime) bool { return runtime.Isolation == isolation }
	for _, m := range s.members {
		if m.inService() && slices.ContainsFunc(m.record.Runtimes(), isUnder) {
			return nil
		}
	}
	return contracts.InvalidRequest.Errorf("no executor offers the isolation %.80q: for gvisor, install runsc on "+
		"an executor's machine, and then restart and register the executor", isolation)
}

// checkIsolation refuses work on a runtime that its tenant may not use. There is no fallback.
func (s *Service) checkIsolation(ctx context.Context, need Need) error {
	required, err := s.gate.RequiredIsolation(ctx, need.Tenant)
	if err != nil || required == "" || required == need.Profile.Runtime.Isolation {
		return err
	}
	return noRuntimeError{&contracts.Error{
		Code: contracts.NoExecutor, RetryAfter: time.Minute,
		Message: "this tenant's code must run under " + required + ", and this revision's profile does not: " +
			"the tool runs again once a move has taken it there. If the move left it behind, revoke it and ship it again",
	}}
}
