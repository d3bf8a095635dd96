package publication_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

const (
	double  = "def run(n: int): return 2 * n\n"
	square  = "def run(n: int): return n * n\n"
	two     = `{"input": {"n": 2}, "expected": 4}` + "\n"
	three   = `{"input": {"n": 3}, "expected": 6}` + "\n"
	squared = `{"input": {"n": 3}, "expected": 9}` + "\n"
)

type rig struct {
	*testing.T
	*qilbeetest.Server
	dispatches atomic.Int64
}

func newRig(t *testing.T, config refserver.Config) *rig {
	r := &rig{T: t}
	r.Server = qilbeetest.Start(t, qilbeetest.Options{Config: config, Between: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/dispatch") {
				r.dispatches.Add(1)
			}
			next.ServeHTTP(w, request)
		})
	}})
	runtime := must(client.Collect(r.Client.Executors(t.Context())))[0].Runtime
	spec := contracts.ProfileSpec{Runtime: runtime, Limits: contracts.Limits{WallMS: 3_600_000}}
	must(r.Client.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: spec, Default: true}))
	return r
}

func start(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, refserver.Config{})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func proposal(source, cases string) contracts.EvaluationRequest {
	request := contracts.EvaluationRequest{Tool: "f", Push: &contracts.PushRequest{Source: source}}
	if cases != "" {
		request.Cases = must(casefile.Parse([]byte(cases)))
	}
	return request
}

func (r *rig) begin(request contracts.EvaluationRequest) (contracts.Evaluation, error) {
	return r.Client.Evaluate(r.Context(), client.NewID(), request)
}

func (r *rig) decide(request contracts.EvaluationRequest, want contracts.Verdict) contracts.Evaluation {
	r.Helper()
	e := must(r.Client.Decide(r.Context(), must(r.begin(request)), nil))
	if e.Decision.Verdict != want {
		r.Fatalf("the decision is %+v, want %s", e.Decision, want)
	}
	return e
}

func (r *rig) expectRefusal(code contracts.Code) func(any, error) {
	return func(_ any, err error) {
		r.Helper()
		if !errors.Is(err, code) {
			r.Errorf("got %v, want %s", err, code)
		}
	}
}

func (r *rig) keyWith(can ...contracts.Capability) *client.Client {
	issued := must(
		r.Client.CreateKey(
			r.Context(), client.NewID(),
			contracts.Grant{Subject: "agent", Scopes: []string{"default"}, Capabilities: can},
		),
	)
	return r.Connect(r, issued.Token, "")
}

func TestRejectionExplainsItselfAndIsFinal(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+three)
	rejected := r.decide(proposal(square, ""), contracts.VerdictRejected)
	if d := rejected.Decision; d.Candidate != (contracts.Tally{Passed: 1, Failed: 1}) ||
		*d.Baseline != (contracts.Tally{Passed: 2}) {
		t.Errorf("the decision is %+v", d)
	}
	failures := must(client.Collect(r.Client.Cases(t.Context(), rejected.ID, true)))
	if len(failures) != 1 || failures[0].Number != 2 || string(failures[0].Actual.Output) != "9" ||
		failures[0].Baseline.Grade != contracts.GradePassed {
		t.Fatalf("the failures are %+v", failures)
	}
	if receipt := must(
		r.Client.Status(t.Context(), failures[0].Candidate.Invocation, 0),
	); receipt.Evaluation != rejected.ID ||
		receipt.Release != nil {
		t.Errorf("the case's receipt is %+v", receipt)
	}
	r.expectRefusal(contracts.DecisionNotAccepted)(
		r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: rejected.ID}),
	)

	before := r.dispatches.Load()
	again := must(r.Client.Evaluate(t.Context(), "again", proposal(square, three)))
	if again.ID != rejected.ID || must(r.Client.Evaluation(t.Context(), "again", 0)).ID != rejected.ID ||
		r.dispatches.Load() != before {
		t.Errorf("R1: a closed binding was evaluated again as %s", again.ID)
	}
	r.expectRefusal(contracts.IdempotencyConflict)(r.Client.Evaluate(t.Context(), "again", proposal(double, "")))
}

func TestCasesAccumulateAcrossRollbacks(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", square, two)
	qilbeetest.Ship(t, r.Client, "f", double, three)
	must(r.Client.Rollback(t.Context(), "f", "undo", contracts.RollbackRequest{}))
	if e := r.decide(proposal(square+"# again", two), contracts.VerdictRejected); e.Cases != 2 {
		t.Errorf("the suite has %d cases", e.Cases)
	}
	r.decide(proposal("def run(renamed): return 2 * renamed", two), contracts.VerdictRejected)

	change := proposal(square, squared)
	r.expectRefusal(contracts.CasesChanged)(r.begin(change))
	change.ReplaceCases = true
	r.expectRefusal(contracts.Forbidden)(
		r.keyWith(contracts.CanDevelop, contracts.CanEvaluate).Evaluate(t.Context(), "x", change),
	)
	must(
		r.Client.Publish(
			t.Context(), "f", contracts.PublishRequest{Decision: r.decide(change, contracts.VerdictAccepted).ID},
		),
	)

	log := must(client.Collect(r.Client.Audit(t.Context())))
	if tool := must(r.Client.Tool(t.Context(), "f")); tool.Cases != 1 || log[0].Detail["replaced_suite"] == "" ||
		!slices.ContainsFunc(
			log,
			func(e contracts.AuditEntry) bool { return e.Action == "evaluation.replace_cases" && e.Actor == "admin" },
		) {
		t.Errorf("the tool is %+v, and the log %+v", tool, log)
	}
}

func TestARefusedProposalChangesNothing(t *testing.T) {
	r := start(t)
	entries := len(must(client.Collect(r.Client.Audit(t.Context()))))
	r.expectRefusal(contracts.InvalidCases)(r.begin(proposal(double, "")))
	r.expectRefusal(contracts.InvalidInput)(r.begin(proposal(double, `{"input": {"m": 2}, "expected": 4}`)))
	r.expectRefusal(contracts.InvalidSource)(r.begin(proposal("def run(:", two)))
	if len(must(client.Collect(r.Client.Tools(t.Context())))) > 0 ||
		len(must(client.Collect(r.Client.Audit(t.Context())))) != entries {
		t.Error("a refusal left something behind")
	}
}

func TestEachStepTakesItsOwnCapability(t *testing.T) {
	r := start(t)
	evaluator, publisher := r.keyWith(contracts.CanEvaluate), r.keyWith(contracts.CanPublish)
	request := proposal(double, two)
	r.expectRefusal(contracts.Forbidden)(evaluator.Evaluate(t.Context(), "e", request))
	must(r.keyWith(contracts.CanDevelop).Push(t.Context(), "f", *request.Push))
	request.Push = nil
	must(evaluator.Decide(t.Context(), must(evaluator.Evaluate(t.Context(), "e", request)), nil))
	r.expectRefusal(contracts.Forbidden)(evaluator.Publish(t.Context(), "f", contracts.PublishRequest{Decision: "e"}))
	if released := must(
		publisher.Publish(t.Context(), "f", contracts.PublishRequest{Decision: "e"}),
	); released.Number != 1 {
		t.Errorf("the release is %+v", released)
	}
}

func TestWritesAreSafeToRepeat(t *testing.T) {
	r := start(t)
	first := qilbeetest.Ship(t, r.Client, "f", square, two)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	for range 2 {
		if again := qilbeetest.Ship(t, r.Client, "f", double+"#", two); again.Number != 3 {
			t.Errorf("shipping gave release %d", again.Number)
		}
	}
	for range 2 {
		if restored := must(
			r.Client.Rollback(t.Context(), "f", "undo", contracts.RollbackRequest{}),
		); restored.Number != 4 ||
			restored.Restores != 2 {
			t.Errorf("rolling back gave %+v", restored)
		}
	}
	r.expectRefusal(contracts.AlreadyPublished)(
		r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: first.Decision}),
	)

	must(r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: first.Artifact.Short(), Reason: "unsafe"}))
	r.expectRefusal(contracts.ArtifactRevoked)(
		r.Client.Rollback(t.Context(), "f", "far", contracts.RollbackRequest{To: 1}),
	)
	r.expectRefusal(contracts.ArtifactRevoked)(r.begin(proposal(square, two)))
}

func TestRevokedBaselineIsNoTool(t *testing.T) {
	r := start(t)
	first := qilbeetest.Ship(t, r.Client, "f", square, two)
	must(r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: string(first.Artifact), Reason: "unsafe"}))
	before := r.dispatches.Load()
	if e := r.decide(proposal(double, ""), contracts.VerdictAccepted); e.Baseline != "" || e.Decision.Baseline != nil ||
		r.dispatches.Load() != before+1 {
		t.Errorf("the evaluation is %+v", e)
	}
}

func TestOfRacingChangesOneWins(t *testing.T) {
	t.Parallel()
	store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
	t.Cleanup(func() { store.Close() })
	r := newRig(t, refserver.Config{Store: store})
	qilbeetest.Ship(t, r.Client, "f", square, two)
	qilbeetest.Ship(t, r.Client, "f", double, two)

	var changes []func() (contracts.Release, error)
	for i := range 4 {
		accepted := r.decide(proposal(fmt.Sprint(double, "#", i), ""), contracts.VerdictAccepted)
		changes = append(changes,
			func() (contracts.Release, error) {
				return r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: accepted.ID})
			},
			func() (contracts.Release, error) {
				return r.Client.Rollback(
					t.Context(), "f", client.NewID(), contracts.RollbackRequest{ExpectedRelease: 2},
				)
			})
	}
	var wins atomic.Int64
	var group sync.WaitGroup
	for _, change := range changes {
		group.Go(func() {
			if _, err := change(); err == nil {
				wins.Add(1)
			} else if !contracts.IsAny(err, contracts.DecisionStale, contracts.ReleaseMismatch) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if history := must(client.Collect(r.Client.Releases(t.Context(), "f"))); wins.Load() != 1 || len(history) != 3 {
		t.Errorf("%d changes won, and the history is %+v", wins.Load(), history)
	}
}

// waiting is a candidate whose one case waits until its marker is lowered.
func waiting(marker sandboxtest.Marker) contracts.EvaluationRequest {
	return proposal("def run(n):\n    if n == 3: "+marker.Raise()+".wait()\n    return 2 * n", two+three)
}

func TestEvaluationResumesWithoutRunningACaseTwice(t *testing.T) {
	r := start(t)
	marker := sandboxtest.NewMarker()
	started := must(r.begin(waiting(marker)))
	sandboxtest.Eventually(t, "the second case runs", marker.Raised)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()

	successor := qilbeetest.StartWithoutExecutor(t, r.Config).Client
	if e := must(successor.Decide(t.Context(), started, nil)); e.Decision.Verdict != contracts.VerdictAccepted ||
		r.dispatches.Load() != 2 {
		t.Errorf("after %d dispatches, the decision is %+v", r.dispatches.Load(), e.Decision)
	}
}

func TestUnfinishedEvaluationsLeaveTheBindingOpen(t *testing.T) {
	r := start(t)
	marker := sandboxtest.NewMarker()
	cancelled := must(r.begin(waiting(marker)))
	sandboxtest.Eventually(t, "the second case runs", marker.Raised)
	if twin := must(r.begin(waiting(marker))); twin.ID != cancelled.ID {
		t.Error("one binding is being evaluated twice at once")
	}
	must(r.Client.CancelEvaluation(t.Context(), cancelled.ID))
	sandboxtest.Eventually(t, "that case is stopped", func() bool { return !marker.Raised() })

	// A case whose sandbox is killed has no outcome, which counts neither for the tool nor against it.
	incomplete := must(r.begin(waiting(marker)))
	sandboxtest.Eventually(t, "the second case runs again", marker.Raised)
	marker.KillSandbox()
	incomplete = must(r.Client.Decide(t.Context(), incomplete, nil))

	cancelled = must(r.Client.Evaluation(t.Context(), cancelled.ID, 0))
	if cancelled.Decision.Verdict != contracts.VerdictCancelled ||
		incomplete.Decision.Verdict != contracts.VerdictIncomplete {
		t.Errorf("the decisions are %+v and %+v", cancelled.Decision, incomplete.Decision)
	}
	if third := must(r.begin(waiting(marker))); third.Decision != nil {
		t.Errorf("the binding is closed by %+v", third.Decision)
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
		r := &rig{T: t, Server: qilbeetest.Start(t, qilbeetest.Options{Runner: &crowdedRunner{cpuMS: cpuMS}})}
		r.decide(proposal("", `{"input": {"n": 1}, "succeeds": true} {"input": {"n": 2}, "succeeds": true}`), want)
	}
}

func TestHangingCandidatesHoldUpNoOtherEvaluation(t *testing.T) {
	r := start(t)
	marker := sandboxtest.NewMarker()
	for i := range 2 {
		must(
			r.begin(
				proposal(
					fmt.Sprintf("def run(n): %s.wait() # %d", marker.Raise(), i),
					two+three+`{"input": {"n": 4}, "expected": 8}`,
				),
			),
		)
	}
	sandboxtest.Eventually(
		t, "they have all the turns that they can get", func() bool { return len(marker.Processes()) == 4 },
	)
	r.decide(proposal(double, two+three), contracts.VerdictAccepted)
}

func TestOneTenantsEvaluationsLeaveRoomForAnother(t *testing.T) {
	r := start(t)
	flooder := must(
		client.New(
			client.Config{URL: r.URL, Token: must(r.Client.CreateTenant(t.Context(), "flood")).Token, Patience: 1},
		),
	)
	marker := sandboxtest.NewMarker()
	endless := "def run(n): " + marker.Raise() + ".wait()"
	must(flooder.Push(t.Context(), "f", contracts.PushRequest{Source: endless}))
	var opened int
	var err error
	for ; err == nil; opened++ {
		request := proposal("", fmt.Sprintf(`{"input": {"n": %d}, "expected": 1}`, opened+10)+two+three)
		request.Push = nil
		_, err = flooder.Evaluate(t.Context(), fmt.Sprint("e", opened), request)
	}
	if !errors.Is(err, contracts.Overloaded) || opened != 33 {
		t.Errorf("evaluation %d gave %v", opened, err)
	}
	sandboxtest.Eventually(t, "the flood has all that it can get", func() bool { return len(marker.Processes()) == 6 })
	qilbeetest.Ship(t, r.Client, "f", double, two)
	if held := must(client.Collect(flooder.OpenCalls(t.Context()))); len(held) != 6 {
		t.Errorf("the flood has %d calls open", len(held))
	}
}
