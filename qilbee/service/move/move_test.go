package move_test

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
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// These tests move between time zones, which a tool can tell apart as it could two Pythons.
const knowsZone = "import time\nmoved = time.localtime().tm_gmtoff != 0\n"

func output(r *rig.Rig, tool, input string) string {
	return string(rig.Must(
		r.Client.Call(r.Context(), client.NewID(), contracts.CallRequest{Tool: tool, Input: []byte(input)}),
	).Output)
}

func tool(r *rig.Rig, name string) contracts.Tool { return rig.Must(r.Client.Tool(r.Context(), name)) }

func TestAMoveHoldsAToolToItsRecordOnTheHoldout(t *testing.T) {
	r := rig.Start(t)
	scorer := rig.Must(r.Client.Push(
		t.Context(), "near",
		contracts.PushRequest{Source: "def near(input, output, expected): return 1 / (1 + abs(output - expected))"},
	))
	var lines string
	for n := 10; n < 20; n++ {
		lines += fmt.Sprintf(`{"input": {"n": %d}, "expected": %d}`, n, 2*n)
	}
	holdout := rig.Must(r.Client.CreateHoldout(t.Context(), rig.Must(casefile.Parse([]byte(lines)))))
	for tool, wrong := range map[string]string{"f": "n == 10", "worse": "n == 10 or (moved and n == 11)"} {
		rig.Must(r.Client.SetPolicy(t.Context(), tool, contracts.PolicySpec{
			Rule:    contracts.RulePaired,
			Holdout: holdout.Digest,
			Scorer:  contracts.Scorer{Tool: "near", Artifact: scorer.Digest},
		}))
		qilbeetest.Ship(t, r.Client, tool, knowsZone+"def run(n: int): return 2 * n + ("+wrong+")", rig.Two)
	}
	r.Decide(rig.Proposal("def run(n: int): return 0", ""), contracts.VerdictRejected)

	outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	if worse := outcomes["worse"]; !outcomes["f"].Moved || worse.Code != contracts.DecisionNotAccepted ||
		strings.Contains(worse.Reason, "holdout") {
		t.Fatalf("the outcomes are %+v", outcomes)
	}
	for tool, outcome := range outcomes {
		export := rig.Must(r.Client.Export(t.Context(), outcome.Decision))
		if err := decision.Verify(export); err != nil || export.Policy.Scorer.Artifact == scorer.Digest {
			t.Errorf("the move of %s, scored by %s, gave %v", tool, export.Policy.Scorer.Artifact, err)
		}
		if seen := rig.Must(
			r.KeyWith(contracts.CanRead).Evaluation(t.Context(), outcome.Decision, 0),
		); seen.Hidden != nil {
			t.Errorf("R6: a reader sees %+v", seen.Hidden)
		}
	}
	if attempts := rig.Must(r.Client.Policy(t.Context(), "f")).Attempts; attempts != 1 {
		t.Errorf("after the move, the budget counts %d attempts, want 1", attempts)
	}

	r.ExpectRefusal(contracts.UnknownPolicy)(
		r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleMove}),
	)
	if next := r.Outcomes(r.StartMoveTo("Tokyo", "Seoul"))["f"]; !next.Moved ||
		decision.Verify(rig.Must(r.Client.Export(t.Context(), next.Decision))) != nil {
		t.Errorf("a move of a move gave %+v", next)
	}
}

func TestReturningToAMovedArtifactReturnsToItsSpentBudget(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	holdout := rig.Must(r.Client.CreateHoldout(t.Context(), rig.Must(casefile.Parse([]byte(rig.Three)))))
	paired := contracts.PolicySpec{Rule: contracts.RulePaired, Holdout: holdout.Digest}
	rig.Must(r.Client.SetPolicy(t.Context(), "f", paired))
	r.Decide(rig.Proposal(rig.Square, ""), contracts.VerdictRejected)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Squared)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", paired))

	r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	rig.Must(r.Client.Rollback(t.Context(), "f", "back", contracts.RollbackRequest{}))
	if attempts := rig.Must(r.Client.Policy(t.Context(), "f")).Attempts; attempts != 1 {
		t.Errorf("the budget counts %d attempts, want 1", attempts)
	}
	// The artifact never passed the newer case, which neither keeps it back nor is dropped (R5).
	if moved := r.Outcomes(r.StartMoveTo("Tokyo", "Seoul"))["f"]; !moved.Moved || tool(r, "f").Cases != 2 ||
		output(r, "f", `{"n": 3}`) != "6" {
		t.Errorf("the move gave %+v, and left %+v", moved, tool(r, "f"))
	}
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	r.Decide(rig.Proposal(rig.Double, ""), contracts.VerdictRejected)
}

func TestARevocationCoversEveryProfileAndItsFallbackIsMoved(t *testing.T) {
	r := rig.Start(t)
	rig.Must(r.Client.SetPolicy(t.Context(), "f", contracts.PolicySpec{Rule: contracts.RuleSuite, SafetySignals: true}))
	qilbeetest.Ship(t, r.Client, "f", knowsZone+"def run(n: int): return 2 * n + (moved and n == 3)", rig.Two)
	unsafe := qilbeetest.Ship(t, r.Client, "f", rig.Square, rig.Two)
	qilbeetest.Ship(
		t, r.Client, "parent", "# /// script\n# [tool.qilbee]\n# calls = ['f']\n# ///\ndef run(n): return 4", rig.Two,
	)
	r.Outcomes(r.StartMoveTo("patient", "Tokyo"))

	signal := rig.Must(r.Client.Signal(
		t.Context(), "f", "s", contracts.SignalRequest{Artifact: string(unsafe.Artifact), Reason: "unsafe"},
	))
	if signal.Fallback == nil || signal.Fallback.Restores != 1 {
		t.Fatalf("a signal about the artifact from before the move gave %+v", signal)
	}
	sandboxtest.Eventually(
		t, "the fallback is on the new profile", func() bool { return output(r, "f", `{"n": 3}`) == "7" },
	)
	if parent := r.Outcomes(r.StartMoveTo("Tokyo", "Seoul"))["parent"]; parent.Code != contracts.ArtifactRevoked {
		t.Errorf("a composite with a revoked child gave %+v", parent)
	}
	for _, number := range []int{2, 3} {
		r.ExpectRefusal(contracts.ArtifactRevoked)(
			r.Client.Rollback(t.Context(), "f", client.NewID(), contracts.RollbackRequest{To: number}),
		)
	}
}

func TestAMoveWidensNoPermission(t *testing.T) {
	r := rig.Start(t)
	r.ProfileLike("patient", "small", func(spec *contracts.ProfileSpec) { spec.Limits.MemoryBytes /= 2 })
	r.ProfileLike("patient", "large", func(spec *contracts.ProfileSpec) { spec.Limits.MemoryBytes *= 2 })
	rig.Must(r.Client.SetSecret(t.Context(), "TOKEN", "hunter2hunter2"))
	live := contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}
	for _, tool := range []string{"granted", "ungranted", "offline", "withdrawn"} {
		rig.Must(r.Client.SetPolicy(t.Context(), tool, live))
		request := rig.Proposal("import os\ndef run(n): return len(os.environ['TOKEN']) - 10", rig.Two)
		request.Tool, request.Push.Profile, request.Push.Grant = tool, "small", true
		request.Push.Hosts, request.Push.Secrets = []string{"example.com"}, []string{"TOKEN"}
		request.Push.Bindings = map[string]contracts.SecretBinding{"TOKEN": {Raw: true}}
		rig.Must(r.Client.Publish(
			t.Context(), tool, contracts.PublishRequest{Decision: r.Decide(request, contracts.VerdictAccepted).ID},
		))
		if tool != "ungranted" {
			rig.Must(r.Client.Grant(t.Context(), tool, contracts.GrantRequest{Profile: "large"}))
		}
	}
	rig.Must(r.Client.SetPolicy(t.Context(), "offline", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	rig.Must(
		r.Client.Grant(t.Context(), "withdrawn", contracts.GrantRequest{Secrets: []string{"TOKEN"}, Withdraw: true}),
	)
	qilbeetest.Ship(t, r.Client, "elsewhere", rig.Double, rig.Two)

	outcomes := r.Outcomes(r.StartMove("small", "large"))
	for tool, want := range map[string]string{"ungranted": "--profile", "offline": "--live-eval", "withdrawn": "--secret TOKEN"} {
		if got := outcomes[tool]; got.Code != contracts.NotGranted || !strings.Contains(got.Reason, want) {
			t.Errorf("%s gave %+v", tool, got)
		}
	}
	moved := rig.Must(r.Client.Artifact(t.Context(), "granted", string(tool(r, "granted").Release.Artifact)))
	if !outcomes["granted"].Moved || len(outcomes) != 4 || len(moved.Hosts) != 1 ||
		output(r, "granted", `{"n": 0}`) != "4" {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestAMoveResumesAndYieldsToANewerRelease(t *testing.T) {
	r := rig.Start(t)
	marker := sandboxtest.NewMarker()
	qilbeetest.Ship(t, r.Client, "early", rig.Double, rig.Two)
	qilbeetest.Ship(
		t, r.Client, "f", knowsZone+"def run(n: int):\n    if moved: "+marker.Raise()+".wait()\n    return 2 * n",
		rig.Two,
	)
	newer := r.Decide(
		rig.Proposal(knowsZone+"def run(n: int): return n * n + (moved and n == 3)", ""), contracts.VerdictAccepted,
	)
	move := r.StartMoveTo("patient", "Tokyo")
	sandboxtest.Eventually(
		t, "one tool has moved, and the other is being evaluated",
		func() bool { return marker.Raised() && tool(r, "early").Release.Number == 2 },
	)
	rig.Must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: newer.ID}))

	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()
	r.Server = qilbeetest.StartWithoutExecutor(t, r.Config)
	outcomes := r.Outcomes(move)
	if early, f := outcomes["early"], outcomes["f"]; !early.Moved || early.Release != 2 || !f.Moved || f.Release != 3 ||
		output(r, "f", `{"n": 3}`) != "10" {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestAMoveCoversEveryTenantWithinTheLimitOnEvaluations(t *testing.T) {
	r := rig.Start(t)
	token := rig.Must(r.Client.CreateTenant(t.Context(), "acme")).Token
	const tools = 34 // more than a tenant may have evaluations
	for i := range tools {
		qilbeetest.Ship(t, r.Connect(t, token, fmt.Sprint("scope", i%2)), fmt.Sprint("f", i), rig.Double, rig.Two)
	}
	tenant := r.Connect(t, token, "")
	qilbeetest.Ship(t, tenant, "broken", knowsZone+"assert not moved, 'a secret of the trade'\n"+rig.Double, rig.Two)
	r.ExpectRefusal(contracts.Forbidden)(tenant.Move(t.Context(), "mine", contracts.MoveRequest{}))

	started := r.StartMoveTo("patient", "Tokyo")
	outcomes := r.Outcomes(started)
	if broken := outcomes["broken"]; len(outcomes) != tools+1 || broken.Code != contracts.InvalidSource ||
		broken.Reason != "" {
		t.Errorf("of %d outcomes, the operator sees %+v", len(outcomes), broken)
	}
	if again := rig.Must(r.Client.Move(t.Context(), started.ID, started.MoveRequest)); again.Moved != tools {
		t.Errorf("a repeat of the request gave %+v", again)
	}
	if log := fmt.Sprint(rig.Must(client.Collect(tenant.Audit(t.Context())))); !strings.Contains(
		log, "a secret of the trade",
	) {
		t.Error("the tenant's audit log does not say why its tool was left behind")
	}
	listed := rig.Must(tenant.BrokenTools(t.Context(), contracts.PageRequest{})).Items
	if len(listed) != 1 || listed[0].Tool != "broken" || listed[0].Cause != contracts.BrokenLeftBehind {
		t.Errorf("the tenant's broken tools are %+v", listed)
	}
}

func TestAToolThatAHarnessAcceptedIsMovedOnItsOwnCases(t *testing.T) {
	r := rig.Start(t)
	for tool, cases := range map[string]string{"f": rig.Two, "bare": ""} {
		request := rig.Proposal(rig.Double, cases)
		candidate := rig.Must(r.Client.Push(t.Context(), tool, *request.Push))
		rig.Must(r.Client.SetPolicy(
			t.Context(), tool,
			contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: candidate.PushedBy, Alpha: 0.5},
		))
		request.Tool = tool
		request.Push = nil
		request.Comparison = &contracts.Comparison{
			Candidate:     candidate.Digest,
			Permissions:   candidate.Profile,
			ExecutorImage: candidate.Runtime.Digest,
			Tasks:         []string{"a", "b", "c", "d"},
			Environment:   "test",
			Harness:       "test",
		}
		e := rig.Must(r.Begin(request))
		report := contracts.Outcomes{Comparison: e.Comparison}
		for _, task := range request.Comparison.Tasks {
			rig.Must(
				r.Client.CallOutside(
					t.Context(), e.ID, tool+task,
					contracts.OutsideCallRequest{Artifact: candidate.Digest, Input: []byte(`{"n": 3}`)},
				),
			)
			report.Tasks = append(report.Tasks, contracts.TaskOutcome{
				Task:      task,
				Candidate: contracts.SideOutcome{Score: new(1.0), Receipts: []string{tool + task}},
			})
		}
		rig.Must(r.Client.Decide(t.Context(), rig.Must(r.Client.Report(t.Context(), e.ID, report)), nil))
		rig.Must(r.Client.Publish(t.Context(), tool, contracts.PublishRequest{Decision: e.ID}))
	}
	outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	if !outcomes["f"].Moved || outcomes["bare"].Code != contracts.InvalidCases {
		t.Fatalf("the outcomes are %+v", outcomes)
	}
	if err := decision.Verify(rig.Must(r.Client.Export(t.Context(), outcomes["f"].Decision))); err != nil {
		t.Error(err)
	}
}

// eraseInput erases every case with an input, by way of a call.
func eraseInput(r *rig.Rig, tool, input string) {
	id := client.NewID()
	rig.Must(r.Client.Call(r.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(input)}))
	e := rig.Must(
		r.Client.Erase(r.Context(), "operator", id, contracts.ErasureRequest{Scope: "default", Invocation: id}),
	)
	sandboxtest.Eventually(
		r, "it is erased",
		func() bool { return rig.Must(r.Client.Erasure(r.Context(), e.Tenant, id, time.Second)).Ended() },
	)
}

func TestAMoveRunsTheCasesThatAnErasureLeft(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two+rig.Three)
	qilbeetest.Ship(t, r.Client, "bare", rig.Double, rig.Three)
	eraseInput(r, "f", `{"n": 3}`)
	outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	if bare := outcomes["bare"]; !outcomes["f"].Moved || bare.Code != contracts.InvalidCases ||
		!strings.Contains(bare.Reason, "ship it again with cases") {
		t.Errorf("the outcomes are %+v", outcomes)
	}
	if made := rig.Must(client.Collect(r.Client.Evaluations(t.Context(), "bare"))); len(made) != 1 {
		t.Errorf("a tool with no cases has %d evaluations", len(made))
	}

	// The old revision is held to the tool's present cases, for as long as it has them.
	qilbeetest.Ship(t, r.Client, "bare", rig.Square, `{"input": {"n": 4}, "expected": 16}`+rig.Two)
	r.ExpectRefusal(contracts.DecisionNotAccepted)(
		r.Client.Rollback(t.Context(), "bare", "early", contracts.RollbackRequest{}),
	)
	eraseInput(r, "bare", `{"n": 4}`)
	qilbeetest.Ship(t, r.Client, "bare", rig.Square+"# again", rig.Two)
	back := rig.Must(r.Client.Rollback(t.Context(), "bare", "back", contracts.RollbackRequest{To: 1}))
	if err := decision.Verify(rig.Must(r.Client.Export(t.Context(), back.Decision))); err != nil ||
		output(r, "bare", `{"n": 5}`) != "10" {
		t.Errorf("the rollback gave %+v (%v)", back, err)
	}
	if next := r.Outcomes(r.StartMoveTo("Tokyo", "Seoul"))["bare"]; !next.Moved {
		t.Errorf("the next move gave %+v", next)
	}
}

func TestAMoveRetiresNoOtherNamedProfile(t *testing.T) {
	r := rig.Start(t)
	r.ProfileLike("patient", "web", func(spec *contracts.ProfileSpec) { spec.Hosts = []string{"example.com"} })
	for tool, push := range map[string]contracts.PushRequest{
		"named": {Profile: "web"}, "wider": {Profile: "web", Hosts: []string{"example.org"}}, "nameless": {Hosts: []string{"example.org"}},
	} {
		rig.Must(r.Client.SetPolicy(t.Context(), tool, contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}))
		request := rig.Proposal(rig.Double, rig.Two)
		push.Source, push.Grant = rig.Double, true
		request.Tool, request.Push = tool, &push
		rig.Must(r.Client.Publish(
			t.Context(), tool, contracts.PublishRequest{Decision: r.Decide(request, contracts.VerdictAccepted).ID},
		))
	}
	if outcomes := r.Outcomes(r.StartMoveTo("patient", "Tokyo")); len(outcomes) != 1 || !outcomes["nameless"].Moved {
		t.Errorf("moving the default profile gave %+v", outcomes)
	}
	if outcomes := r.Outcomes(r.StartMoveTo("web", "Seoul")); len(outcomes) != 2 || !outcomes["named"].Moved ||
		!outcomes["wider"].Moved {
		t.Errorf("moving the other gave %+v", outcomes)
	}
}

func TestAMoveGivesARevokedFileNoCleanName(t *testing.T) {
	r := rig.Start(t)
	sources := map[string]string{
		"f":      rig.Double,
		"parent": "# /// script\n# [tool.qilbee]\n# calls = ['child']\n# ///\ndef run(n): return 4",
	}
	qilbeetest.Ship(t, r.Client, "child", rig.Double, rig.Two)
	for tool, source := range sources {
		shipped := qilbeetest.Ship(t, r.Client, tool, source, rig.Two)
		rig.Must(r.Client.Revoke(
			t.Context(), tool, contracts.RevokeRequest{Artifact: string(shipped.Artifact), Reason: "unsafe"},
		))
	}
	r.Outcomes(r.StartMoveTo("patient", "Tokyo"))
	r.Outcomes(r.StartMoveTo("Tokyo", "Seoul"))
	for tool, source := range sources {
		r.ExpectRefusal(contracts.ArtifactRevoked)(
			r.Client.Push(t.Context(), tool, contracts.PushRequest{Source: source}),
		)
	}
	qilbeetest.Ship(t, r.Client, "f", rig.Double+"# fixed", rig.Two)
	qilbeetest.Ship(t, r.Client, "child", rig.Square, rig.Two)
	qilbeetest.Ship(t, r.Client, "parent", sources["parent"], rig.Two)
}

func TestAChildsRevocationWinsItsRaceWithAMove(t *testing.T) {
	r, store := rig.StartInterposed(t, "release")
	leaf := qilbeetest.Ship(t, r.Client, "leaf", rig.Double, rig.Two)
	r.ProfileLike("patient", "other", func(spec *contracts.ProfileSpec) { spec.TimeZone = "Asia/Seoul" })
	request := rig.Proposal(rig.Calling("leaf"), "")
	request.Push.Profile, request.Push.Grant = "other", true
	rig.Must(r.Publish(r.Decide(request, contracts.VerdictAccepted)))

	store.Step.Store(new(func() { r.Revoke(leaf) }))
	if outcome := r.Outcomes(r.StartMoveTo("other", "Tokyo"))["f"]; outcome.Moved ||
		!strings.Contains(outcome.Reason, "of leaf") {
		t.Errorf("the move gave %+v", outcome)
	}
}
