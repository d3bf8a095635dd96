package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

// Register probes an executor, and pins its signing key and runtime. Registering
// it again may change its URL, credential and runtime, but not its key. It also
// says that the executor serves this database, and no other copy of it.
func (s *Service) Register(
	ctx context.Context, caller contracts.Principal, name string, request contracts.ExecutorRequest,
) (contracts.ExecutorStatus, error) {
	var none contracts.ExecutorStatus
	permit, err := s.gate.AsOperator(ctx, caller, "executor.register", contracts.CanExecutorAdmin)
	if err != nil {
		return none, err
	}
	if err := contracts.CheckName("executor", name); err != nil {
		return none, err
	}
	client, err := s.connect(request.URL, request.Credential)
	if err != nil {
		return none, err
	}
	info, err := executor.Identify(ctx, client, request.PublicKey, probeTimeout)
	if err != nil {
		return none, contracts.ReferenceMismatch.Errorf("executor %s failed its probe: %v", name, err)
	}

	database, err := storage.Identity(ctx, s.store)
	if err != nil {
		return none, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		row, err := s.records.ForKey(ctx, name, request.PublicKey)
		if err != nil {
			return err
		}
		row.Value.Database = database
		row.Value.Register(request.URL, info, tx.Now)
		if err := s.records.Stage(ctx, tx, row); err != nil {
			return err
		}
		permit.Audit(tx, name, map[string]string{
			"url": request.URL, "public_key": request.PublicKey, "runtime": string(info.Runtime.Digest),
		})
		return executorstore.PutCredential(ctx, s.secrets, name, request.Credential)
	})
	if err != nil {
		return none, err
	}
	return s.ProbeNow(ctx, name)
}

// SetState drains, resumes or retires an executor. Other servers follow within
// a second or two. Unless forced, retiring is refused while it could lose an outcome.
func (s *Service) SetState(
	ctx context.Context, caller contracts.Principal, name string, request contracts.ExecutorStateRequest,
) (contracts.ExecutorStatus, error) {
	action, known := map[contracts.ExecutorState]string{
		contracts.ExecutorActive: "resume", contracts.ExecutorDraining: "drain", contracts.ExecutorRetired: "retire",
	}[request.State]
	permit, err := s.gate.AsOperator(ctx, caller, "executor."+cmp.Or(action, "set_state"), contracts.CanExecutorAdmin)
	if err == nil && !known {
		err = contracts.InvalidRequest.Errorf("an executor's state is active, draining or retired")
	}
	if err != nil {
		return contracts.ExecutorStatus{}, err
	}
	if err := contracts.CheckName("executor", name); err != nil {
		return contracts.ExecutorStatus{}, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		row, err := s.records.Find(ctx, name)
		switch {
		case err != nil || row.Value.State == request.State:
			return err
		case row.Value.State == contracts.ExecutorRetired:
			return contracts.IdempotencyConflict.Errorf("executor %s is retired for good", name)
		case request.State == contracts.ExecutorRetired:
			if err := s.checkRetirable(ctx, row.Value.Executor, request.Force, tx.Now); err != nil {
				return err
			}
			row.Value.LeftToOriginal = errors.Is(s.checkWritable(name), restore.ErrCopy)
		}
		row.Value.State, row.Value.StateSince = request.State, tx.Now
		permit.Audit(tx, name, map[string]string{"force": strconv.FormatBool(request.Force)})
		return s.records.Stage(ctx, tx, row)
	})
	if err != nil {
		return contracts.ExecutorStatus{}, err
	}
	status, err := s.ProbeNow(ctx, name)
	// A copy of the database may share its keeper of secrets with the original, which still needs the credential.
	if request.State == contracts.ExecutorRetired && !errors.Is(s.checkWritable(name), contracts.RestorePending) {
		s.blankCredential(ctx, name)
	}
	return status, err
}

// blankCredential only logs a failure. Retiring must work with Vault away, since it is how a stolen executor is cut off.
func (s *Service) blankCredential(ctx context.Context, name string) {
	if err := executorstore.DestroyCredential(ctx, s.secrets, name); err != nil {
		s.log.WarnContext(ctx, "destroy a retired executor's credential", "executor", name, "error", err)
	}
}

func (s *Service) checkRetirable(ctx context.Context, record contracts.Executor, force bool, now time.Time) error {
	if force {
		return nil
	}
	if obstacle := s.whyNotRetirable(ctx, record, now); obstacle != "" {
		const format = "executor %s %s; forcing it would leave such calls unknown"
		return contracts.ExecutorInUse.Errorf(format, record.Name, obstacle)
	}
	return nil
}

func (s *Service) whyNotRetirable(ctx context.Context, record contracts.Executor, now time.Time) string {
	if record.HasLeft() {
		return s.records.WhyNeeded(ctx, record)
	}
	if record.State != contracts.ExecutorDraining {
		return "may be getting calls: drain it first"
	}
	// Until then, a server that has not seen the drain can reserve a call on it, and dispatch that.
	if left := record.StateSince.Add(staleView + invocation.DispatchWindow).Sub(now); left > 0 {
		return fmt.Sprintf(
			"may be getting calls from other servers: try again in %v", left.Truncate(time.Second)+time.Second,
		)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var info executor.Info
	var kept []contracts.Ticket
	client, err := s.Client(ctx, record.Name)
	if err == nil {
		info, err = client.Info(ctx)
	}
	if err == nil {
		kept, err = client.Unacknowledged(ctx, "")
	}
	switch {
	case err != nil:
		return "cannot be asked whether it holds calls"
	case info.Held > 0 || len(kept) > 0:
		return "holds calls, or results that are not collected yet: try again in a few seconds"
	}
	return ""
}

// ProbeNow brings this server's view of a registered executor up to date.
func (s *Service) ProbeNow(ctx context.Context, name string) (contracts.ExecutorStatus, error) {
	if _, err := s.readRecords(ctx); err != nil {
		return contracts.ExecutorStatus{}, err
	}
	s.mu.Lock()
	m := s.members[name]
	s.mu.Unlock()
	m.probing.Lock()
	defer m.probing.Unlock()
	s.probe(ctx, m)
	s.mu.Lock()
	defer s.mu.Unlock()
	return m.status(), nil
}

// List lists the registered executors, with their health as this server last found it.
func (s *Service) List(
	ctx context.Context, caller contracts.Principal, page contracts.PageRequest,
) (contracts.Page[contracts.ExecutorStatus], error) {
	var listed contracts.Page[contracts.ExecutorStatus]
	if _, err := s.gate.AsOperator(ctx, caller, "executor.list", contracts.CanExecutorAdmin); err != nil {
		return listed, err
	}
	records, err := executorstore.Records.Page(ctx, s.store, storage.Query{}, page)
	if err != nil {
		return listed, err
	}
	listed.Next = records.Next
	s.mu.Lock()
	for _, record := range records.Items {
		status := cmp.Or(s.members[record.Name], &member{fault: errUnprobed}).status()
		status.Executor = record.Executor
		listed.Items = append(listed.Items, status)
	}
	s.mu.Unlock()
	return listed, s.records.CountOpenCalls(ctx, listed.Items)
}
