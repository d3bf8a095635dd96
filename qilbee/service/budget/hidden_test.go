package budget_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// guess evaluates the last push on a suite that no other guess has, and cancels that.
func guess(r *rig.Rig, number int) error {
	request := rig.Proposal("", fmt.Sprintf(`{"input": {"n": %d}, "succeeds": true}`, 100+number))
	request.Push = nil
	e, err := r.Begin(request)
	if err == nil {
		_, err = r.Client.CancelEvaluation(r.Context(), e.ID)
	}
	return err
}

// exhaust races more guesses than are left.
func exhaust(r *rig.Rig, left int64) {
	r.Helper()
	var admitted atomic.Int64
	var group sync.WaitGroup
	for number := range contracts.MaxHiddenEvaluations + 4 {
		group.Go(func() {
			switch err := guess(r, number); {
			case err == nil:
				admitted.Add(1)
			case !errors.Is(err, contracts.BudgetExhausted) || !strings.Contains(err.Error(), "20") || !strings.Contains(err.Error(), "policy renew f"):
				r.Error(err)
			}
		})
	}
	if group.Wait(); admitted.Load() != left {
		r.Fatalf("%d evaluations were admitted, want %d", admitted.Load(), left)
	}
}

func expectLeft(r *rig.Rig, want int) {
	r.Helper()
	if left := rig.Must(r.Client.Policy(r.Context(), "f")).HiddenLeft; left == nil || *left != want {
		r.Errorf("the policy is %+v, want %d evaluations left", rig.Must(r.Client.Policy(r.Context(), "f")), want)
	}
}

func TestEvaluationsOnHiddenCasesAreCapped(t *testing.T) {
	t.Parallel()
	store := rig.Must(postgres.Open(t.Context(), postgrestest.URL(t)))
	t.Cleanup(func() { store.Close() })
	r := rig.New(t, refserver.Config{Store: store})
	first := qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	second := qilbeetest.Ship(t, r.Client, "f", rig.Double+"# second", rig.HiddenThree)
	rejected := r.Decide(rig.Proposal(rig.Square, ""), contracts.VerdictRejected)
	exhaust(r, 19)
	expectLeft(r, 0)

	if again := rig.Must(r.Begin(rig.Proposal(rig.Square, ""))); again.ID != rejected.ID {
		t.Errorf("asking again gave %+v", again)
	}
	if outcome := r.Outcomes(r.StartMoveTo("patient", "Tokyo"))["f"]; !outcome.Moved {
		t.Errorf("the move gave %+v", outcome)
	}
	rig.Must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: rig.Square + "# moved"}))
	for name, evade := range []func(){
		func() {},
		func() { rig.Must(r.Rollback(1)) },
		func() { rig.Must(r.Rollback(2)) },
		func() {
			rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, MaxP95WallMS: 60_000}))
		},
		func() { r.Revoke(first); r.Revoke(second) },
	} {
		evade()
		if err := guess(r, 0); !errors.Is(err, contracts.BudgetExhausted) {
			t.Errorf("after step %d, an evaluation gave %v", name, err)
		}
	}
	rig.Must(r.Client.Renew(t.Context(), "f", "renewal"))
	expectLeft(r, 20)
	r.Decide(rig.Proposal(rig.Double+"# third", ""), contracts.VerdictAccepted)
}

func TestReleasingTheSameArtifactAgainGivesNoMoreEvaluations(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.HiddenThree)
	expectLeft(r, 20)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, `{"input": {"n": 4}, "expected": 8}`)
	expectLeft(r, 19)
}

func TestACandidateThatFailsAVisibleCaseUsesNoHiddenEvaluation(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.HiddenThree)
	r.Decide(rig.Proposal("def run(n: int): return 0", ""), contracts.VerdictRejected)
	expectLeft(r, 20)
}

func TestComparisonsBeforeTheFirstReleaseAreCapped(t *testing.T) {
	r := rig.Start(t)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: "agent"}))
	pushed := rig.Must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: rig.Double}))
	harness := r.KeyWith(contracts.CanEvaluate)
	compare := func(number int) (contracts.Evaluation, error) {
		return harness.Evaluate(
			t.Context(),
			client.NewID(),
			contracts.EvaluationRequest{Tool: "f", Comparison: &contracts.Comparison{
				Candidate: pushed.Digest, Permissions: pushed.Profile, ExecutorImage: pushed.Runtime.Digest,
				Tasks: []string{fmt.Sprint("task-", number)}, Environment: "test", Harness: "test",
			}},
		)
	}
	for number := range contracts.MaxHiddenEvaluations {
		rig.Must(compare(number))
	}
	r.ExpectRefusal(contracts.BudgetExhausted)(compare(contracts.MaxHiddenEvaluations))
}
