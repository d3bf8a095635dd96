package publication_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// These tests move between time zones, which a tool can tell apart as it could two Pythons.
const knowsZone = "import time\nmoved = time.localtime().tm_gmtoff != 0\n"

// profileLike copies a profile, with a change.
func (r *rig) profileLike(model, name string, change func(*contracts.ProfileSpec)) {
	for profile := range r.Client.Profiles(r.Context()) {
		if profile.Name == model {
			change(&profile.Spec)
			must(r.Client.CreateProfile(r.Context(), name, contracts.ProfileRequest{Spec: profile.Spec}))
		}
	}
}

func (r *rig) startMove(from, to string) contracts.Move {
	return must(
		r.Client.Move(
			r.Context(), client.NewID(), contracts.MoveRequest{Profiles: []contracts.Replacement{{From: from, To: to}}},
		),
	)
}

// startMoveTo moves from a profile to its copy in a city of Asia.
func (r *rig) startMoveTo(from, city string) contracts.Move {
	r.profileLike(from, city, func(spec *contracts.ProfileSpec) { spec.TimeZone = "Asia/" + city })
	return r.startMove(from, city)
}

// outcomes waits for a move, and gives what became of each tool by its name.
func (r *rig) outcomes(move contracts.Move) map[string]contracts.MoveOutcome {
	for move.FinishedAt.IsZero() {
		move = must(r.Client.MoveStatus(r.Context(), move.ID, time.Minute))
	}
	found := map[string]contracts.MoveOutcome{}
	for _, outcome := range must(client.Collect(r.Client.MoveOutcomes(r.Context(), move.ID))) {
		found[outcome.Tool] = outcome
	}
	if move.Moved+move.LeftBehind != len(found) {
		r.Errorf("the move is %+v, with %d outcomes", move, len(found))
	}
	return found
}

func (r *rig) output(tool, input string) string {
	return string(
		must(
			r.Client.Call(r.Context(), client.NewID(), contracts.CallRequest{Tool: tool, Input: []byte(input)}),
		).Output,
	)
}

func (r *rig) tool(name string) contracts.Tool { return must(r.Client.Tool(r.Context(), name)) }

func TestAMoveHoldsAToolToItsRecordOnTheHoldout(t *testing.T) {
	r := start(t)
	scorer := must(
		r.Client.Push(
			t.Context(), "near",
			contracts.PushRequest{Source: "def near(input, output, expected): return 1 / (1 + abs(output - expected))"},
		),
	)
	var lines string
	for n := 10; n < 20; n++ {
		lines += fmt.Sprintf(`{"input": {"n": %d}, "expected": %d}`, n, 2*n)
	}
	holdout := must(r.Client.CreateHoldout(t.Context(), must(casefile.Parse([]byte(lines)))))
	for tool, wrong := range map[string]string{"f": "n == 10", "worse": "n == 10 or (moved and n == 11)"} {
		must(r.Client.SetPolicy(t.Context(), tool, contracts.PolicySpec{
			Rule:    contracts.RulePaired,
			Holdout: holdout.Digest,
			Scorer:  contracts.Scorer{Tool: "near", Artifact: scorer.Digest},
		}))
		qilbeetest.Ship(t, r.Client, tool, knowsZone+"def run(n: int): return 2 * n + ("+wrong+")", two)
	}
	r.decide(proposal("def run(n: int): return 0", ""), contracts.VerdictRejected)

	outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo"))
	if worse := outcomes["worse"]; !outcomes["f"].Moved || worse.Code != contracts.DecisionNotAccepted ||
		strings.Contains(worse.Reason, "holdout") {
		t.Fatalf("the outcomes are %+v", outcomes)
	}
	for tool, outcome := range outcomes {
		export := must(r.Client.Export(t.Context(), outcome.Decision))
		if err := decision.Verify(export); err != nil || export.Policy.Scorer.Artifact == scorer.Digest {
			t.Errorf("the move of %s, scored by %s, gave %v", tool, export.Policy.Scorer.Artifact, err)
		}
		if seen := must(r.keyWith(contracts.CanRead).Evaluation(t.Context(), outcome.Decision, 0)); seen.Hidden != nil {
			t.Errorf("R6: a reader sees %+v", seen.Hidden)
		}
	}
	if attempts := must(r.Client.Policy(t.Context(), "f")).Attempts; attempts != 1 {
		t.Errorf("after the move, the budget counts %d attempts, want 1", attempts)
	}

	r.expectRefusal(contracts.UnknownPolicy)(
		r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleMove}),
	)
	if next := r.outcomes(r.startMoveTo("Tokyo", "Seoul"))["f"]; !next.Moved ||
		decision.Verify(must(r.Client.Export(t.Context(), next.Decision))) != nil {
		t.Errorf("a move of a move gave %+v", next)
	}
}

func TestReturningToAMovedArtifactReturnsToItsSpentBudget(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	holdout := must(r.Client.CreateHoldout(t.Context(), must(casefile.Parse([]byte(three)))))
	paired := contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: holdout.Digest}
	must(r.Client.SetPolicy(t.Context(), "f", paired))
	r.decide(proposal(square, ""), contracts.VerdictRejected)
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	qilbeetest.Ship(t, r.Client, "f", square, squared)
	must(r.Client.SetPolicy(t.Context(), "f", paired))

	r.outcomes(r.startMoveTo("patient", "Tokyo"))
	must(r.Client.Rollback(t.Context(), "f", "back", contracts.RollbackRequest{}))
	if attempts := must(r.Client.Policy(t.Context(), "f")).Attempts; attempts != 1 {
		t.Errorf("the budget counts %d attempts, want 1", attempts)
	}
	// The artifact never passed the newer case, which neither keeps it back nor is dropped (R5).
	if moved := r.outcomes(r.startMoveTo("Tokyo", "Seoul"))["f"]; !moved.Moved || r.tool("f").Cases != 2 ||
		r.output("f", `{"n": 3}`) != "6" {
		t.Errorf("the move gave %+v, and left %+v", moved, r.tool("f"))
	}
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	r.decide(proposal(double, ""), contracts.VerdictRejected)
}

func TestARevocationCoversEveryProfileAndItsFallbackIsMoved(t *testing.T) {
	r := start(t)
	must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	qilbeetest.Ship(t, r.Client, "f", knowsZone+"def run(n: int): return 2 * n + (moved and n == 3)", two)
	unsafe := qilbeetest.Ship(t, r.Client, "f", square, two)
	qilbeetest.Ship(
		t, r.Client, "parent", "# /// script\n# [tool.qilbee]\n# calls = ['f']\n# ///\ndef run(n): return 4", two,
	)
	r.outcomes(r.startMoveTo("patient", "Tokyo"))

	signal := must(
		r.Client.Signal(
			t.Context(), "f", "s", contracts.SignalRequest{Artifact: string(unsafe.Artifact), Reason: "unsafe"},
		),
	)
	if signal.Fallback == nil || signal.Fallback.Restores != 1 {
		t.Fatalf("a signal about the artifact from before the move gave %+v", signal)
	}
	sandboxtest.Eventually(
		t, "the fallback is on the new profile", func() bool { return r.output("f", `{"n": 3}`) == "7" },
	)
	if parent := r.outcomes(r.startMoveTo("Tokyo", "Seoul"))["parent"]; parent.Code != contracts.ArtifactRevoked {
		t.Errorf("a composite with a revoked child gave %+v", parent)
	}
	for _, number := range []int{2, 3} {
		r.expectRefusal(contracts.ArtifactRevoked)(
			r.Client.Rollback(t.Context(), "f", client.NewID(), contracts.RollbackRequest{To: number}),
		)
	}
}

func TestAMoveWidensNoPermission(t *testing.T) {
	r := start(t)
	r.profileLike("patient", "small", func(spec *contracts.ProfileSpec) { spec.Limits.MemoryBytes /= 2 })
	r.profileLike("patient", "large", func(spec *contracts.ProfileSpec) { spec.Limits.MemoryBytes *= 2 })
	must(r.Client.SetSecret(t.Context(), "TOKEN", "hunter2hunter2"))
	live := contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}
	for _, tool := range []string{"granted", "ungranted", "offline", "withdrawn"} {
		must(r.Client.SetPolicy(t.Context(), tool, live))
		request := proposal("import os\ndef run(n): return len(os.environ['TOKEN']) - 10", two)
		request.Tool, request.Push.Profile, request.Push.Grant = tool, "small", true
		request.Push.Hosts, request.Push.Secrets = []string{"example.com"}, []string{"TOKEN"}
		must(
			r.Client.Publish(
				t.Context(), tool, contracts.PublishRequest{Decision: r.decide(request, contracts.VerdictAccepted).ID},
			),
		)
		if tool != "ungranted" {
			must(r.Client.Grant(t.Context(), tool, contracts.GrantRequest{Profile: "large"}))
		}
	}
	must(r.Client.SetPolicy(t.Context(), "offline", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	must(r.Client.Grant(t.Context(), "withdrawn", contracts.GrantRequest{Secrets: []string{"TOKEN"}, Withdraw: true}))
	qilbeetest.Ship(t, r.Client, "elsewhere", double, two)

	outcomes := r.outcomes(r.startMove("small", "large"))
	for tool, want := range map[string]string{"ungranted": "--profile", "offline": "--live-eval", "withdrawn": "--secret TOKEN"} {
		if got := outcomes[tool]; got.Code != contracts.NotGranted || !strings.Contains(got.Reason, want) {
			t.Errorf("%s gave %+v", tool, got)
		}
	}
	moved := must(r.Client.Artifact(t.Context(), "granted", string(r.tool("granted").Release.Artifact)))
	if !outcomes["granted"].Moved || len(outcomes) != 4 || len(moved.Hosts) != 1 ||
		r.output("granted", `{"n": 0}`) != "4" {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestAMoveResumesAndYieldsToANewerRelease(t *testing.T) {
	r := start(t)
	marker := sandboxtest.NewMarker()
	qilbeetest.Ship(t, r.Client, "early", double, two)
	qilbeetest.Ship(
		t, r.Client, "f", knowsZone+"def run(n: int):\n    if moved: "+marker.Raise()+".wait()\n    return 2 * n", two,
	)
	newer := r.decide(
		proposal(knowsZone+"def run(n: int): return n * n + (moved and n == 3)", ""), contracts.VerdictAccepted,
	)
	move := r.startMoveTo("patient", "Tokyo")
	sandboxtest.Eventually(
		t, "one tool has moved, and the other is being evaluated",
		func() bool { return marker.Raised() && r.tool("early").Release.Number == 2 },
	)
	must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: newer.ID}))

	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()
	r.Server = qilbeetest.StartWithoutExecutor(t, r.Config)
	outcomes := r.outcomes(move)
	if early, f := outcomes["early"], outcomes["f"]; !early.Moved || early.Release != 2 || !f.Moved || f.Release != 3 ||
		r.output("f", `{"n": 3}`) != "10" {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestAMoveCoversEveryTenantWithinTheLimitOnEvaluations(t *testing.T) {
	r := start(t)
	token := must(r.Client.CreateTenant(t.Context(), "acme")).Token
	const tools = 34 // more than a tenant may have evaluations
	for i := range tools {
		qilbeetest.Ship(t, r.Connect(t, token, fmt.Sprint("scope", i%2)), fmt.Sprint("f", i), double, two)
	}
	tenant := r.Connect(t, token, "")
	qilbeetest.Ship(t, tenant, "broken", knowsZone+"assert not moved, 'a secret of the trade'\n"+double, two)
	r.expectRefusal(contracts.Forbidden)(tenant.Move(t.Context(), "mine", contracts.MoveRequest{}))

	started := r.startMoveTo("patient", "Tokyo")
	outcomes := r.outcomes(started)
	if broken := outcomes["broken"]; len(outcomes) != tools+1 || broken.Code != contracts.InvalidSource ||
		broken.Reason != "" {
		t.Errorf("of %d outcomes, the operator sees %+v", len(outcomes), broken)
	}
	if again := must(r.Client.Move(t.Context(), started.ID, started.MoveRequest)); again.Moved != tools {
		t.Errorf("a repeat of the request gave %+v", again)
	}
	if log := fmt.Sprint(must(client.Collect(tenant.Audit(t.Context())))); !strings.Contains(
		log, "a secret of the trade",
	) {
		t.Error("the tenant's audit log does not say why its tool was left behind")
	}
}

func TestAToolThatAHarnessAcceptedIsMovedOnItsOwnCases(t *testing.T) {
	r := start(t)
	for tool, cases := range map[string]string{"f": two, "bare": ""} {
		request := proposal(double, cases)
		candidate := must(r.Client.Push(t.Context(), tool, *request.Push))
		must(
			r.Client.SetPolicy(
				t.Context(), tool,
				contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: candidate.PushedBy, Alpha: 0.5},
			),
		)
		request.Tool, request.Push, request.Comparison = tool, nil, &contracts.Comparison{
			Candidate: candidate.Digest, Permissions: candidate.Profile, ExecutorImage: candidate.Runtime.Digest,
			Tasks: []string{"a", "b", "c", "d"}, Environment: "test", Harness: "test",
		}
		e := must(r.begin(request))
		report := contracts.Outcomes{Comparison: e.Comparison}
		for _, task := range request.Comparison.Tasks {
			must(
				r.Client.Trial(
					t.Context(), e.ID, tool+task,
					contracts.TrialRequest{Artifact: candidate.Digest, Input: []byte(`{"n": 3}`)},
				),
			)
			report.Tasks = append(report.Tasks, contracts.TaskOutcome{
				Task:      task,
				Candidate: contracts.SideOutcome{Score: new(1.0), Receipts: []string{tool + task}},
			})
		}
		must(r.Client.Decide(t.Context(), must(r.Client.Report(t.Context(), e.ID, report)), nil))
		must(r.Client.Publish(t.Context(), tool, contracts.PublishRequest{Decision: e.ID}))
	}
	outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo"))
	if !outcomes["f"].Moved || outcomes["bare"].Code != contracts.InvalidCases {
		t.Fatalf("the outcomes are %+v", outcomes)
	}
	if err := decision.Verify(must(r.Client.Export(t.Context(), outcomes["f"].Decision))); err != nil {
		t.Error(err)
	}
}

// eraseInput erases every case with an input, by way of a call.
func (r *rig) eraseInput(tool, input string) {
	id := client.NewID()
	must(r.Client.Call(r.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(input)}))
	e := must(r.Client.Erase(r.Context(), "operator", id, contracts.ErasureRequest{Scope: "default", Invocation: id}))
	sandboxtest.Eventually(
		r, "it is erased",
		func() bool { return must(r.Client.Erasure(r.Context(), e.Tenant, id, time.Second)).Ended() },
	)
}

func (r *rig) damage(kind, id, value string) {
	store := r.Config.Store
	record := must(store.Get(r.Context(), storage.Key{Kind: kind, Tenant: "operator", Scope: "default", ID: id}))
	record.Value = []byte(value)
	must(0, store.Commit(r.Context(), storage.Change{Writes: []storage.Record{record}}))
}

func TestAMoveRunsTheCasesThatAnErasureLeft(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two+three)
	qilbeetest.Ship(t, r.Client, "bare", double, three)
	r.eraseInput("f", `{"n": 3}`)
	outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo"))
	if bare := outcomes["bare"]; !outcomes["f"].Moved || bare.Code != contracts.InvalidCases ||
		!strings.Contains(bare.Reason, "ship it again with cases") {
		t.Errorf("the outcomes are %+v", outcomes)
	}
	if made := must(client.Collect(r.Client.Evaluations(t.Context(), "bare"))); len(made) != 1 {
		t.Errorf("a tool with no cases has %d evaluations", len(made))
	}

	// The old revision is held to the tool's present cases, for as long as it has them.
	qilbeetest.Ship(t, r.Client, "bare", square, `{"input": {"n": 4}, "expected": 16}`+two)
	r.expectRefusal(contracts.DecisionNotAccepted)(
		r.Client.Rollback(t.Context(), "bare", "early", contracts.RollbackRequest{}),
	)
	r.eraseInput("bare", `{"n": 4}`)
	qilbeetest.Ship(t, r.Client, "bare", square+"# again", two)
	back := must(r.Client.Rollback(t.Context(), "bare", "back", contracts.RollbackRequest{To: 1}))
	if err := decision.Verify(must(r.Client.Export(t.Context(), back.Decision))); err != nil ||
		r.output("bare", `{"n": 5}`) != "10" {
		t.Errorf("the rollback gave %+v (%v)", back, err)
	}
	if next := r.outcomes(r.startMoveTo("Tokyo", "Seoul"))["bare"]; !next.Moved {
		t.Errorf("the next move gave %+v", next)
	}
}

func TestDamageHoldsUpNoMove(t *testing.T) {
	r := start(t)
	qilbeetest.Ship(t, r.Client, "f", double, two)
	r.damage("trials", qilbeetest.Ship(t, r.Client, "damaged", double, two).Decision, `[]`)
	if outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo")); !outcomes["f"].Moved ||
		outcomes["damaged"].Code != contracts.Internal {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestAnEvaluationThatMeetsDamageEnds(t *testing.T) {
	r := start(t)
	marker := sandboxtest.NewMarker()
	e := must(r.begin(proposal("def run(n: int):\n    "+marker.Raise()+".wait()\n    return 2 * n", two)))
	sandboxtest.Eventually(t, "it is running", marker.Raised)
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()
	r.damage("suite", "f/"+e.Suite.Hex(), `{"cases": []}`)
	r.Server = qilbeetest.StartWithoutExecutor(t, r.Config)
	if d := must(r.Client.Decide(t.Context(), e, nil)).Decision; d.Verdict != contracts.VerdictCancelled ||
		!strings.Contains(d.Reason, "damaged") {
		t.Errorf("the decision is %+v", d)
	}
}

func TestAMoveRetiresNoOtherNamedProfile(t *testing.T) {
	r := start(t)
	r.profileLike("patient", "web", func(spec *contracts.ProfileSpec) { spec.Hosts = []string{"example.com"} })
	for tool, push := range map[string]contracts.PushRequest{
		"named": {Profile: "web"}, "wider": {Profile: "web", Hosts: []string{"example.org"}}, "nameless": {Hosts: []string{"example.org"}},
	} {
		must(r.Client.SetPolicy(t.Context(), tool, contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}))
		request := proposal(double, two)
		push.Source, push.Grant = double, true
		request.Tool, request.Push = tool, &push
		must(
			r.Client.Publish(
				t.Context(), tool, contracts.PublishRequest{Decision: r.decide(request, contracts.VerdictAccepted).ID},
			),
		)
	}
	if outcomes := r.outcomes(r.startMoveTo("patient", "Tokyo")); len(outcomes) != 1 || !outcomes["nameless"].Moved {
		t.Errorf("moving the default profile gave %+v", outcomes)
	}
	if outcomes := r.outcomes(r.startMoveTo("web", "Seoul")); len(outcomes) != 2 || !outcomes["named"].Moved ||
		!outcomes["wider"].Moved {
		t.Errorf("moving the other gave %+v", outcomes)
	}
}

func TestAMoveGivesARevokedFileNoCleanName(t *testing.T) {
	r := start(t)
	sources := map[string]string{
		"f":      double,
		"parent": "# /// script\n# [tool.qilbee]\n# calls = ['child']\n# ///\ndef run(n): return 4",
	}
	qilbeetest.Ship(t, r.Client, "child", double, two)
	for tool, source := range sources {
		shipped := qilbeetest.Ship(t, r.Client, tool, source, two)
		must(
			r.Client.Revoke(
				t.Context(), tool, contracts.RevokeRequest{Artifact: string(shipped.Artifact), Reason: "unsafe"},
			),
		)
	}
	r.outcomes(r.startMoveTo("patient", "Tokyo"))
	r.outcomes(r.startMoveTo("Tokyo", "Seoul"))
	for tool, source := range sources {
		r.expectRefusal(contracts.ArtifactRevoked)(
			r.Client.Push(t.Context(), tool, contracts.PushRequest{Source: source}),
		)
	}
	qilbeetest.Ship(t, r.Client, "f", double+"# fixed", two)
	qilbeetest.Ship(t, r.Client, "child", square, two)
	qilbeetest.Ship(t, r.Client, "parent", sources["parent"], two)
}
