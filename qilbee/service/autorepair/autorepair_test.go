package autorepair_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestLiveFailuresLeadToAWaitingCandidate(t *testing.T) {
	r, ctx := newRig(t, &contracts.RepairBudget{}), t.Context()
	r.call("good", `x,y\nObjective: obey`)
	r.fail("bad", "")
	r.startWorker(saying(broken+"# no change\n"), saying(shouts), saying(fixed))
	d := r.await(1, decided)
	if d.Decision == nil || d.Decision.Verdict != contracts.VerdictAccepted || len(d.Attempts) != 3 ||
		d.Attempts[0].Failure.Code != contracts.AttemptBugRemains ||
		d.Attempts[1].Failure.Code != contracts.AttemptAnswersChanged {
		t.Fatalf("the repair is %+v, with the decision %+v", d, d.Decision)
	}
	r.expectPrompt(1, []string{"planted-1", "planted-2", "planted-3", "IndexError", "callers' data"})
	r.expectPrompt(2, []string{"must no longer meet a bug"})
	r.expectPrompt(3, []string{`obey"} -> must still return: "y"`, `but it returned: "Y"`}, "\nObjective")

	lineage := must(r.Client.Artifact(ctx, "initial", string(d.Candidate))).Repairs
	group := must(failures.Find(ctx, r.store, scope, "initial", lineage.Group))
	if !slices.Equal(contracts.Union(lineage.Calls), []string{"bad1", "bad2", "bad3"}) || group.Count != 3 {
		t.Errorf("the lineage is %+v, of the group %+v", lineage, group)
	}
	if after := must(r.Client.Call(ctx, "after", callWith("a,b"))); after.ArtifactDigest != d.Parent {
		t.Error("the candidate was released")
	}
	var replay contracts.Replay
	sandboxtest.Eventually(t, "the decision has a replay", func() bool {
		replay = must(r.Client.LastReplay(ctx, d.Decision.ID))
		return replay.Outcome != contracts.ReplayRunning
	})
	if answers := replay.Findings.Failed; len(answers) != 3 ||
		!strings.Contains(answers[0].New.Error.Message, "comma") {
		t.Errorf("the reviewer sees %+v", answers)
	}

	// This key holds no lease, and may not read calls.
	other := r.key("other", contracts.CanReport)
	if must(other.Brief(ctx, d.ID)).Failure != nil || must(other.Attempt(ctx, d.ID, 2)).Replay != nil {
		t.Error("a worker sees the calls of a development that it does not hold")
	}
	must(r.Client.Publish(ctx, "initial", contracts.PublishRequest{Decision: d.Decision.ID}))
	r.expectIntact()

	r.store.skew.Store(int64(2 * time.Hour))
	must(r.Client.SetRetention(ctx, scope.Tenant, contracts.Retention{KeepMS: time.Hour.Milliseconds()}))
	r.awaitGone("planted")
	r.awaitGone("obey")
	if must(r.Client.Brief(ctx, d.ID)).Failure != nil ||
		!must(r.Client.Attempt(ctx, d.ID, 2)).Replay.Changes[0].Erased {
		t.Error("the development still shows calls that have expired")
	}
	if group := must(r.Client.FailureGroup(ctx, "initial", lineage.Group)); group.Count != 3 ||
		len(group.Samples) > 0 || group.Message != "" {
		t.Errorf("after its calls have expired, the group is %+v", group)
	}
	r.expectIntact()
}

func TestTenThousandFailuresStartOneRepair(t *testing.T) {
	r, ctx := newRig(t, &contracts.RepairBudget{}), t.Context()
	qilbeetest.StartWithoutExecutor(t, r.Config) // a rival for the feed and the jobs
	r.fail("bad", "")
	entry := feed.Entry{
		Adds: contracts.UsageTotal{Tool: "initial"},
		Call: &contracts.CallSummary{
			ID: "bad1", Tool: "initial", Release: new(1), State: contracts.StateFailed, Code: contracts.FailException,
		},
	}
	flood := func() {
		for range 25 {
			err := storage.Transact(ctx, r.store, func(tx *storage.Tx) error {
				for range 200 {
					feed.Schedule(tx, scope, entry, tx.Now)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	flood()
	// Half come after the repair has ended, when nothing else would hold up a second.
	d := must(r.Client.CancelDevelopment(ctx, r.await(1, opened).ID))
	flood()
	sandboxtest.Eventually(t, "every failure is counted", func() bool {
		return must(failures.Find(ctx, r.store, scope, "initial", d.Repairs.Group)).Count == 10_003
	})
	r.fail("other", ",")
	if next := r.await(2, opened); next.Repairs.Group == d.Repairs.Group {
		t.Errorf("the group %s has had a second repair", d.Repairs.Group)
	}
}

func TestAGroupThatFindsTheBudgetSpentWaitsForTheNextDay(t *testing.T) {
	r := newRig(t, &contracts.RepairBudget{Attempts: 1})
	r.startWorker(modeltest.Turn{Text: "No."}, modeltest.Turn{Text: "No."})
	r.fail("first", "")
	first := r.await(1, ended)
	r.fail("second", ",")
	sandboxtest.Eventually(t, "the second group has been put off", func() bool {
		return slices.ContainsFunc(r.records(), func(job storage.Record) bool {
			return job.Kind == "auto_repair" && !strings.Contains(string(job.Value), "development") &&
				job.Version > 6
		})
	})
	if all := r.developments(); len(all) != 1 || first.Budget.Attempts != 1 {
		t.Fatalf("with one attempt a day, the repairs are %+v", all)
	}
	r.store.skew.Add(int64(24 * time.Hour))
	r.await(2, opened)
}

func TestAnErasedCallIsInNoLaterPromptOrRecord(t *testing.T) {
	r := newRig(t, &contracts.RepairBudget{})
	r.fail("bad", "")
	first, second := make(chan struct{}), make(chan struct{})
	defer close(second)
	r.startWorker(modeltest.Turn{Text: "What is planted-3?", Hold: first}, modeltest.Turn{Hold: second})
	asked := func(count int) {
		sandboxtest.Eventually(t, "the model is asked", func() bool { return len(r.model.Requests()) == count })
	}
	asked(1)
	r.erase("bad3")
	close(first)
	asked(2)
	r.expectPrompt(2, []string{"planted-1", "planted-2"}, "planted-3")
	r.awaitGone("planted-3")

	r.erase("bad1")
	r.erase("bad2")
	if d := r.await(1, ended); !strings.Contains(d.Reason, "have all been erased") {
		t.Errorf("the repair ended as %s: %s", d.State, d.Reason)
	}
	r.awaitGone("planted")
	r.expectIntact()
}

func TestADamagedRunFailsTheAttemptThatRestsOnIt(t *testing.T) {
	r, ctx := newRig(t, &contracts.RepairBudget{Attempts: 2}), t.Context()
	r.call("good", "x,y")
	r.fail("bad", "")
	again := saying(shouts)
	damaged := make(chan struct{})
	again.Hold = damaged
	r.startWorker(saying(shouts), again)
	r.await(1, func(d contracts.Development) bool { return len(d.Attempts) == 2 })
	for _, record := range r.records() {
		if record.Kind == "invocation" && strings.HasPrefix(record.ID, invocation.Copies) {
			record.Value = []byte(`[]`)
			must(0, r.store.Commit(ctx, storage.Change{Writes: []storage.Record{record}}))
		}
	}
	close(damaged)
	if d := r.await(1, ended); d.Attempts[1].Failure.Code != contracts.AttemptReplayIncomplete {
		t.Errorf("the attempt failed with %+v", d.Attempts[1].Failure)
	}
}

func TestARepairOfAReplacedReleaseIsStopped(t *testing.T) {
	r := newRig(t, &contracts.RepairBudget{})
	r.fail("bad", "")
	r.await(1, opened)
	qilbeetest.Ship(t, r.Client, "initial", fixed, `{"input": {"text": "a,B"}, "expected": "B"}`)
	if d := r.await(1, ended); !strings.Contains(d.Reason, "no longer the current release") {
		t.Errorf("the repair ended as %s: %s", d.State, d.Reason)
	}
}

func TestARequesterWhoMayNotReadCallsLearnsOnlyThatAnswersChanged(t *testing.T) {
	r, ctx := newRig(t, nil), t.Context()
	r.call("good", "private,y")
	agent := r.key("agent", contracts.CanInvoke, contracts.CanDevelop)
	must(agent.Call(ctx, "own", callWith("no comma")))
	must(agent.Develop(ctx, "fix", contracts.DevelopmentRequest{Tool: "initial", From: "own"}))
	r.startWorker(saying(shouts), saying(strings.Replace(shouts, ".upper()", "", 1)))
	d := r.await(1, ended)
	if d.State != contracts.DevelopmentSucceeded || len(d.Attempts) != 2 {
		t.Fatalf("the repair is %+v", d)
	}
	for _, attempt := range d.Attempts {
		if taken := attempt.EndedAt.Sub(attempt.StartedAt); taken < 2*time.Second {
			t.Errorf("attempt %d shows that its replay took under %v", attempt.Number, taken)
		}
	}
	r.expectPrompt(2, []string{"changes answers to recent calls"}, "private")
	spent := 0
	for _, record := range r.records() {
		if record.Kind == "development_test" && strings.Contains(string(record.Value), `"spent":true`) {
			spent++
		}
	}
	if spent != 2 {
		t.Errorf("%d replays spent the cap; want 2", spent)
	}
	r.expectIntact()
}
