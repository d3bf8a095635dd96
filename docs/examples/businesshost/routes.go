package main

import (
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// host serves one scope. In a real one, the observer is another service, under other control.
type host struct {
	disk
	calibration digest.Digest
	now         func() time.Time
	// mu makes requests run one at a time. With a slow model, lock each attempt
	// instead, and not while the model thinks, so that a cancel can get in.
	mu sync.Mutex
}

type tokens struct{ executor, observer, source string }

func (t tokens) check() error {
	if t.executor == "" || t.observer == "" || t.source == "" || t.executor == t.observer || t.executor == t.source ||
		t.observer == t.source {
		return errors.New(
			"set WORKFLOW_EXECUTOR_TOKEN, WORKFLOW_OBSERVER_TOKEN and WORKFLOW_SOURCE_TOKEN to three different tokens",
		)
	}
	return nil
}

func routes(h *host, keys tokens) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /executor/capabilities", route(h, keys.executor, h.capabilities))
	mux.Handle("POST /executor/reset", route(h, keys.executor, h.reset))
	mux.Handle("POST /executor/decide", route(h, keys.executor, h.decide))
	for _, action := range []learning.Action{learning.Inspect, learning.Prepare, learning.Commit} {
		act := func(call learning.ToolCall) (learning.ToolReply, error) { return h.act(action, call) }
		mux.Handle("POST /executor/"+string(action), route(h, keys.executor, act))
	}
	mux.Handle("POST /executor/finish", route(h, keys.executor, h.finish))
	mux.Handle("POST /executor/cancel", route(h, keys.executor, h.cancel))
	mux.Handle("POST /executor/status", route(h, keys.executor, h.status))
	mux.Handle("GET /observer/identity", route(h, keys.observer, h.identity))
	mux.Handle("POST /observer/journal", route(h, keys.observer, h.journal))
	mux.Handle("POST /source/enrollment", route(h, keys.source, h.enrollment))
	return mux
}

func route[Request, Reply any](h *host, token string, answer func(Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "that is not this role's token", http.StatusUnauthorized)
			return
		}
		var request Request
		var reply Reply
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, learning.MaxMessageBytes))
		if err == nil && r.Method == http.MethodPost {
			err = learning.Decode(body, &request)
		}
		if err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			reply, err = answer(request)
		}
		if err == nil {
			body, err = strictjson.Marshal(reply)
		}
		if err != nil {
			// The runtime ignores the body of a refusal, so this log is where to find its cause.
			log.Printf("%s: %v", r.Pattern, err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}
}
