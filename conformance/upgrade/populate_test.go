package upgrade_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// scene drives a platform into storing some of everything.
type scene struct {
	*qilbeetest.Server
	t     *testing.T
	ctx   context.Context
	admin *client.Client
}

// populate needs a step for each new kind of record. The IDs that TestFixturesOpen uses must stay.
func populate(t *testing.T, store storage.Store, executorDir, businessHost string) {
	x, host := startExecutor(t, executorDir), startBusinessHost(t, businessHost)
	t.Run("lost", func(t *testing.T) { callOnALostDatabase(t, x) })
	s := scene{
		Server: x.serve(t, refserver.Config{Store: store, Learning: host.runtime, Webhooks: startWebhooks(t)}),
		t:      t,
		ctx:    t.Context(),
	}
	must(0, s.Platform.TrustOperatorToken(s.ctx, fixtureToken))
	s.admin = s.Connect(t, fixtureToken, "")

	must(s.Platform.Restore(s.ctx, refserver.RestoreRequest{Acknowledge: true}))
	host.offer(s, "look-first")
	s.tenantsAndKeys()
	s.releasesAndCalls()
	s.subscriptions()
	s.notifications()
	s.failureGroups()
	s.composite()
	s.files()
	s.callIndex(store)
	s.lateEntry(store)
	s.repair()
	s.autoRepair()
	s.holdoutAndReview()
	s.outsideComparison()
	must(s.admin.DryRun(s.ctx, "dry", contracts.EvaluationRequest{
		Tool: "unshipped", Push: &contracts.PushRequest{
			Source: "from lib import ONE\ndef run(): return ONE", Modules: contracts.Modules{"lib.py": "ONE = 1"},
		},
		Cases: []contracts.Case{{Input: []byte(`{}`), Succeeds: true}},
	}, nil))
	s.move()
	s.canaries()
	s.approvals()
	s.replay()
	s.signIn()
	s.embeddings()
	s.quotas()
	s.offboarding()
	host.adoptThenSignal(s)

	// Last comes a call whose result only the journal has.
	x.deaf.Store(true)
	must(
		s.admin.Call(
			s.ctx, "unsettled",
			contracts.CallRequest{Tool: "divide", Input: []byte(`{"a": 8, "b": 2}`), WaitMS: new(int64(3000))},
		),
	)
}

// callOnALostDatabase leaves calls in the journal, for a restore to recover.
func callOnALostDatabase(t *testing.T, x *realExecutor) {
	c := x.serve(t, refserver.Config{}).Client
	qilbeetest.Ship(t, c, "lost", "def lost():\n    return 1\n", `{"input": {}, "expected": 1}`)
	request := contracts.CallRequest{Tool: "lost", Input: []byte(`{}`)}
	must(c.Call(t.Context(), "recovered-without-result", request))
	sandboxtest.Eventually(
		t, "the journal has let the result go",
		func() bool { return len(must(x.Unacknowledged(t.Context(), ""))) == 0 },
	)
	must(c.Call(t.Context(), "recovered", request))
}

func cases(text string) []contracts.Case { return must(casefile.Parse([]byte(text))) }

func (s scene) call(id, tool, input string) {
	must(s.admin.Call(s.ctx, id, contracts.CallRequest{Tool: tool, Input: []byte(input)}))
}

func (s scene) start(id, tool, source, text string) contracts.Evaluation {
	request := contracts.EvaluationRequest{Tool: tool, Push: &contracts.PushRequest{Source: source}}
	if text != "" {
		request.Cases = cases(text)
	}
	return must(s.admin.Evaluate(s.ctx, id, request))
}

func (s scene) publish(e contracts.Evaluation) contracts.Release {
	return must(
		s.admin.Publish(s.ctx, e.Tool, contracts.PublishRequest{Decision: must(s.admin.Decide(s.ctx, e, nil)).ID}),
	)
}

func (s scene) tenantsAndKeys() {
	other := s.Connect(s.t, must(s.admin.CreateTenant(s.ctx, "acme")).Token, "shop")
	qilbeetest.Ship(
		s.t, other, "greet", "def greet(name: str) -> str:\n    return 'Olá, ' + name\n",
		`{"input": {"name": "Zoë"}, "expected": "Olá, Zoë"}`,
	)
	must(other.SetPolicy(s.ctx, "", contracts.PolicySpec{Rule: contracts.RuleSuite, SeparatePublisher: true}))
	must(other.SetSecret(s.ctx, "API_KEY", "not in the database"))
	must(other.CreateKey(s.ctx, "old", contracts.Grant{
		Subject:      "storefront",
		Scopes:       []string{"shop"},
		Capabilities: []contracts.Capability{contracts.CanInvoke},
	}))
	must(other.RotateKey(s.ctx, "old", contracts.RotateRequest{ID: "new"}))
	must(other.RevokeKey(s.ctx, "new"))
	must(other.SetRetention(s.ctx, "acme", contracts.Retention{KeepMS: time.Hour.Milliseconds()}))
	s.erase("acme", contracts.ErasureRequest{Everything: true})
}

func (s scene) erase(tenant string, request contracts.ErasureRequest) {
	id := "erasure" + request.Invocation
	must(s.admin.Erase(s.ctx, tenant, id, request))
	sandboxtest.Eventually(
		s.t, "the erasure has ended",
		func() bool { return must(s.admin.Erasure(s.ctx, tenant, id, time.Second)).Ended() },
	)
}

const divide = "def divide(a: float, b: float):\n    \"\"\"Divide a by b.\"\"\"\n    print('dividing')\n    return %s\n"

// releasesAndCalls leaves divide at release 3, which restores 1.
func (s scene) releasesAndCalls() {
	s.publish(s.start("first", "divide", fmt.Sprintf(divide, "a / b"), `{"input": {"a": 6, "b": 3}, "expected": 2}
{"input": {"a": 1, "b": 4}, "expected": 0.25, "hidden": true}`))
	s.call("settled", "divide", `{"b": 2, "a": 7.0}`)
	s.call("failed", "divide", `{"a": 1, "b": 0}`)
	s.call("erased", "divide", `{"a": 9, "b": 3}`)
	s.erase(access.OperatorTenant, contracts.ErasureRequest{Scope: contracts.DefaultScope, Invocation: "erased"})
	must(s.admin.Decide(s.ctx, s.start("rejected", "divide", fmt.Sprintf(divide, "a * b"), ""), nil))
	second := s.publish(s.start("second", "divide", fmt.Sprintf(divide, "a * (1 / b)"), ""))
	must(s.admin.Rollback(s.ctx, "divide", "back", contracts.RollbackRequest{}))
	must(s.admin.Revoke(
		s.ctx, "divide", contracts.RevokeRequest{Artifact: string(second.Artifact), Reason: "it rounds twice"},
	))
}

func (s scene) composite() {
	qilbeetest.Ship(
		s.t, s.admin, "words", example("longest/words.py"), `{"input": {"text": "a b"}, "expected": ["a", "b"]}`,
	)
	qilbeetest.Ship(
		s.t, s.admin, "longest", example("longest/longest.py"),
		`{"input": {"text": "a bc"}, "expected": "bc", "now": "2027-01-15T09:00:00Z"}`,
	)
	must(
		s.admin.Grant(s.ctx, "desk", contracts.GrantRequest{Hosts: []string{"desk.invalid"}, Secrets: []string{"KEY"}}),
	)
	s.call("composite", "longest", `{"text": "tools can compose"}`)
}

const stamp = `# /// script
# [tool.qilbee]
# files = ["seal.txt"]
# ///
from pathlib import Path
def stamp(page: bytes) -> bytes:
    return page + (Path(__file__).parent / "seal.txt").read_bytes()
`

// files has each kind of holder, and a file that has been erased.
func (s scene) files() {
	upload := func(content string) contracts.File {
		return must(s.admin.Upload(s.ctx, "page.txt", strings.NewReader(content)))
	}
	input := func(content string) string { return fmt.Sprintf(`{"page": %s}`, must(json.Marshal(upload(content)))) }
	s.publish(must(s.admin.Evaluate(s.ctx, "stamp", contracts.EvaluationRequest{
		Tool: "stamp",
		Push: &contracts.PushRequest{
			Source: stamp,
			Files:  contracts.DataFiles{"seal.txt": upload(", sealed").Content()},
		},
		Cases: []contracts.Case{
			{Input: []byte(input("a case")), Succeeds: true},
			{Input: []byte(input("a hidden case")), Succeeds: true, Hidden: true},
		},
	})))
	s.call("stamped", "stamp", input("a letter"))
	s.call("shredded", "stamp", input("a draft"))
	s.erase(access.OperatorTenant, contracts.ErasureRequest{Scope: contracts.DefaultScope, Invocation: "shredded"})
}

// lateEntry has a call settle below the feed's watermark, as after a slow commit.
func (s scene) lateEntry(store storage.Store) {
	must(0, storage.Transact(s.ctx, store, func(tx *storage.Tx) error {
		watermark := must(storage.Table[string]("feed_watermark").Get(s.ctx, store, contracts.Namespace{}, ""))
		watermark.Value = storage.Rank(tx.Now.Add(5 * time.Second))
		watermark.Put(tx)
		return nil
	}))
	s.call("slow", "divide", `{"a": 2, "b": 0}`)
	copies := storage.Query{Kind: "feed_late_entry", Tenant: access.OperatorTenant, Scope: "default", Limit: 1}
	sandboxtest.Eventually(s.t, "its entry is copied", func() bool { return len(must(store.Scan(s.ctx, copies))) > 0 })
}

// repair has an attempt that fails and one that passes, and then leaves a request waiting.
func (s scene) repair() {
	d := must(s.admin.Develop(
		s.ctx, "repair", contracts.DevelopmentRequest{Tool: "divide", From: "failed", Expected: []byte("0")},
	))
	fence := must(s.admin.Claim(s.ctx, "claim", contracts.ClaimRequest{LeaseMS: 600_000})).Fence
	for i, answer := range []string{"a / b if b else 1", "a / b if b else 0"} {
		d = must(s.admin.Development(s.ctx, d.ID, 0, 0))
		d = must(s.admin.ReportWork(s.ctx, d.ID, fmt.Sprint("reserve-", i), contracts.WorkerReport{
			Kind:      contracts.ReportReserve,
			Fence:     fence,
			Revision:  d.Revision,
			Model:     "none",
			MaxTokens: new(int64(100)),
		}))
		d = must(s.admin.ReportWork(s.ctx, d.ID, fmt.Sprint("candidate-", i), contracts.WorkerReport{
			Kind:     contracts.ReportCandidate,
			Fence:    fence,
			Revision: d.Revision,
			Source:   fmt.Sprintf(divide, answer),
			Tokens:   new(int64(10)),
		}))
		for d.Attempts[i].State == contracts.AttemptTesting {
			d = must(s.admin.Development(s.ctx, d.ID, d.Revision, time.Second))
		}
	}
	must(
		s.admin.Develop(
			s.ctx,
			"waiting",
			contracts.DevelopmentRequest{
				Tool:      "negate",
				Objective: "Negate n.",
				Cases:     cases(`{"input": {"n": 1}, "expected": -1}`),
			},
		),
	)
}

const square = "def square(n: int):\n    return %s\n"

func (s scene) holdout(numbers ...int) digest.Digest {
	var text string
	for _, n := range numbers {
		text += fmt.Sprintf("{\"input\": {\"n\": %d}, \"expected\": %d}\n", n, n*n)
	}
	return must(s.admin.CreateHoldout(s.ctx, cases(text))).Digest
}

// holdoutAndReview ends with a safety signal, and the fallback from it.
func (s scene) holdoutAndReview() {
	s.publish(s.start("doubling", "square", fmt.Sprintf(square, "n + n"), `{"input": {"n": 2}, "expected": 4}`))
	review := contracts.ReviewPolicy{Suite: s.holdout(0), EveryMS: time.Hour.Milliseconds()}
	must(s.admin.SetPolicy(s.ctx, "square", contracts.PolicySpec{
		Rule:          contracts.RulePaired,
		Holdout:       s.holdout(3, 4, 5, 6),
		Alpha:         0.5,
		SafetySignals: true,
		Review:        review,
	}))
	sandboxtest.Eventually(
		s.t, "square is reviewed",
		func() bool { return len(must(client.Collect(s.admin.Reviews(s.ctx, "square")))) > 0 },
	)
	s.publish(s.start("paired", "square", fmt.Sprintf(square, "n * n"), ""))
	must(s.admin.Renew(s.ctx, "square", "renewal"))
	must(s.admin.Signal(s.ctx, "square", "signal", contracts.SignalRequest{Reason: "it grows too fast"}))
}

// outsideComparison has one that is judged, one that is cancelled, and one that still waits for its report.
func (s scene) outsideComparison() {
	must(s.admin.SetPolicy(s.ctx, "echo", contracts.PolicySpec{Rule: contracts.RulePaired, Evaluator: "admin"}))
	pushed := must(
		s.admin.Push(s.ctx, "echo", contracts.PushRequest{Source: "def echo(text: str):\n    return text\n"}),
	)
	compare := func(id string) contracts.Evaluation {
		return must(
			s.admin.Evaluate(s.ctx, id, contracts.EvaluationRequest{Tool: "echo", Comparison: &contracts.Comparison{
				Candidate:     pushed.Digest,
				Permissions:   pushed.Profile,
				ExecutorImage: pushed.Runtime.Digest,
				Tasks:         []string{id},
				Environment:   "fixture",
				Harness:       "fixture 1",
			}}),
		)
	}
	e := compare("compared")
	must(
		s.admin.CallOutside(
			s.ctx, e.ID, "trial",
			contracts.OutsideCallRequest{Artifact: pushed.Digest, Input: []byte(`{"text": "hi"}`)},
		),
	)
	outcome := contracts.TaskOutcome{
		Task:      e.ID,
		Candidate: contracts.SideOutcome{Score: new(1.0), Receipts: []string{"trial"}},
	}
	must(s.admin.Decide(
		s.ctx,
		must(s.admin.Report(
			s.ctx, e.ID, contracts.Outcomes{Comparison: e.Comparison, Tasks: []contracts.TaskOutcome{outcome}},
		)),
		nil,
	))
	must(s.admin.CancelEvaluation(s.ctx, compare("cancelled").ID))
	compare("unreported")
}

// move carries a composite whose child has moved on, a rollback, and a tool that is published after it has passed.
func (s scene) move() {
	for seed, name := range []string{"old", "new"} {
		spec := contracts.ProfileSpec{
			Runtime:  must(client.Collect(s.admin.Executors(s.ctx)))[0].Runtime,
			HashSeed: uint32(seed + 1),
		}
		must(s.admin.CreateProfile(s.ctx, name, contracts.ProfileRequest{Spec: spec}))
	}
	in := s
	in.admin = s.admin.InScope("moving")
	onOld := func(tool, source, text string) contracts.Evaluation {
		push := contracts.PushRequest{Source: source, Profile: "old"}
		return must(in.admin.Decide(
			s.ctx,
			must(in.admin.Evaluate(
				s.ctx, client.NewID(), contracts.EvaluationRequest{Tool: tool, Push: &push, Cases: cases(text)},
			)),
			nil,
		))
	}
	const oneWord = `{"input": {"text": "a"}, "expected": ["a"]}`
	in.publish(onOld("words", example("longest/words.py"), oneWord))
	in.publish(onOld("longest", example("longest/longest.py"), `{"input": {"text": "a"}, "expected": "a"}`))
	in.publish(onOld("words", example("longest/words.py")+"# revised\n", oneWord))
	late := onOld("late", "def late():\n    return 1\n", `{"input": {}, "expected": 1}`)

	must(
		s.admin.Move(s.ctx, "move", contracts.MoveRequest{Profiles: []contracts.Replacement{{From: "old", To: "new"}}}),
	)
	sandboxtest.Eventually(
		s.t, "the move has ended",
		func() bool { return !must(s.admin.MoveStatus(s.ctx, "move", time.Second)).FinishedAt.IsZero() },
	)
	must(in.admin.Call(s.ctx, "moved", contracts.CallRequest{Tool: "longest", Input: []byte(`{"text": "b"}`)}))
	must(in.admin.Rollback(s.ctx, "words", "across", contracts.RollbackRequest{}))
	in.publish(late)
	sandboxtest.Eventually(
		s.t, "the straggler has moved", func() bool { return must(in.admin.Tool(s.ctx, "late")).Release.MovedFrom > 0 },
	)
}

func (s scene) signIn() {
	link := must(url.Parse(must(s.Platform.SignInLink(s.ctx, fixtureToken))))
	must(http.PostForm(s.URL+link.Path, link.Query())).Body.Close()
}
