package chaos_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
)

func executorPart(ctx context.Context, s settings) http.Handler {
	ledger := openLedger(s.Ledger)
	config := worker.Config{
		Dir: s.Dir, Slots: 128, Runner: scriptedRunner{ledger}, Retention: retention,
		Now: func() time.Time { return time.Now().Add(turned.Load().Skew) },
	}
	if s.Role == sandboxRole {
		config.Slots = 16
		config.Runner = countedRunner{must(builtin.Python(ctx, builtin.Config{Dir: s.Dir})), ledger}
	}
	w := countedWorker{must(worker.Open(ctx, config)), ledger}
	return wire{remote.Handler(w, identity.Dir(s.Dir).Accepts, slog.Default()), ledger}
}

// countedWorker notes every dispatch that arrives.
type countedWorker struct {
	*worker.Worker
	ledger ledger
}

func (w countedWorker) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	w.ledger.note(arrived, path.Base(d.Ticket.Operation), "")
	return w.Worker.Dispatch(ctx, d)
}

// countedRunner notes each call that it gives to the real sandbox.
type countedRunner struct {
	*worker.Sandboxed
	ledger ledger
}

func (r countedRunner) Call(ctx context.Context, call executor.Call) (executor.Execution, error) {
	if id := call.Environment[executor.InvocationIDVariable]; id != contracts.CaseInvocationID {
		r.ledger.note(started, id, revisionOf(call.Artifact.Source))
	}
	return r.Sandboxed.Call(ctx, call)
}

// scriptedRunner stands in for the sandbox, in which a million calls would take too long.
type scriptedRunner struct{ ledger ledger }

var scriptedRuntime = contracts.Runtime{Name: "scripted", Digest: digest.Bytes(nil), Harness: "scripted.v1"}

func (scriptedRunner) Runtime() contracts.Runtime        { return scriptedRuntime }
func (scriptedRunner) Check(contracts.ProfileSpec) error { return nil }

func (scriptedRunner) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{
		Signature: contracts.Signature{InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}, nil
}

// Call does as the tools in the sandbox do, with a line in the ledger for its effect.
func (r scriptedRunner) Call(ctx context.Context, call executor.Call) (executor.Execution, error) {
	var in input
	must(0, json.Unmarshal(call.Input, &in))
	id, revision := call.Environment[executor.InvocationIDVariable], revisionOf(call.Artifact.Source)
	e := executor.Execution{Usage: contracts.Usage{WallMS: &in.NapMS, CPUMS: new(int64(1)), MaxRSSBytes: new(int64)}}
	r.ledger.note(started, id, revision)
	select {
	case <-time.After(time.Duration(in.NapMS) * time.Millisecond):
		r.ledger.note(effected, id, revision)
		e.Result = contracts.Result{Output: must(json.Marshal(in.Tag)), Logs: revision + "\n"}
	case <-ctx.Done():
		e.Stopped = true
	}
	return e, nil
}
