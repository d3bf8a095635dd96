package provider_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/anthropic"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/developer/openai"
)

const key = "sk-test-0123456789"

// Its limit is above what Anthropic's SDK allows by default without streaming.
var prompt = developer.Prompt{System: "Be brief.", User: "Add two numbers.", MaxOutputTokens: 50_000}

type keyFunc = func(context.Context) (string, error)

func fixedKey(context.Context) (string, error) { return key, nil }

type maker struct {
	new func(url string, key keyFunc) (developer.Generator, error)
	url func(*modeltest.Server) string
}

var makers = map[string]maker{
	"anthropic": {
		new: func(url string, key keyFunc) (developer.Generator, error) {
			return anthropic.New(anthropic.Config{URL: url, Model: "chosen", Key: key})
		},
		url: func(s *modeltest.Server) string { return s.AnthropicURL },
	},
	"openai": {
		new: func(url string, key keyFunc) (developer.Generator, error) {
			return openai.New(openai.Config{URL: url, Model: "chosen", Key: key})
		},
		url: func(s *modeltest.Server) string { return s.OpenAIURL },
	},
}

func eachMaker(t *testing.T, test func(*testing.T, maker)) {
	for name, m := range makers {
		t.Run(name, func(t *testing.T) { test(t, m) })
	}
}

func (m maker) generator(t *testing.T, url string, key keyFunc) developer.Generator {
	t.Helper()
	generator, err := m.new(url, key)
	if err != nil {
		t.Fatal(err)
	}
	return generator
}

// askHandler is for answers that a script cannot give. It requires that exactly one request arrives.
func (m maker) askHandler(t *testing.T, key keyFunc, handler http.HandlerFunc) (developer.Reply, error) {
	t.Helper()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	defer server.Close()
	reply, err := m.generator(t, server.URL, key).Generate(t.Context(), prompt)
	if requests.Load() != 1 {
		t.Errorf("%d requests arrived, want 1", requests.Load())
	}
	return reply, err
}

func respond(status int, body string, headerPairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headerPairs); i += 2 {
			w.Header().Set(headerPairs[i], headerPairs[i+1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

// outcome is what a caller of Generate can tell, in words.
func outcome(reply developer.Reply, err error) string {
	if throttled, ok := errors.AsType[*developer.ThrottledError](err); ok {
		return fmt.Sprint("throttled for ", throttled.After)
	}
	if errors.Is(err, developer.ErrTooManyTokens) {
		return "too many tokens"
	}
	if errors.Is(err, developer.ErrRejected) {
		if _, lost := errors.AsType[*developer.LostError](err); lost {
			return "rejected, perhaps billed"
		}
		return "rejected"
	}
	if err != nil {
		return "lost"
	}
	tokens := "unknown"
	if reply.Tokens != nil {
		tokens = fmt.Sprint(*reply.Tokens)
	}
	endings := map[developer.Ending]string{
		developer.Complete: "complete",
		developer.CutOff:   "cut off",
		developer.Refused:  "refused",
	}
	return fmt.Sprintf("%s: %s, %s tokens", endings[reply.Ending], reply.Text, tokens)
}

func expect(t *testing.T, want string, reply developer.Reply, err error) {
	t.Helper()
	if got := outcome(reply, err); got != want {
		t.Errorf("got %q (error: %v), want %q", got, err, want)
	}
}
