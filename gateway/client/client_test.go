package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
)

func TestWhatACallerIsToldAfterTrouble(t *testing.T) {
	answer := func(status int, body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			io.WriteString(w, body)
		})
	}
	var (
		hangUp    = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		succeeded = answer(200, `{"state": "succeeded"}`)
		full      = problem.From(contracts.Overloaded.Retryf("full"))
	)
	for name, test := range map[string]struct {
		// The last reply is repeated.
		replies []http.Handler
		want    error
	}{
		"a lost reply, then the receipt":   {[]http.Handler{hangUp, answer(200, `{"sta`), answer(502, "bad gateway"), succeeded}, nil},
		"full, then the receipt":           {[]http.Handler{full, succeeded}, nil},
		"always full":                      {[]http.Handler{full}, contracts.Overloaded},
		"never an answer":                  {[]http.Handler{hangUp}, contracts.OutcomeUnknown},
		"a lost reply, then full":          {[]http.Handler{hangUp, full}, contracts.OutcomeUnknown},
		"a lost reply, then a revoked key": {[]http.Handler{hangUp, problem.From(contracts.Unauthenticated.Errorf("revoked"))}, contracts.OutcomeUnknown},
		"a lost reply, then a conflict":    {[]http.Handler{hangUp, problem.From(contracts.IdempotencyConflict.Errorf("used"))}, contracts.IdempotencyConflict},
		"a redirect":                       {[]http.Handler{answer(307, ""), succeeded}, contracts.InvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var mu sync.Mutex
			var paths []string
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				paths = append(paths, r.URL.Path)
				test.replies[min(len(paths), len(test.replies))-1].ServeHTTP(w, r)
			}))
			defer server.Close()
			config := client.Config{URL: server.URL, Patience: time.Minute}
			if test.want != nil {
				config.Patience = time.Second
			}
			c, _ := client.New(config)
			_, err := c.Call(t.Context(), "a:1", contracts.CallRequest{Input: []byte(`{}`)})
			mu.Lock()
			defer mu.Unlock()
			if !errors.Is(err, test.want) || !slices.Equal(slices.Compact(paths), []string{"/v1/scopes/default/invocations/a:1"}) {
				t.Errorf("got %v after %v, want %v under one ID", err, paths, test.want)
			}
		})
	}
}

func TestAServerThatWasNeverReachedRanNothing(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	c, _ := client.New(client.Config{URL: server.URL})
	if _, err := c.Call(t.Context(), "a", contracts.CallRequest{Input: []byte(`{}`)}); !errors.Is(err, contracts.Unavailable) {
		t.Errorf("got %v", err)
	}
}
