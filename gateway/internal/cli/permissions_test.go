package cli_test

import (
	"testing"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestLiveEvalJoinsThePolicyOnlyWithARelease(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	expectLive := func(want bool) {
		t.Helper()
		if policy, err := r.Client.Policy(t.Context(), "f"); err != nil || policy.LiveEval != want {
			t.Fatalf("the policy is %+v (%v), want live_eval to be %v", policy, err, want)
		}
	}
	write(t, "f.cases.jsonl", `{"input": {"n": 2}, "expected": 4}`)
	write(t, "f.py", "def f(n: float): return 2 * n\n")
	exits(t, 0, "ship f.py")

	write(t, "f.py", "def f(n: float): return 3 * n\n")
	exits(t, 1, "ship f.py --live-eval")
	expectLive(false)
	write(t, "f.py", "def f(n: int): return 2 * n\n")
	exits(t, 2, "ship f.py --live-eval").says("would break callers")
	expectLive(false)

	exits(t, 0, "ship f.py --live-eval --allow-breaking").says("now allows live evaluation")
	expectLive(true)
	exits(t, 0, "policy set f --rule suite.v1")
	exits(t, 0, "ship f.py --live-eval").says("now allows live evaluation")
	expectLive(true)
}
