package placement_test

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// idle is an executor with an empty journal.
type idle struct {
	executor.Executor
	info executor.Info
}

func (e *idle) Info(context.Context) (executor.Info, error) { return e.info, nil }

func (*idle) Recall(context.Context, executor.Position) (executor.Recollection, error) {
	return executor.Recollection{}, nil
}

func TestAnExecutorServesEachRuntimeThatItOffers(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	store, err := sqlite.Open(ctx, filepath.Join(dir, "q.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	first, second, third := contracts.Runtime{Name: "a"}, contracts.Runtime{Name: "b"}, contracts.Runtime{Name: "c"}
	fake := &idle{info: executor.Info{
		Protocol: executor.Protocol, PublicKey: "key", Capacity: 1, Ceiling: contracts.MaxLimits(),
		Runtime: first, OtherRuntimes: []contracts.Runtime{second},
	}}
	connect := func(string, string) (executor.Executor, error) { return fake, nil }
	s := placement.New(access.NewGate(store, slog.New(slog.DiscardHandler)), secretfile.Dir(dir), connect, 0)
	request := contracts.ExecutorRequest{PublicKey: "key", Credential: "credential"}
	if _, err := s.Register(ctx, access.Operator("host"), "one", request); err != nil {
		t.Fatal(err)
	}
	on := func(runtime contracts.Runtime) contracts.ProfileSpec { return contracts.ProfileSpec{Runtime: runtime} }
	for runtime, offered := range map[contracts.Runtime]bool{first: true, second: true, third: false} {
		if err := s.CheckAvailable(ctx, on(runtime)); (err == nil) != offered ||
			s.LacksRuntime(ctx, "", on(runtime)) == offered {
			t.Errorf("runtime %s: %v", runtime.Name, err)
		}
	}

	// The runtime that went is worth a wait, the new one must be registered, and the first goes on.
	fake.info.OtherRuntimes = []contracts.Runtime{third}
	if _, err := s.ProbeOnce(ctx); err != nil {
		t.Fatal(err)
	}
	if err := s.CheckAvailable(ctx, on(second)); !errors.Is(err, contracts.NoExecutor) ||
		s.LacksRuntime(ctx, "", on(second)) {
		t.Errorf("after its runtimes changed: %v", err)
	}
	if err := s.CheckAvailable(ctx, on(first)); err != nil || !s.LacksRuntime(ctx, "", on(third)) {
		t.Errorf("the first runtime gave %v, or the third is in use", err)
	}
}
