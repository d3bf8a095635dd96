package move

import (
	"context"
	"slices"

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
		err = s.checkOffered(request.Isolation)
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
func (s *Service) checkOffered(isolation string) error {
	executors, _ := s.registry.Executors.Health()
	isUnder := func(runtime contracts.Runtime) bool { return runtime.Isolation == isolation }
	for _, e := range executors {
		if e.State == contracts.ExecutorActive && slices.ContainsFunc(e.Runtimes(), isUnder) {
			return nil
		}
	}
	return contracts.InvalidRequest.Errorf("no executor offers the isolation %.80q: for gvisor, install runsc on "+
		"an executor's machine, and then restart and register the executor", isolation)
}
