package evaluation_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestACandidateKilledFromOutsideCanBeEvaluatedAgain(t *testing.T) {
	for generations, victim := range []string{1: "tool", 2: "supervisor", 3: "template"}[1:] {
		t.Run(victim, func(t *testing.T) {
			r := rig.Start(t)
			marker := sandboxtest.NewMarker()
			request := rig.Proposal("def run(n): return "+marker.Raise()+".wait() and 2 * n", rig.Two)
			decide := func(meanwhile func(), want contracts.Verdict) {
				e := rig.Must(r.Begin(request))
				sandboxtest.Eventually(t, "the case runs", marker.Raised)
				meanwhile()
				e = rig.Must(r.Client.Decide(t.Context(), e, nil))
				if err := decision.Verify(rig.Must(r.Client.Export(t.Context(), e.ID))); err != nil ||
					e.Decision.Verdict != want {
					t.Fatalf("the decision is %+v (%v), want %s", e.Decision, err, want)
				}
			}
			decide(func() { marker.KillAncestor(generations + 1) }, contracts.VerdictIncomplete)
			decide(marker.Lower, contracts.VerdictAccepted)
		})
	}
}

// disturbedRunner returns 1, but gives a set result for the source "disturbed" while it has one.
type disturbedRunner struct {
	crowdedRunner
	result atomic.Pointer[contracts.Result]
}

func (r *disturbedRunner) Call(_ context.Context, call executor.Call) (executor.Execution, error) {
	e := executor.Execution{
		Usage:  contracts.Usage{WallMS: new(int64(1000)), CPUMS: new(int64(300)), MaxRSSBytes: new(int64(1))},
		Result: contracts.Result{Output: []byte(`1`)},
	}
	if result := r.result.Load(); result != nil && strings.HasPrefix(call.Artifact.Source, "disturbed") {
		e.Result = *result
	}
	return e, nil
}

func TestInterferenceDecidesNothing(t *testing.T) {
	const one = `{"input": {"n": 1}, "expected": 1}`
	for name, result := range map[string]contracts.Result{
		"starved":                 {Error: &contracts.Failure{Code: contracts.FailStarved}},
		"killed":                  {Error: &contracts.Failure{Code: contracts.FailKilled, Exception: []string{"OSError"}}},
		"wrong after a lost part": {Output: []byte(`0`), ProcessKilled: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runner := new(disturbedRunner)
			r := &rig.Rig{T: t, Server: qilbeetest.Start(t, qilbeetest.Options{Runner: runner})}
			runner.result.Store(&result)
			r.Decide(rig.Proposal("disturbed", one), contracts.VerdictIncomplete)
			r.Decide(rig.Proposal("disturbed", `{"input": {}, "raises": "OSError"}`), contracts.VerdictIncomplete)
			r.Decide(rig.Proposal("disturbed", `{"input": {}, "succeeds": true}`), contracts.VerdictIncomplete)
			runner.result.Store(nil)
			qilbeetest.Ship(t, r.Client, "f", "disturbed", one)

			// A copy of the release must not beat it for what happens to the release's runs.
			var holdout strings.Builder
			for n := range 12 {
				holdout.WriteString(`{"input": {"n": 1` + strings.Repeat("0", n+1) + `}, "expected": 1}`)
			}
			suite := rig.Must(r.Client.CreateHoldout(t.Context(), rig.Must(casefile.Parse([]byte(holdout.String())))))
			rig.Must(r.Client.SetPolicy(
				t.Context(), "f", contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: suite.Digest},
			))
			runner.result.Store(&result)
			r.Decide(rig.Proposal("a copy", ""), contracts.VerdictIncomplete)
		})
	}
}

// crowdedRunner is a runner on which a call's first run of each input times out, with a given share of a processor.
type crowdedRunner struct {
	cpuMS int64
	seen  sync.Map
}

func (*crowdedRunner) Runtime() contracts.Runtime {
	return contracts.Runtime{Digest: digest.Bytes(nil)}
}

func (*crowdedRunner) Check(contracts.ProfileSpec) error { return nil }

func (*crowdedRunner) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{
		Signature: contracts.Signature{InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}, nil
}

func (r *crowdedRunner) Call(_ context.Context, call executor.Call) (executor.Execution, error) {
	e := executor.Execution{
		Usage: contracts.Usage{WallMS: new(int64(1000)), CPUMS: &r.cpuMS, MaxRSSBytes: new(int64(1))},
	}
	if _, again := r.seen.LoadOrStore(string(call.Input), true); again {
		e.Result.Output = []byte(`1`)
	} else {
		e.Result.Error = &contracts.Failure{Code: contracts.FailTimeout}
	}
	return e, nil
}

func TestOnlyACrowdedTimeoutRunsAgain(t *testing.T) {
	for cpuMS, want := range map[int64]contracts.Verdict{10: contracts.VerdictRejected, 600: contracts.VerdictAccepted, 990: contracts.VerdictRejected} {
		r := &rig.Rig{T: t, Server: qilbeetest.Start(t, qilbeetest.Options{Runner: &crowdedRunner{cpuMS: cpuMS}})}
		r.Decide(rig.Proposal("", `{"input": {"n": 1}, "succeeds": true} {"input": {"n": 2}, "succeeds": true}`), want)
	}
}
