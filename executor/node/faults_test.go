package node_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/executor/npm/npmtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

// wantUnstarted expects a code for which the platform goes on using the executor.
func (r *rig) wantUnstarted(says string) {
	r.Helper()
	w := must(worker.Open(r.Context(), worker.Config{Dir: r.TempDir(), Runner: r.runner}))
	defer w.Close()
	report := r.dispatch(w, "first", "run", executor.Dispatch{Input: []byte(`{}`)})
	r.wantFailure(report.Result, contracts.FailPackages, says)
	if report.Evidence.Outcome != contracts.OutcomeNotStarted {
		r.Errorf("the call is %s", report.Evidence.Outcome)
	}
}

func TestACallThatCannotBeCompiledHasNotStarted(t *testing.T) {
	newRig(t, "tool.ts", "export function run( {").wantUnstarted("tool.ts:1")
}

func TestNoToolIsBlamedForAMissingCompiler(t *testing.T) {
	r, registry := values(t), npmtest.NewRegistry(t)
	registry.Fail("typescript", http.StatusBadGateway)
	language := must(node.New(t.Context(), node.Config{Interpreter: *interpreter, Packages: registry.Config(t)}))
	r.runner = &worker.Sandboxed{Language: language, Isolation: r.runner.Isolation}
	r.wantUnstarted("the TypeScript compiler cannot be installed")

	w := must(worker.Open(t.Context(), worker.Config{Dir: t.TempDir(), Runner: r.runner}))
	defer w.Close()
	for source, want := range map[string]contracts.Code{"": contracts.InvalidSource, "1": contracts.PackagesUnavailable} {
		_, err := w.Describe(t.Context(), executor.DescribeRequest{Tool: "tool", Source: source, Profile: r.profile})
		if !errors.Is(err, want) {
			t.Errorf("describing %q gave %v", source, err)
		}
	}
}

// An error with no code would be taken for a fault of the executor's.
func TestAnOddSourceIsDescribedOrRefused(t *testing.T) {
	r := newRig(t, "tool.ts", `export function run(half: "\ud800") {}`)
	if _, err := r.describe(executor.DescribeRequest{Tool: "tool"}); !errors.Is(err, contracts.InvalidSource) {
		t.Errorf("with half of a surrogate pair: %v", err)
	}

	r = newRig(t, "tool.ts", "export function run() {}")
	r.artifact.Modules = contracts.Modules{"tool.ts.mjs/a.json": "1", "tool.ts_.mjs.map/a.json": "2"}
	if _, err := r.describe(executor.DescribeRequest{Tool: "tool"}); err != nil {
		t.Errorf("with folders named like what the compiler writes: %v", err)
	}
}
