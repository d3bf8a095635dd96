// Package modeltest is a scripted model on loopback, for tests that go through
// the real SDKs. It speaks both OpenAI's protocol and Anthropic's.
package modeltest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Turn is the answer to one request.
type Turn struct {
	Text string
	// Tokens is the total reported, and 100 if it is 0.
	Tokens                  int64
	NoUsage, CutOff, Refuse bool
	// Input is the part of Tokens that is the prompt's, and half if it is 0. Cached is the part of that from a cache.
	Input, Cached int64
	// Thinking is how many tokens the model thinks for.
	// A request with no more room than that is cut off before any text.
	Thinking int64
	// Drop closes the connection without an answer.
	Drop bool
	// Status, unless it is 0 or 200, makes the answer an error whose message is Text.
	Status     int
	RetryAfter string
	// Document, if set, is the error's whole body, in a particular server's shape.
	Document string
	// Hold delays the answer until it is closed or the client leaves. The request is already in Requests.
	Hold <-chan struct{}
}

// Server answers each request with the next turn, and with 400 when none is left.
type Server struct {
	// OpenAIURL and AnthropicURL are bases for each generator's Config.URL. They share one script.
	OpenAIURL, AnthropicURL string

	stopping chan struct{}

	mu       sync.Mutex
	script   []Turn
	requests []Request
}

// Start serves until the test ends.
func Start(tb testing.TB, turns ...Turn) *Server {
	s := &Server{script: slices.Clone(turns), stopping: make(chan struct{})}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", s.handler(chatCompletion))
	routes.Handle("POST /v1/messages", s.handler(anthropicMessage))
	listener := httptest.NewServer(routes)
	tb.Cleanup(func() {
		close(s.stopping)
		listener.Close()
	})
	s.OpenAIURL, s.AnthropicURL = listener.URL+"/v1", listener.URL
	return s
}

// Add puts turns at the end of the script.
func (s *Server) Add(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, turns...)
}

// Script replaces the turns that are left.
func (s *Server) Script(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = slices.Clone(turns)
}

// Requests lists all that have arrived, answered or not, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) takeTurn(request Request) Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if len(s.script) == 0 {
		return Turn{Status: http.StatusBadRequest, Text: "the script has no more turns"}
	}
	turn := s.script[0]
	s.script = s.script[1:]
	return turn
}

func (s *Server) handler(render func(Turn) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler) // The client left before it had asked.
		}
		request, err := parseRequest(r.Header, body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		turn := s.takeTurn(request)
		if !s.awaitRelease(r, turn.Hold) || turn.Drop {
			panic(http.ErrAbortHandler)
		}

		w.Header().Set("Content-Type", "application/json")
		if turn.RetryAfter != "" {
			w.Header().Set("Retry-After", turn.RetryAfter)
		}
		if turn.Thinking > 0 && request.MaxTokens <= turn.Thinking {
			turn = Turn{CutOff: true, Input: defaultTokens, Tokens: defaultTokens + request.MaxTokens}
		}
		var answer any = render(turn)
		if turn.Status != 0 && turn.Status != http.StatusOK {
			w.WriteHeader(turn.Status)
			answer = errorBody(turn)
		}
		_ = json.NewEncoder(w).Encode(answer) // The client may have left.
	}
}

// awaitRelease reports whether there is still anyone to answer.
func (s *Server) awaitRelease(r *http.Request, hold <-chan struct{}) bool {
	if hold == nil {
		return true
	}
	select {
	case <-hold:
		return true
	case <-r.Context().Done():
	case <-s.stopping:
	}
	return false
}
