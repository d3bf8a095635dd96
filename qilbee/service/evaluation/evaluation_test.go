package evaluation_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// Load can only lengthen these times, so it cannot fail the test.
func TestAVerdictOnHiddenCasesComesOnlyAtAStep(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.HiddenThree)
	author := r.KeyWith(contracts.CanDevelop, contracts.CanEvaluate)
	for sleep, step := range map[string]time.Duration{"0": 2 * time.Second, "2.1": 4 * time.Second} {
		source, began := "import time\ndef run(n: int): return 4 if n == 2 else time.sleep("+sleep+")", time.Now()
		rig.Must(author.Decide(
			t.Context(), rig.Must(author.Evaluate(t.Context(), "sleep-"+sleep, rig.Proposal(source, ""))), nil,
		))
		if taken := time.Since(began); taken < step {
			t.Errorf("R6: a sleep of %s s gave its verdict after %v", sleep, taken)
		}
	}
}

func TestAnEvaluationThatMeetsDamageEnds(t *testing.T) {
	r := rig.Start(t)
	marker := sandboxtest.NewMarker()
	e := rig.Must(r.Begin(rig.Proposal("def run(n: int):\n    "+marker.Raise()+".wait()\n    return 2 * n", rig.Two)))
	sandboxtest.Eventually(t, "it is running", marker.Raised)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()
	r.Damage("suite", "f/"+e.Suite.Hex(), `{"cases": []}`)
	r.Server = qilbeetest.StartWithoutExecutor(t, r.Config)
	if d := rig.Must(r.Client.Decide(t.Context(), e, nil)).Decision; d.Verdict != contracts.VerdictCancelled ||
		!strings.Contains(d.Reason, "damaged") {
		t.Errorf("the decision is %+v", d)
	}
}

func TestRejectionExplainsItselfAndIsFinal(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.Three)
	rejected := r.Decide(rig.Proposal(rig.Square, ""), contracts.VerdictRejected)
	if d := rejected.Decision; d.Candidate != (contracts.Tally{Passed: 1, Failed: 1}) ||
		*d.Baseline != (contracts.Tally{Passed: 2}) {
		t.Errorf("the decision is %+v", d)
	}
	failures := rig.Must(client.Collect(r.Client.Cases(t.Context(), rejected.ID, true)))
	if len(failures) != 1 || failures[0].Number != 2 || string(failures[0].Actual.Output) != "9" ||
		failures[0].Baseline.Grade != contracts.GradePassed {
		t.Fatalf("the failures are %+v", failures)
	}
	if receipt := rig.Must(
		r.Client.Status(t.Context(), failures[0].Candidate.Invocation, 0),
	); receipt.Evaluation != rejected.ID ||
		receipt.Release != nil {
		t.Errorf("the case's receipt is %+v", receipt)
	}
	r.ExpectRefusal(contracts.DecisionNotAccepted)(
		r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: rejected.ID}),
	)

	before := r.Dispatches.Load()
	again := rig.Must(r.Client.Evaluate(t.Context(), "again", rig.Proposal(rig.Square, rig.Three)))
	if again.ID != rejected.ID || rig.Must(r.Client.Evaluation(t.Context(), "again", 0)).ID != rejected.ID ||
		r.Dispatches.Load() != before {
		t.Errorf("R1: a closed binding was evaluated again as %s", again.ID)
	}
	r.ExpectRefusal(
		contracts.IdempotencyConflict,
	)(
		r.Client.Evaluate(t.Context(), "again", rig.Proposal(rig.Double, "")),
	)
}

func TestARefusedProposalChangesNothing(t *testing.T) {
	r := rig.Start(t)
	entries := len(rig.Must(client.Collect(r.Client.Audit(t.Context()))))
	r.ExpectRefusal(contracts.InvalidCases)(r.Begin(rig.Proposal(rig.Double, "")))
	r.ExpectRefusal(contracts.InvalidInput)(r.Begin(rig.Proposal(rig.Double, `{"input": {"m": 2}, "expected": 4}`)))
	r.ExpectRefusal(contracts.InvalidSource)(r.Begin(rig.Proposal("def run(:", rig.Two)))
	if len(rig.Must(client.Collect(r.Client.Tools(t.Context())))) > 0 ||
		len(rig.Must(client.Collect(r.Client.Audit(t.Context())))) != entries {
		t.Error("a refusal left something behind")
	}
}

func TestRevokedBaselineIsNoTool(t *testing.T) {
	r := rig.Start(t)
	first := qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	rig.Must(
		r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: string(first.Artifact), Reason: "unsafe"}),
	)
	before := r.Dispatches.Load()
	if e := r.Decide(rig.Proposal(rig.Double, ""), contracts.VerdictAccepted); e.Baseline != "" ||
		e.Decision.Baseline != nil ||
		r.Dispatches.Load() != before+1 {
		t.Errorf("the evaluation is %+v", e)
	}
}

func TestEvaluationResumesWithoutRunningACaseTwice(t *testing.T) {
	r := rig.Start(t)
	marker := sandboxtest.NewMarker()
	started := rig.Must(r.Begin(rig.Waiting(marker)))
	sandboxtest.Eventually(t, "the second case runs", marker.Raised)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()

	successor := qilbeetest.StartWithoutExecutor(t, r.Config).Client
	if e := rig.Must(successor.Decide(t.Context(), started, nil)); e.Decision.Verdict != contracts.VerdictAccepted ||
		r.Dispatches.Load() != 2 {
		t.Errorf("after %d dispatches, the decision is %+v", r.Dispatches.Load(), e.Decision)
	}
}

func TestUnfinishedEvaluationsLeaveTheBindingOpen(t *testing.T) {
	r := rig.Start(t)
	marker := sandboxtest.NewMarker()
	cancelled := rig.Must(r.Begin(rig.Waiting(marker)))
	sandboxtest.Eventually(t, "the second case runs", marker.Raised)
	if twin := rig.Must(r.Begin(rig.Waiting(marker))); twin.ID != cancelled.ID {
		t.Error("one binding is being evaluated twice at once")
	}
	rig.Must(r.Client.CancelEvaluation(t.Context(), cancelled.ID))
	sandboxtest.Eventually(t, "that case is stopped", func() bool { return !marker.Raised() })

	// A case whose sandbox is killed has no outcome, which counts neither for the tool nor against it.
	incomplete := rig.Must(r.Begin(rig.Waiting(marker)))
	sandboxtest.Eventually(t, "the second case runs again", marker.Raised)
	marker.KillSandbox()
	incomplete = rig.Must(r.Client.Decide(t.Context(), incomplete, nil))

	cancelled = rig.Must(r.Client.Evaluation(t.Context(), cancelled.ID, 0))
	if cancelled.Decision.Verdict != contracts.VerdictCancelled ||
		incomplete.Decision.Verdict != contracts.VerdictIncomplete {
		t.Errorf("the decisions are %+v and %+v", cancelled.Decision, incomplete.Decision)
	}
	if third := rig.Must(r.Begin(rig.Waiting(marker))); third.Decision != nil {
		t.Errorf("the binding is closed by %+v", third.Decision)
	}
}

func TestHangingCandidatesHoldUpNoOtherEvaluation(t *testing.T) {
	r := rig.Start(t)
	marker := sandboxtest.NewMarker()
	for i := range 2 {
		rig.Must(
			r.Begin(
				rig.Proposal(
					fmt.Sprintf("def run(n): %s.wait() # %d", marker.Raise(), i),
					rig.Two+rig.Three+`{"input": {"n": 4}, "expected": 8}`,
				),
			),
		)
	}
	sandboxtest.Eventually(
		t, "they have all the turns that they can get", func() bool { return len(marker.Processes()) == 4 },
	)
	r.Decide(rig.Proposal(rig.Double, rig.Two+rig.Three), contracts.VerdictAccepted)
}

func TestOneTenantsEvaluationsLeaveRoomForAnother(t *testing.T) {
	r := rig.Start(t)
	flooder := rig.Must(client.New(
		client.Config{URL: r.URL, Token: rig.Must(r.Client.CreateTenant(t.Context(), "flood")).Token, Patience: 1},
	))
	marker := sandboxtest.NewMarker()
	endless := "def run(n): " + marker.Raise() + ".wait()"
	rig.Must(flooder.Push(t.Context(), "f", contracts.PushRequest{Source: endless}))
	var opened int
	var err error
	for ; err == nil; opened++ {
		request := rig.Proposal("", fmt.Sprintf(`{"input": {"n": %d}, "expected": 1}`, opened+10)+rig.Two+rig.Three)
		request.Push = nil
		_, err = flooder.Evaluate(t.Context(), fmt.Sprint("e", opened), request)
	}
	if !errors.Is(err, contracts.Overloaded) || opened != 33 {
		t.Errorf("evaluation %d gave %v", opened, err)
	}
	sandboxtest.Eventually(t, "the flood has all that it can get", func() bool { return len(marker.Processes()) == 6 })
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	if held := rig.Must(client.Collect(flooder.OpenCalls(t.Context()))); len(held) != 6 {
		t.Errorf("the flood has %d calls open", len(held))
	}
}

func TestTooManyCasesAreRefusedBeforeAnyWork(t *testing.T) {
	r := rig.Start(t)
	const tooMany = contracts.MaxSuiteCases + 1
	// The source does not compile, so any other refusal shows that the push was tried first.
	request := rig.Proposal("def run(:", "")
	for range tooMany {
		request.Cases = append(request.Cases, contracts.Case{Input: []byte(`{}`)})
	}
	r.ExpectRefusal(contracts.LimitExceeded)(r.Begin(request))

	request.Cases, request.Comparison = nil, new(contracts.Comparison)
	var report contracts.Outcomes
	for i := range tooMany {
		request.Comparison.Tasks = append(request.Comparison.Tasks, fmt.Sprint(i))
		report.Tasks = append(report.Tasks, contracts.TaskOutcome{Task: fmt.Sprint(i)})
	}
	r.ExpectRefusal(contracts.LimitExceeded)(r.Begin(request))
	r.ExpectRefusal(contracts.LimitExceeded)(r.Client.Report(t.Context(), "absent", report))
}
