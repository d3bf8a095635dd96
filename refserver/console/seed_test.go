package console_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

const (
	splitting = `import re


def slugify(text: str) -> str:
    """Turn a title into the last part of a URL."""
    words = re.findall(r"[a-z0-9]+", text.lower())
    print("found", len(words), "words")
    slug = words[0]
    for word in words[1:]:
        slug += "-" + word
    return slug
`
	plural = `def plural(noun: str, count: int = 2) -> str:
    """Give the plural of an English noun."""
    if count == 1:
        return noun
%s    return noun + "s"
`
	sibilants = `    if noun.endswith(("s", "x", "ch", "sh")):
        return noun + "es"
`
	helloCase = `{"input": {"text": "Hello, World!"}, "expected": "hello-world"}
{"input": {"text": "  10 green bottles "}, "expected": "10-green-bottles"}`
)

func example(name string) string { return string(must(os.ReadFile("../../docs/examples/" + name))) }

// A seededScope has some of everything that the console shows.
type seededScope struct {
	*rig
	agent, shop                *client.Client
	rejected, paired, hopeless string
}

func seed(r *rig) seededScope {
	s := seededScope{
		rig: r,
		agent: r.Connect(
			r,
			r.key(
				"coding-agent", "default", contracts.CanRead, contracts.CanDevelop, contracts.CanEvaluate,
				contracts.CanPublish,
			),
			"",
		),
		shop: r.Connect(r, r.key("storefront", "default", contracts.CanInvoke), ""),
	}
	s.seedSlugify()
	s.seedPlural()
	qilbeetest.Ship(
		r, s.agent, "words", example("longest/words.py"), `{"input": {"text": "a b"}, "expected": ["a", "b"]}`,
	)
	qilbeetest.Ship(
		r, s.agent, "longest", example("longest/longest.py"), `{"input": {"text": "a bc"}, "expected": "bc"}`,
	)
	fresh := must(
		r.Client.CreateHoldout(
			r.Context(), []contracts.Case{{Input: []byte(`{"text": "c"}`), Expected: []byte(`["c"]`)}},
		),
	)
	must(r.Client.SetPolicy(r.Context(), "words", contracts.PolicySpec{
		Rule:   contracts.RuleSuite,
		Review: contracts.ReviewPolicy{Suite: fresh.Digest, EveryMS: 3_600_000},
	}))
	must(s.agent.Push(r.Context(), "invoice", contracts.PushRequest{Source: example("invoice/invoice.py")}))
	must(s.agent.Push(r.Context(), "look-first", contracts.PushRequest{
		Kind:        contracts.KindProcedure,
		Source:      example("businesshost/look-first.txt"),
		Description: "Check an order before changing it.",
	}))
	s.call("headline-88", "longest", `{"text": "Tools can compose"}`)
	s.call("article-2044", "slugify", `{"text": "Crème brûlée"}`)
	sandboxtest.Eventually(
		r, "the calls are counted",
		func() bool { return len(must(r.Client.Activity(r.Context(), "slugify")).Hours) > 1 },
	)
	sandboxtest.Eventually(
		r, "words is reviewed",
		func() bool { return len(must(client.Collect(r.Client.Reviews(r.Context(), "words")))) > 0 },
	)
	s.backdateActivity()
	if _, err := s.shop.Rollback(r.Context(), "slugify", "refused", contracts.RollbackRequest{}); err == nil {
		r.Fatal("a key with only invoke rolled back")
	}
	r.leaveUnknown(s.shop, "article-2045", "slugify", `{"text": "Lost"}`)
	return s
}

func (s *seededScope) call(id, tool, input string) {
	must(s.shop.Call(s.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(input)}))
}

// seedSlugify has a failed call, its repair in two attempts, a rejection and a rollback.
func (s *seededScope) seedSlugify() {
	ctx := s.Context()
	qilbeetest.Ship(s, s.agent, "slugify", splitting, helloCase)
	s.call("article-2041", "slugify", `{"text": "Release notes"}`)
	s.call("article-2042", "slugify", `{"text": "???"}`)
	d := must(
		s.agent.Develop(
			ctx, "repair-2042",
			contracts.DevelopmentRequest{Tool: "slugify", From: "article-2042", Expected: []byte(`""`)},
		),
	)
	worker := s.Connect(s, s.key("developer", "default", contracts.CanReport), "")
	claim := must(worker.Claim(ctx, "claim", contracts.ClaimRequest{LeaseMS: 600_000}))
	for i, source := range []string{strings.Replace(splitting, "words[0]", `words[0] if words else "untitled"`, 1), example("slugify/slugify.py")} {
		d = must(worker.Development(ctx, d.ID, 0, 0))
		d = must(worker.ReportWork(ctx, d.ID, client.NewID(), contracts.WorkerReport{
			Kind:      contracts.ReportReserve,
			Fence:     claim.Fence,
			Revision:  d.Revision,
			Model:     "example-model",
			MaxTokens: new(int64(8000)),
		}))
		d = must(worker.ReportWork(ctx, d.ID, client.NewID(), contracts.WorkerReport{
			Kind:     contracts.ReportCandidate,
			Fence:    claim.Fence,
			Revision: d.Revision,
			Source:   source,
			Tokens:   new(int64(1240 + 310*i)),
		}))
		for d.Attempts[i].State == contracts.AttemptTesting || (d.Attempts[i].State == contracts.AttemptPassed && !d.State.Final()) {
			d = must(worker.Development(ctx, d.ID, d.Revision, time.Second))
		}
	}
	repaired := must(s.agent.Evaluate(
		ctx, client.NewID(), contracts.EvaluationRequest{Tool: "slugify", Artifact: string(d.Candidate)},
	))
	must(s.agent.Publish(
		ctx, "slugify", contracts.PublishRequest{Decision: must(s.agent.Decide(ctx, repaired, nil)).ID},
	))
	s.rejected = s.decide(
		s.agent, "slugify", example("slugify/broken.py"),
		example("slugify/accents.jsonl")+`{"input": {"text": ""}, "expected": ""}`,
	).ID
	qilbeetest.Ship(s, s.agent, "slugify", example("slugify/accents.py"), example("slugify/accents.jsonl"))
	must(s.Client.Rollback(ctx, "slugify", "back", contracts.RollbackRequest{}))
}

// seedPlural has two decisions on a holdout, of which one shows a gain.
func (s *seededScope) seedPlural() {
	qilbeetest.Ship(s, s.agent, "plural", fmt.Sprintf(plural, ""), `{"input": {"noun": "tool"}, "expected": "tools"}`)
	var holdout []contracts.Case
	for pair := range strings.FieldsSeq("box/es bus/es fox/es dish/es wish/es tax/es class/es match/es batch/es branch/es patch/es hash/es crash/es lens/es epoch/s key/s case/s call/s scope/s test/s") {
		noun, ending, _ := strings.Cut(pair, "/")
		holdout = append(
			holdout,
			contracts.Case{
				Input:    fmt.Appendf(nil, `{"noun": %q}`, noun),
				Expected: fmt.Appendf(nil, "%q", noun+ending),
			},
		)
	}
	must(s.Client.SetPolicy(s.Context(), "plural", contracts.PolicySpec{
		Rule:      contracts.RulePaired,
		Holdout:   must(s.Client.CreateHoldout(s.Context(), holdout)).Digest,
		MinEffect: 0.05,
	}))
	s.paired = s.decide(s.agent, "plural", fmt.Sprintf(plural, sibilants), "").ID
	s.hopeless = s.decide(
		s.agent, "plural", fmt.Sprintf(plural, strings.Replace(sibilants, `"s", "x", "ch", "sh"`, `"x", "z"`, 1)), "",
	).ID
}

// backdateActivity writes a week of counts straight to the store, since no call can be made in the past.
func (s *seededScope) backdateActivity() {
	const activities storage.Table[contracts.Activity] = "usage_activity"
	in := contracts.Namespace{Tenant: must(s.Client.Me(s.Context())).Tenant, Scope: contracts.DefaultScope}
	must(0, storage.Transact(s.Context(), s.Config.Store, func(tx *storage.Tx) error {
		row, err := activities.Get(s.Context(), s.Config.Store, in, "slugify")
		var past []contracts.ActivityHour
		for ago := 167; ago > 0; ago-- {
			start := tx.Now.Truncate(time.Hour).Add(-time.Duration(ago) * time.Hour)
			calls := int64(40+26*math.Sin(float64(start.UTC().Hour()-8)*math.Pi/12)) + int64(ago*7%11-ago/12)
			hour := contracts.ActivityHour{Start: start, Release: 1, Succeeded: calls}
			if ago > 84 && ago < 120 {
				hour.Failed = calls / 5
			}
			past = append(past, hour)
		}
		row.Value.Hours = append(past, row.Value.Hours...)
		row.Put(tx)
		return err
	}))
}
