package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

type scene struct{ *rig.Rig }

// start releases a source as f, and calls it with some numbers.
func start(t *testing.T, source string, traffic ...int) scene {
	s := scene{rig.Start(t)}
	qilbeetest.Ship(t, s.Client, "f", source, rig.Two)
	s.call(traffic...)
	return s
}

func (s scene) call(traffic ...int) {
	for _, n := range traffic {
		s.callWith(client.NewID(), fmt.Sprintf(`{"n": %d}`, n))
	}
}

func (s scene) callWith(id, input string) {
	rig.Must(s.Client.Call(s.Context(), id, contracts.CallRequest{Tool: "f", Input: []byte(input)}))
}

func (s scene) propose(source, cases string) contracts.Evaluation {
	return s.Decide(rig.Proposal(source, cases), contracts.VerdictAccepted)
}

func (s scene) accept(c *client.Client, e contracts.Evaluation) (contracts.Release, error) {
	return c.Publish(s.Context(), "f", contracts.PublishRequest{Decision: e.ID, AcceptChanges: true})
}

// changed wants a publish to be refused for its replay, and returns that.
func (s scene) changed(_ contracts.Release, err error) contracts.Replay {
	s.Helper()
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok || refusal.Code != contracts.AnswersChanged || refusal.Replay == nil {
		s.Fatalf("got %v, want answers_changed with a replay", err)
	}
	return *refusal.Replay
}

func (s scene) counts(r *contracts.Replay, want contracts.ReplayCounts) {
	s.Helper()
	if r.Findings == nil || r.Findings.ReplayCounts != want {
		s.Errorf("the replay is %+v with %+v, want %+v", r, r.Findings, want)
	}
}

func (s scene) setPolicy(spec contracts.PolicySpec) {
	spec.Rule = contracts.RuleSuite
	rig.Must(s.Client.SetPolicy(s.Context(), "f", spec))
}

func TestChangedAnswersAreRefusedUntilAccepted(t *testing.T) {
	s := start(t, rig.Double, 0, 2, 1000, 3, 3, 3)
	square := s.propose(rig.Square, "")
	refused := s.changed(s.Publish(square))
	s.counts(&refused, contracts.ReplayCounts{Same: 1, Covered: 1, Changed: 2})
	smallest := refused.Findings.Changes[0]
	if got := fmt.Sprintf("%s %s %s", smallest.Input, smallest.Old.Output, smallest.New.Output); got != `{"n":3} 6 9` {
		t.Errorf("the smallest change is %s", got)
	}
	if released := rig.Must(s.accept(s.Client, square)); released.Number != 2 || released.Replay.AcceptedBy == "" {
		t.Errorf("got %+v", released)
	}
	audited := rig.Must(client.Collect(s.Client.Audit(s.Context())))
	if !slices.ContainsFunc(audited, func(e contracts.AuditEntry) bool {
		return e.Action == "replay.accept" && e.Detail["decision"] == square.ID
	}) {
		t.Errorf("the acceptance is not among %+v", audited)
	}
	// The calls had the old answers, but callers get the new ones now.
	s.changed(s.Publish(s.propose(rig.Double+"# again\n", "")))
}

func TestACaseJudgesItsOwnInput(t *testing.T) {
	s := start(t, rig.Double, 0, 3)
	released := rig.Must(s.Publish(s.propose(rig.Square, `{"input": {"n": 3.0}, "expected": 9}`)))
	s.counts(released.Replay, contracts.ReplayCounts{Same: 1, Covered: 1})
}

func TestAHarmlessReleaseHidesNothingAndCostsOneRunAnInput(t *testing.T) {
	s := start(t, rig.Double, 3, 4, 5)
	for _, source := range []string{"def run(n: int): return n + n\n", "def run(n: int): return n << 1\n"} {
		harmless := s.propose(source, "")
		before := s.Dispatches.Load()
		s.counts(rig.Must(s.Publish(harmless)).Replay, contracts.ReplayCounts{Same: 3})
		if runs := s.Dispatches.Load() - before; runs != 3 {
			t.Errorf("the replay of 3 inputs made %d runs", runs)
		}
	}
	refused := s.changed(s.Publish(s.propose(rig.Square, "")))
	s.counts(&refused, contracts.ReplayCounts{Changed: 3})
}

func TestAClockOrACoinHoldsNothingUp(t *testing.T) {
	for name, noise := range map[string]string{"clock": "time.time_ns()", "coin": "random.random() < 0.5"} {
		t.Run(name, func(t *testing.T) {
			source := "import random, time\ndef run(n: int): return 4 if n == 2 else " + noise + "\n"
			s := start(t, source, 3, 4, 5, 6, 7, 8, 9, 10)
			released := rig.Must(s.Publish(s.propose(source+"# again\n", "")))
			if name == "clock" {
				s.counts(released.Replay, contracts.ReplayCounts{Noisy: 8})
			}
			s.changed(s.Publish(s.propose("def run(n: int): return {2: 4}[n]\n", "")))
		})
	}
}

func TestMendedFailuresAreShownAndHoldNothingUp(t *testing.T) {
	s := start(t, "def run(n: int): return 8 // n\n", 0, 1)
	found := rig.Must(s.Publish(s.propose("def run(n: int): return 8 // n if n else -1\n", ""))).Replay.Findings
	if len(found.Failed) != 1 || string(found.Failed[0].New.Output) != "-1" ||
		found.Failed[0].Old.Error.Exception[0] != "ZeroDivisionError" {
		t.Errorf("got %+v", found)
	}
}

func TestAnInputThatTheCandidateRefusesIsAChange(t *testing.T) {
	s := start(t, "def run(n): return 2 * n\n")
	s.callWith("text", `{"n": "a"}`)
	request := contracts.PublishRequest{Decision: s.propose(rig.Double, "").ID, AllowBreaking: true}
	refused := s.changed(s.Client.Publish(s.Context(), "f", request))
	if got := refused.Findings.Changes[0].New; got.Error.Code != contracts.FailInvalidInput {
		t.Errorf("got %+v", got)
	}
}

func TestFilesAndChildrenAreReplayed(t *testing.T) {
	s := scene{rig.Start(t)}
	const size = "from pathlib import Path\ndef run(n: int, file: Path | None = None): return %s if file else 4\n"
	qilbeetest.Ship(t, s.Client, "f", fmt.Sprintf(size, "len(file.read_bytes())"), rig.Two)
	file := rig.Must(s.Client.Upload(s.Context(), "a.txt", bytes.NewReader([]byte("héllo"))))
	s.callWith(
		"with-file",
		fmt.Sprintf(`{"n": 1, "file": {"name": "a.txt", "media_type": %q, "size": 6, "digest": %q}}`,
			file.MediaType, file.Digest),
	)
	qilbeetest.Ship(t, s.Client, "parent", rig.Calling("f"), rig.Two)
	rig.Must(s.Client.Call(s.Context(), "above", contracts.CallRequest{Tool: "parent", Input: []byte(`{"n": 7}`)}))
	again := qilbeetest.Ship(t, s.Client, "parent", rig.Calling("f")+"# again\n", rig.Two)
	s.counts(again.Replay, contracts.ReplayCounts{Same: 1})

	refused := s.changed(s.Publish(s.propose(fmt.Sprintf(size, "len(file.read_text())"), "")))
	s.counts(&refused, contracts.ReplayCounts{Same: 1, Changed: 1})
}

func TestThePolicyCanTurnReplayOffOrReserveAccepting(t *testing.T) {
	s := start(t, rig.Double, 3)
	s.setPolicy(contracts.PolicySpec{SeparateAcceptor: true})
	square := s.propose(rig.Square, "")
	s.ExpectRefusal(contracts.Forbidden)(s.accept(s.Client, square))
	rig.Must(s.accept(s.KeyWith(contracts.CanPublish, contracts.CanRead), square))

	s.setPolicy(contracts.PolicySpec{NoReplay: true})
	if got := rig.Must(
		s.Publish(s.propose(rig.Double+"# again\n", "")),
	).Replay; got.Outcome != contracts.ReplaySkipped {
		t.Errorf("got %+v", got)
	}
}

func TestAKeyThatMayNotReadCallsLearnsOnlyTheOutcome(t *testing.T) {
	s := start(t, rig.Double, 31337)
	square, blind := s.propose(rig.Square, ""), s.KeyWith(contracts.CanPublish, contracts.CanEvaluate)
	_, err := blind.Publish(s.Context(), "f", contracts.PublishRequest{Decision: square.ID})
	for _, r := range []contracts.Replay{
		s.changed(contracts.Release{}, err), rig.Must(blind.Replay(s.Context(), square.ID)),
		rig.Must(blind.LastReplay(s.Context(), square.ID)),
	} {
		if r.Outcome != contracts.ReplayChanged || r.Findings != nil {
			t.Errorf("got %+v", r)
		}
	}
	if !strings.Contains(err.Error(), "on some recent inputs") {
		t.Errorf("the refusal is %q", err)
	}
	spent := 0
	for _, r := range s.all("evaluation_place") {
		spent += bytes.Count(r.Value, []byte(`"replay":true`))
	}
	if spent != 2 { // one in each of the cap's two counts
		t.Errorf("the replay took %d places", spent)
	}
}

// ahead is a store whose clock can be put forward.
type ahead struct {
	*sqlite.Store
	by atomic.Int64
}

func (a *ahead) Now(ctx context.Context) (time.Time, error) {
	now, err := a.Store.Now(ctx)
	return now.Add(time.Duration(a.by.Load())), err
}

func startAhead(t *testing.T, source string) (scene, *ahead) {
	t.Parallel()
	store := &ahead{Store: rig.Must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))}
	t.Cleanup(func() { store.Close() })
	s := scene{rig.New(t, refserver.Config{Store: store})}
	qilbeetest.Ship(t, s.Client, "f", source, rig.Two)
	return s, store
}

func (s scene) all(kind string) []storage.Record {
	query := storage.Query{Kind: kind, Tenant: "operator", Scope: "default", Limit: 10_000}
	return rig.Must(s.Config.Store.Scan(s.Context(), query))
}

func (s scene) stores(text string) bool {
	return slices.ContainsFunc(slices.Concat(s.all("input"), s.all("result"), s.all("replay")),
		func(r storage.Record) bool { return bytes.Contains(r.Value, []byte(text)) })
}

func TestAcceptingOneReplayAcceptsNoLaterOne(t *testing.T) {
	s, clock := startAhead(t, rig.Double)
	s.call(3)
	square := s.propose(rig.Square, "")
	s.changed(s.Publish(square))
	s.call(4)
	clock.by.Store(int64(time.Hour))
	later := s.changed(s.accept(s.Client, square))
	s.counts(&later, contracts.ReplayCounts{Changed: 2})
	request := contracts.PublishRequest{Decision: square.ID, AcceptChanges: true, Replay: 1}
	s.changed(s.Client.Publish(s.Context(), "f", request))
	rig.Must(s.accept(s.Client, square))
}

func TestNewerCallsOutdateAReplayThatFoundNothing(t *testing.T) {
	s := start(t, rig.Double, 0)
	square := s.propose(rig.Square, "")
	for range 2 {
		if r := rig.Must(
			s.Client.Replay(s.Context(), square.ID),
		); r.Number != 1 ||
			r.Outcome != contracts.ReplayUnchanged {
			t.Fatalf("got %+v", r)
		}
	}
	s.call(3)
	s.changed(s.Publish(square))
}

func TestErasureAndRetentionReachAReplay(t *testing.T) {
	const planted = "planted-7f3a"
	for name, forget := range map[string]func(scene){
		"erasure": func(s scene) {
			request := contracts.ErasureRequest{Scope: "default", Invocation: "private"}
			rig.Must(s.Client.Erase(s.Context(), "operator", "e", request))
			for !rig.Must(s.Client.Erasure(s.Context(), "operator", "e", time.Minute)).Ended() {
				continue
			}
		},
		// The copies are an hour younger than their call, and so would outlast it.
		"retention": func(s scene) {
			rig.Must(s.Client.SetRetention(s.Context(), "operator", contracts.Retention{KeepMS: 30 * 60_000}))
			sandboxtest.Eventually(s, "the input has gone", func() bool { return !s.stores(planted) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, clock := startAhead(t, "def run(n): return 2 * n\n")
			s.callWith("private", `{"n": "`+planted+`"}`)
			clock.by.Store(int64(time.Hour))
			changing := s.propose("def run(n): return 4 if n == 2 else n\n", "")
			if refused := s.changed(
				s.Publish(changing),
			); !bytes.Contains(
				refused.Findings.Changes[0].Input,
				[]byte(planted),
			) {
				t.Fatalf("got %+v", refused.Findings)
			}
			forget(s)
			if change := s.changed(s.Publish(changing)).Findings.Changes[0]; !change.Erased || s.stores(planted) {
				t.Errorf("the input is still stored, and the change is %+v", change)
			}
		})
	}
}
