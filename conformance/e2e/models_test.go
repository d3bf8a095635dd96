package e2e_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
)

// These errors have the shapes that the real servers give them.
var (
	llamaLoading = modeltest.Turn{
		Status:   503,
		Document: `{"error":{"message":"Loading model","type":"unavailable_error","code":503}}`,
	}
	spendLimit = modeltest.Turn{Status: 429, Document: `{"type":"error","error":{"type":"rate_limit_error",
		"message":"Your contract is used up.","details":{"error_code":"contract_spend_limit_reached"}}}`}
	noMaxTokens = modeltest.Turn{Status: 400, Document: `{"error":{"type":"invalid_request_error","param":"max_tokens",
		"code":"unsupported_parameter",
		"message":"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`}
	vllmContext = modeltest.Turn{Status: 400, Document: `{"object":"error","type":"BadRequestError","code":400,
		"message":"This model's maximum context length is 8192 tokens. However, you requested 32300 tokens."}`}
)

// developWith runs one development of double in a scope of its own, and returns it with the requests that it made.
func developWith(
	t *testing.T, model *modeltest.Server, server *terminal, objective string, turns ...modeltest.Turn,
) (contracts.Development, []modeltest.Request) {
	t.Helper()
	term, before := &terminal{t: t, server: server.server}, len(model.Requests())
	model.Script(turns...)
	cases := writeFile(t, t.TempDir(), "cases.jsonl", `{"input": {"n": 2}, "expected": 4}`)
	scope := strings.ToLower(t.Name()[strings.LastIndex(t.Name(), "/")+1:])
	term.run(0, "develop", "double", objective, "--cases", cases, "--scope", scope, "--id", scope, "--detach")
	c := must(client.New(term.server)).InScope(scope)
	var d contracts.Development
	for !d.State.Final() {
		d = must(c.Development(t.Context(), scope, d.Revision, long))
	}
	return d, model.Requests()[before:]
}

func TestModelsAsTheyAreServed(t *testing.T) {
	model, server, _ := scripted(t)
	const objective = "Double a number"
	longObjective := strings.Repeat("Double n, as in f(x) = 2 * x. ", 250)
	expectOneAttempt := func(t *testing.T, d contracts.Development, state contracts.DevelopmentState, tokens int64) {
		t.Helper()
		if d.State != state || len(d.Attempts) != 1 || d.Usage.Tokens == nil || *d.Usage.Tokens != tokens {
			t.Fatalf("it is %s (%s) after %d attempts, with the usage %+v", d.State, d.Reason, len(d.Attempts), d.Usage)
		}
	}

	t.Run("thinks-at-length", func(t *testing.T) {
		wrong := modeltest.Turn{Text: "No.", Thinking: 25_000, Input: 20_000, Tokens: 50_000}
		last := saying(double)
		last.Thinking = 25_000
		d, _ := developWith(t, model, server, objective, wrong, wrong, wrong, wrong, last)
		if d.State != contracts.DevelopmentSucceeded || d.Budget.TimeMS < time.Hour.Milliseconds() {
			t.Errorf("it is %s (%s), with the budget %+v", d.State, d.Reason, d.Budget)
		}
	})
	t.Run("cut-off", func(t *testing.T) {
		contextFull := modeltest.Turn{CutOff: true, Input: 300, Tokens: 4096}
		d, _ := developWith(t, model, server, objective, modeltest.Turn{Thinking: 1e6}, contextFull, saying(double))
		for i, advice := range []string{"--max-output-tokens", "a longer context"} {
			if failure := d.Attempts[i].Failure; failure.Code != contracts.AttemptCutOff ||
				!strings.Contains(failure.Message, advice) {
				t.Errorf("attempt %d failed with %+v", i+1, failure)
			}
		}
	})
	t.Run("small-context", func(t *testing.T) {
		d, asked := developWith(t, model, server, objective, vllmContext, vllmContext, vllmContext, saying(double))
		expectOneAttempt(t, d, contracts.DevelopmentSucceeded, 100)
		if limit := asked[3].MaxTokens; limit != 4000 {
			t.Errorf("the last limit was %d", limit)
		}
	})
	t.Run("loading", func(t *testing.T) {
		d, _ := developWith(t, model, server, objective, llamaLoading, saying(double))
		expectOneAttempt(t, d, contracts.DevelopmentSucceeded, 100)
	})
	t.Run("spend-limit", func(t *testing.T) {
		d, _ := developWith(t, model, server, objective, spendLimit)
		expectOneAttempt(t, d, contracts.DevelopmentFailed, 0)
		if !strings.Contains(d.Reason, "Your contract is used up.") {
			t.Errorf("the reason is %q", d.Reason)
		}
	})
	t.Run("cut-prompt", func(t *testing.T) {
		cut := saying(double)
		cut.Input, cut.Tokens = 2050, 2100
		d, _ := developWith(t, model, server, longObjective, cut)
		expectOneAttempt(t, d, contracts.DevelopmentFailed, 2100)
		if !strings.Contains(d.Reason, "OLLAMA_CONTEXT_LENGTH") {
			t.Errorf("the reason is %q", d.Reason)
		}
	})
	t.Run("draft", func(t *testing.T) {
		draft := modeltest.Turn{Text: "<think>\n" + saying(double).Text}
		d, _ := developWith(t, model, server, objective, draft, saying(double))
		if failure := d.Attempts[0].Failure; failure == nil || failure.Code != contracts.AttemptNoCode {
			t.Errorf("the first attempt is %+v", d.Attempts[0])
		}
	})
	// This is last, since the worker remembers what the gateway takes.
	t.Run("gateway", func(t *testing.T) {
		d, asked := developWith(
			t, model, server, objective, noMaxTokens, saying("def double(n): return 5"), saying(double),
		)
		if d.State != contracts.DevelopmentSucceeded || len(d.Attempts) != 2 || *d.Usage.Tokens != 200 {
			t.Fatalf("it is %s (%s) after %d attempts", d.State, d.Reason, len(d.Attempts))
		}
		for i, request := range asked {
			if old := bytes.Contains(request.Body, []byte(`"max_tokens"`)); old != (i == 0) || request.MaxTokens == 0 {
				t.Errorf("request %d is %s", i+1, request.Body)
			}
		}
	})
}

func TestAnthropicsWorkspaceAndCache(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t)
	server := devWith(t, []string{
		"ANTHROPIC_API_KEY=the-key",
		"ANTHROPIC_BASE_URL=" + model.AnthropicURL,
		"ANTHROPIC_WORKSPACE_ID=wrkspc_01",
	})
	cached := saying(double)
	cached.Input, cached.Cached, cached.Tokens = 4200, 2150, 4300
	d, asked := developWith(t, model, server, strings.Repeat("Double n, as in f(x) = 2 * x. ", 250), cached)
	if d.State != contracts.DevelopmentSucceeded || asked[0].Workspace != "wrkspc_01" {
		t.Errorf("it is %s (%s), and the workspace was %q", d.State, d.Reason, asked[0].Workspace)
	}
}
