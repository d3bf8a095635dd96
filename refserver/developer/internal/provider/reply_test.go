package provider_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
)

// With their braces closed, these are replies that both SDKs can read.
const (
	bothReplies = `{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"o"},{"type":"text","text":"k"}],
		"stop_reason":"end_turn","choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]`
	bothRepliesWithUsage = bothReplies + `,"usage":{`
)

func TestEachScriptedTurnTakesOneRequest(t *testing.T) {
	cases := []struct {
		turn modeltest.Turn
		want string
	}{
		{modeltest.Turn{Text: "ok"}, "complete: ok, 100 tokens"},
		{modeltest.Turn{Text: "ok", Tokens: 7}, "complete: ok, 7 tokens"},
		{modeltest.Turn{Text: "ok", NoUsage: true}, "complete: ok, unknown tokens"},
		{modeltest.Turn{}, "complete: , 100 tokens"},
		{modeltest.Turn{Text: "def", CutOff: true}, "cut off: def, 100 tokens"},
		{modeltest.Turn{Text: "no", Refuse: true}, "refused: no, 100 tokens"},
		{modeltest.Turn{Drop: true}, "lost"},
		{modeltest.Turn{Status: 429}, "throttled for 0s"},
		{modeltest.Turn{Status: 429, RetryAfter: "3"}, "throttled for 3s"},
		{modeltest.Turn{Status: 429, RetryAfter: "-3"}, "throttled for 0s"},
		{modeltest.Turn{Status: 429, RetryAfter: "NaN"}, "throttled for 0s"},
		{modeltest.Turn{Status: 429, RetryAfter: "1e30"}, "throttled for 8760h0m0s"},
		{modeltest.Turn{Status: 429, RetryAfter: "Mon, 01 Jan 2001 00:00:00 GMT"}, "throttled for 0s"},
		{modeltest.Turn{Status: 529, RetryAfter: "0.5"}, "throttled for 500ms"},
		{modeltest.Turn{Status: 401}, "rejected"},
		{modeltest.Turn{Status: 409}, "rejected"},
		{modeltest.Turn{Status: 408}, "lost"},
		{modeltest.Turn{Status: 500}, "lost"},
		{modeltest.Turn{Status: 503, RetryAfter: "1"}, "lost"},
	}
	eachMaker(t, func(t *testing.T, m maker) {
		server := modeltest.Start(t)
		generator := m.generator(t, m.url(server), fixedKey)
		for i, c := range cases {
			server.Add(c.turn)
			reply, err := generator.Generate(t.Context(), prompt)
			if got, sent := outcome(reply, err), len(server.Requests())-i; got != c.want || sent != 1 {
				t.Fatalf("%+v: got %q (error: %v) in %d requests, want %q in 1", c.turn, got, err, sent, c.want)
			}
		}
		reply, err := generator.Generate(t.Context(), prompt)
		expect(t, "rejected", reply, err)
	})
}

func TestUnusualAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   string
	}{
		"cached input": {respond(200, bothRepliesWithUsage+`"input_tokens":1,"cache_creation_input_tokens":2,"cache_read_input_tokens":4,
			"output_tokens":8,"prompt_tokens":7,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens":8}}`), "complete: ok, 15 tokens"},
		"reasoning only in the total": {respond(200, bothRepliesWithUsage+`"input_tokens":1,"output_tokens":8,
			"prompt_tokens":1,"completion_tokens":2,"total_tokens":9}}`), "complete: ok, 9 tokens"},
		"partial usage":  {respond(200, bothRepliesWithUsage+`"input_tokens":5,"prompt_tokens":5,"completion_tokens":null}}`), "complete: ok, unknown tokens"},
		"zero usage":     {respond(200, bothRepliesWithUsage+`"input_tokens":0,"output_tokens":0,"prompt_tokens":0,"completion_tokens":0}}`), "complete: ok, unknown tokens"},
		"negative usage": {respond(200, bothRepliesWithUsage+`"input_tokens":5,"output_tokens":-1,"prompt_tokens":5,"completion_tokens":-1}}`), "complete: ok, unknown tokens"},
		"filtered":       {respond(200, `{"content":[],"stop_reason":"refusal","choices":[{"finish_reason":"content_filter"}]}`), "refused: , unknown tokens"},
		"context full":   {respond(200, `{"content":[],"stop_reason":"model_context_window_exceeded","choices":[{"message":{},"finish_reason":"length"}]}`), "cut off: , unknown tokens"},

		"null":        {respond(200, `null`), "lost"},
		"no choice":   {respond(200, `{"choices":[]}`), "lost"},
		"no message":  {respond(200, `{"stop_reason":"end_turn","choices":[{}]}`), "lost"},
		"aborted":     {respond(200, `{"content":[],"choices":[{"message":{},"finish_reason":"abort"}]}`), "lost"},
		"broken JSON": {respond(200, bothReplies), "lost"},
		"broken body": {respond(200, bothReplies+`}`, "Content-Length", "9999"), "lost"},
		"too large":   {respond(200, bothReplies+`}`+strings.Repeat(" ", 8<<20)), "lost"},

		"redirect":  {respond(307, ``, "Location", "/elsewhere"), "rejected, perhaps billed"},
		"see other": {respond(303, ``, "Location", "/elsewhere"), "lost"},

		"a proxy's 429": {respond(429, `<html>`), "lost"},
		"a proxy's 404": {respond(404, `<html>`), "rejected, perhaps billed"},

		"wait in milliseconds": {respond(429, `{"error":"wait"}`, "Retry-After-Ms", "250", "Retry-After", "1"), "throttled for 250ms"},
		"OpenAI's quota":       {respond(429, `{"error":{"type":"insufficient_quota","code":null}}`), "rejected"},
		"Anthropic's quota":    {respond(429, `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`), "rejected"},
		"a linked quota":       {respond(429, `{"error":{"details":{"error_code":"linked_organization_spend_limit_reached"}}}`), "rejected"},

		"Ollama is full":  {respond(503, `{"error":{"message":"server busy, please try again."}}`), "throttled for 0s"},
		"a gateway's 503": {respond(503, `{"message":"Service Unavailable"}`), "lost"},
		"a proxy's 503":   {respond(503, `upstream overloaded`), "lost"},

		"over the model's limit": {respond(400, `{"error":{"message":"max_tokens is too large: 50000."}}`), "too many tokens"},
		"over a minute's tokens": {respond(429, `{"error":{"message":"Request too large for m on tokens per min (TPM)"}}`), "too many tokens"},
	} {
		t.Run(name, func(t *testing.T) {
			eachMaker(t, func(t *testing.T, m maker) {
				reply, err := m.askHandler(t, fixedKey, c.answer)
				expect(t, c.want, reply, err)
			})
		})
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker) {
		date := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
		_, err := m.askHandler(t, fixedKey, respond(429, `{"error":"wait"}`, "Retry-After", date))
		if throttled, ok := errors.AsType[*developer.ThrottledError](err); !ok ||
			throttled.After.Round(10*time.Minute) != time.Hour {
			t.Errorf("got %#v, want a wait of an hour", err)
		}
	})
}

func TestErrorsQuoteTheProviderBrieflyAndWithoutTheKey(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker) {
		for body, want := range map[string]string{
			`{"error":{"code":400,"message":"too\nlong\u001b"}}`: "too long",
			`{"error":"no such model"}`:                          "no such model",
			`{"message":"no such model"}`:                        "no such model",
			`{"error":{"message":"wrong key: '` + key + `'"}}`:   "wrong key: '[key]'",
			`{"error":{"message":"wrong key: sk-te****6789"}}`:   "wrong key: [key]",
			`{"message":"` + strings.Repeat("x", 9999) + `"}`:    "xxx",
			`<html>` + key: "Bad Request",
		} {
			_, err := m.askHandler(t, fixedKey, respond(400, body))
			if err == nil || !strings.HasSuffix(err.Error(), want) || len(err.Error()) > 400 {
				t.Errorf("got %v, want a short error that ends in %q", err, want)
			}
		}
	})
}
