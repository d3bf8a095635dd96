package publication_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

const hiddenThree = `{"input": {"n": 3}, "expected": 6, "hidden": true}` + "\n"

// guess evaluates the last push on a suite that no other guess has, and cancels that.
func (r *rig) guess(number int) error {
	request := proposal("", fmt.Sprintf(`{"input": {"n": %d}, "succeeds": true}`, 100+number))
	request.Push = nil
	e, err := r.begin(request)
	if err == nil {
		_, err = r.Client.CancelEvaluation(r.Context(), e.ID)
	}
	return err
}

// exhaust races more guesses than are left.
func (r *rig) exhaust(left int64) {
	r.Helper()
	var admitted atomic.Int64
	var group sync.WaitGroup
	for number := range contracts.MaxHiddenEvaluations + 4 {
		group.Go(func() {
			switch err := r.guess(number); {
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

func (r *rig) expectLeft(want int) {
	r.Helper()
	if left := must(r.Client.Policy(r.Context(), "f")).HiddenLeft; left == nil || *left != want {
		r.Errorf("the policy is %+v, want %d evaluations left", must(r.Client.Policy(r.Context(), "f")), want)
	}
}

func TestEvaluationsOnHiddenCasesAreCapped(t *testing.T) {
	t.Parallel()
	store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
	t.Cleanup(func() { store.Close() })
	r := newRig(t, refserver.Config{Store: store})
	first := qilbeetest.Ship(t, r.Client, "f", double, two)
	second := qilbeetest.Ship(t, r.Client, "f", double+"# second", hiddenThree)
	rejected := r.decide(proposal(square, ""), contracts.VerdictRejected)
	r.exhaust(19)
	r.expectLeft(0)

	if again := must(r.begin(proposal(square, ""))); again.ID != rejected.ID {
		t.Errorf("asking again gave %+v", again)
	}
	if outcome := r.outcomes(r.startMoveTo("patient", "Tokyo"))["f"]; !outcome.Moved {
		t.Errorf("the move gave %+v", outcome)
	}
	must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: square + "# moved"}))
	for name, evade := range []func(){
		func() {},
		func() { must(r.rollback(1)) },
		func() { must(r.rollback(2)) },
		func() {
			must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, MaxP95WallMS: 60_000}))
		},
		func() { r.revoke(first); r.revoke(second) },
	} {
		evade()
		if err := r.guess(0); !errors.Is(err, contracts.BudgetExhausted) {
			t.Errorf("after step %d, an evaluation gave %v", name, err)
		}
	}
	must(r.Client.Renew(t.Context(), "f", "renewal"))
	r.expectLeft(20)
	r.decide(proposal(double+"# third", ""), contracts.VerdictAccepted)
}

func TestReleasingTheSameArtifactAgainGivesNoMoreEvaluations(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+hiddenThree)
	r.expectLeft(20)
	qilbeetest.Ship(t, r.Client, "f", double, `{"input": {"n": 4}, "expected": 8}`)
	r.expectLeft(19)
}

func TestACandidateThatFailsAVisibleCaseUsesNoHiddenEvaluation(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+hiddenThree)
	r.decide(proposal("def run(n: int): return 0", ""), contracts.VerdictRejected)
	r.expectLeft(20)
}

func TestComparisonsBeforeTheFirstReleaseAreCapped(t *testing.T) {
	r := start(t)
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: "agent"}))
	pushed := must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: double}))
	harness := r.keyWith(contracts.CanEvaluate)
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
		must(compare(number))
	}
	r.expectRefusal(contracts.BudgetExhausted)(compare(contracts.MaxHiddenEvaluations))
}

// Load can only lengthen these times, so it cannot fail the test.
func TestAVerdictOnHiddenCasesComesOnlyAtAStep(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+hiddenThree)
	author := r.keyWith(contracts.CanDevelop, contracts.CanEvaluate)
	for sleep, step := range map[string]time.Duration{"0": 2 * time.Second, "2.1": 4 * time.Second} {
		source, began := "import time\ndef run(n: int): return 4 if n == 2 else time.sleep("+sleep+")", time.Now()
		must(author.Decide(t.Context(), must(author.Evaluate(t.Context(), "sleep-"+sleep, proposal(source, ""))), nil))
		if taken := time.Since(began); taken < step {
			t.Errorf("R6: a sleep of %s s gave its verdict after %v", sleep, taken)
		}
	}
}

// Load can only lengthen these times, so it cannot fail the test.
func TestAQuickReviewEndsNoSoonerThanASlowerOne(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	spec, began := r.reviewOn(three), time.Now()
	must(r.Client.SetPolicy(t.Context(), "f", spec))
	if r.firstReview(); time.Since(began) < 2*time.Second {
		t.Errorf("R6: its verdict showed after %v", time.Since(began))
	}
}
