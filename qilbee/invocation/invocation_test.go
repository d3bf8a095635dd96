package invocation_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

var (
	pinned   = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))
	stranger = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))
	other    = digest.Bytes([]byte("other"))
	start    = time.Unix(1_800_000_000, 0)
)

func reserve(network bool) invocation.Invocation {
	return invocation.Reserve(invocation.Reservation{
		Namespace: contracts.Namespace{Tenant: "acme", Scope: "default"},
		ID:        "a:1",
		Request:   invocation.Request{Caller: "agent", Tool: "echo", Input: digest.Bytes([]byte("input"))},
		Release:   1,
		Artifact:  digest.Bytes([]byte("artifact")),
		Profile:   digest.Bytes([]byte("profile")),
		Network:   network,
		Placement: invocation.Placement{Executor: "one", PublicKey: contracts.PublicKey(pinned), Epoch: "e1"},
	}, start)
}

func attest(key ed25519.PrivateKey, ticket contracts.Ticket, outcome contracts.Outcome) contracts.Report {
	var result contracts.Result
	if outcome == contracts.OutcomeSucceeded {
		result.Output = json.RawMessage(`9007199254740993`)
	}
	if outcome == contracts.OutcomeFailed {
		result.Error = &contracts.Failure{Code: contracts.FailException}
	}
	usage := contracts.Usage{WallMS: new(int64(5)), CPUMS: new(int64(4)), MaxRSSBytes: new(int64(3))}
	report, err := contracts.Attest(key, ticket, outcome, usage, result)
	if err != nil {
		panic(err)
	}
	return report
}

// forge returns a report that is wrong in exactly one way.
func forge(t *rapid.T, ticket contracts.Ticket, outcome contracts.Outcome) contracts.Report {
	key, tamper := pinned, func(*contracts.Report) {}
	rapid.SampledFrom([]func(){
		func() { key = stranger },
		func() { ticket.Operation += "x" },
		func() { ticket.Epoch += "x" },
		func() { ticket.DispatchByMS++ },
		func() { ticket.Artifact = other },
		func() { ticket.Input = other },
		func() { ticket.Profile = other },
		func() { tamper = func(r *contracts.Report) { r.Result.Output = json.RawMessage(`9007199254740992`) } },
		func() { tamper = func(r *contracts.Report) { r.Result.Logs = "x" } },
		func() { tamper = func(r *contracts.Report) { r.Evidence.Usage.CPUMS = new(int64(0)) } },
		func() { tamper = func(r *contracts.Report) { r.Evidence.Signature = nil } },
	}).Draw(t, "fault")()
	report := attest(key, ticket, outcome)
	tamper(&report)
	return report
}

func TestGuaranteesHoldInAnyOrderOfEvents(t *testing.T) {
	definite := map[contracts.Outcome]bool{
		contracts.OutcomeSucceeded:  true,
		contracts.OutcomeFailed:     true,
		contracts.OutcomeCancelled:  true,
		contracts.OutcomeNotStarted: true,
	}
	outcomes := rapid.SampledFrom([]contracts.Outcome{
		contracts.OutcomeAbsent,
		contracts.OutcomeRunning,
		"from_the_future",
		contracts.OutcomeLost,
		contracts.OutcomeForgotten,
		contracts.OutcomeSucceeded,
		contracts.OutcomeFailed,
		contracts.OutcomeCancelled,
		contracts.OutcomeNotStarted,
	})
	rapid.Check(t, func(t *rapid.T) {
		first := reserve(rapid.Bool().Draw(t, "network"))
		v, now := first, start
		var stored *contracts.Result
		var firstOutcome contracts.Outcome // the first definite one with a good signature
		var mayAbandon bool

		apply := func(t *rapid.T, event invocation.Event) {
			now = now.Add(time.Second)
			step, err := invocation.Apply(v, event, now)
			if err != nil {
				t.Fatal(err)
			}
			if unchanged := step.Next; v.State.Final() {
				if unchanged.Late = v.Late; !reflect.DeepEqual(unchanged, v) || (v.Late != nil && step.Changed) {
					t.Fatalf("I7: a final outcome changed from %+v to %+v", v, step.Next)
				}
			}
			if step.Result != nil {
				if stored != nil || !step.Changed {
					t.Fatal("a result was given twice, or without a change to commit it with")
				}
				stored = step.Result
			}
			if again, _ := invocation.Apply(step.Next, event, now.Add(time.Hour)); again.Changed {
				t.Fatalf("a repeat of %T changed the invocation again", event)
			}
			if step.Changed {
				v = step.Next
			}
		}

		t.Repeat(map[string]func(*rapid.T){
			"report": func(t *rapid.T) {
				outcome := outcomes.Draw(t, "outcome")
				if definite[outcome] && firstOutcome == "" {
					firstOutcome = outcome
				}
				lost := outcome == contracts.OutcomeLost || outcome == contracts.OutcomeForgotten
				mayAbandon = mayAbandon || (lost && !v.Network)
				apply(t, invocation.Reported{Report: attest(pinned, v.Ticket(), outcome)})
				if lost && !v.Network && !v.State.Final() {
					t.Fatal("policy left open a lost call that had no network")
				}
			},
			"forgery": func(t *rapid.T) {
				wasFinal := v.State.Final()
				apply(t, invocation.Reported{Report: forge(t, v.Ticket(), outcomes.Draw(t, "outcome"))})
				if !wasFinal && v.State != contracts.StateUnknown {
					t.Fatalf("I6: a forgery left the state %s", v.State)
				}
			},
			"silence": func(t *rapid.T) {
				if apply(t, invocation.Silent{}); v.State == contracts.StateRunning {
					t.Fatal("a silent executor is still said to hold the call")
				}
			},
			"cancel": func(t *rapid.T) {
				before := v.State
				if apply(t, invocation.Cancel{}); v.State != before || (!before.Final() && !v.CancelRequested) {
					t.Fatalf("I7: a cancel is only a request, and gave %+v", v)
				}
			},
			"resolve": func(t *rapid.T) {
				if v.State == contracts.StateRunning {
					if _, err := invocation.Apply(v, invocation.Resolve{Reason: "gone"}, now); !errors.Is(
						err, contracts.StillOpen,
					) {
						t.Fatalf("resolving a running call gave %v", err)
					}
					return
				}
				mayAbandon = true
				if apply(t, invocation.Resolve{By: "oncall", Reason: "gone"}); !v.State.Final() {
					t.Fatal("resolve left the call open")
				}
			},
			"": func(t *rapid.T) {
				if v.Reservation != first.Reservation || v.Ticket() != first.Ticket() {
					t.Fatal("I1: the reservation changed")
				}
				var result contracts.Result
				if stored != nil {
					result = *stored
				}
				receipt := v.Receipt(result)
				switch {
				case v.State == contracts.StateAbandoned:
					if !mayAbandon {
						t.Fatal("abandoned by neither policy nor a person")
					}
					if (receipt.Late != nil) != (firstOutcome != "") ||
						(receipt.Late != nil && receipt.Late.Evidence.Outcome != firstOutcome) {
						t.Fatalf("I7: the late evidence is %+v, want %q", receipt.Late, firstOutcome)
					}
				case v.State.Final() || firstOutcome != "":
					if string(v.State) != string(firstOutcome) || !receipt.Usage.Known() {
						t.Fatalf("I5, I6: the state is %s, and the executor said %q", v.State, firstOutcome)
					}
					return
				}
				if receipt.Usage != (contracts.Usage{}) || receipt.Output != nil {
					t.Fatalf("I8: a %s receipt claims a result: %+v", v.State, receipt)
				}
				if v.State != contracts.StateRunning && receipt.Reason == "" {
					t.Fatalf("a %s receipt gives no reason", v.State)
				}
			},
		})
	})
}

func TestReplay(t *testing.T) {
	v := reserve(false)
	if err := v.Replay(v.Request); err != nil {
		t.Errorf("the same request: %v", err)
	}
	for want, change := range map[string]func(*invocation.Request){
		"another caller":   func(r *invocation.Request) { r.Caller = "x" },
		"another tool":     func(r *invocation.Request) { r.Tool = "x" },
		"another input":    func(r *invocation.Request) { r.Input = other },
		"expected release": func(r *invocation.Request) { r.ExpectedRelease = 1 },
		"or artifact":      func(r *invocation.Request) { r.ExpectedArtifact = v.Artifact },
	} {
		request := v.Request
		change(&request)
		if err := v.Replay(request); !errors.Is(err, contracts.IdempotencyConflict) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("Replay = %v, want a conflict that says %q", err, want)
		}
	}
}

func TestResolveNeedsAReason(t *testing.T) {
	if step, err := invocation.Apply(reserve(true), invocation.Resolve{Reason: " "}, start); err == nil ||
		step.Changed {
		t.Errorf("Apply = %+v, %v", step, err)
	}
}

func TestTicketLeadsBackToItsInvocation(t *testing.T) {
	v := reserve(false)
	if in, id := invocation.Locate(v.Ticket()); in != v.Namespace || id != v.ID {
		t.Errorf("Locate = %v, %q", in, id)
	}
}
