package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
)

const id = "order:1"

var (
	hangUp    = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	running   = answer(202, `{"id": "order:1", "state": "running"}`)
	succeeded = answer(200, `{"id": "order:1", "state": "succeeded"}`)
	full      = problem.From(contracts.Overloaded.Retryf("full"))
	empty     = contracts.CallRequest{Input: []byte(`{}`)}
)

// answer takes headers as names and values in turn.
func answer(status int, body string, headers ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	})
}

func refuse(code contracts.Code) http.Handler { return problem.From(code.Errorf("refused")) }

func foreignProblem(status int, body string) http.Handler {
	return answer(status, body, "Content-Type", problem.ContentType)
}

var foreignReplies = map[string]http.Handler{
	"429":             answer(429, "slow down"),
	"404":             http.NotFoundHandler(),
	"401":             answer(401, `{"message": "sign in"}`),
	"413":             answer(413, "<html>too large</html>"),
	"redirect":        answer(307, "", "Location", "/elsewhere"),
	"502":             answer(502, "bad gateway"),
	"204":             answer(204, ""),
	"HTML":            answer(200, "<html>welcome</html>"),
	"empty":           answer(200, ""),
	"{}":              answer(200, "{}"),
	"null":            answer(200, "null"),
	"other JSON":      answer(202, `{"id": "order:1", "state": "queued", "name": "job"}`),
	"another receipt": answer(200, `{"id": "order:2", "state": "not_started"}`),
	"cut body":        answer(200, `{"id": "order:1", "state": "not_started"}`, "Content-Length", "999"),
	"JSON with code":  answer(404, `{"title": "Not Found", "status": 404, "code": "not_found", "detail": "x"}`),
	"unknown code":    foreignProblem(409, `{"title": "Conflict", "status": 409, "code": "duplicate", "detail": "x"}`),
	"only a code":     foreignProblem(404, `{"code": "not_found"}`),
	"another status":  foreignProblem(502, `{"title": "Not Found", "status": 404, "code": "not_found", "detail": "x"}`),
	"typed problem": foreignProblem(404,
		`{"type": "https://example.com/x", "title": "Not Found", "status": 404, "code": "not_found", "detail": "x"}`),
}

// writes are requests that change something, and whether each is named by id.
var writes = map[string]struct {
	named bool
	send  func(context.Context, *client.Client) error
}{
	"call": {true, func(ctx context.Context, c *client.Client) error { return errOf(c.Call(ctx, id, empty)) }},
	"trial": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.CallOutside(ctx, "e", id, contracts.OutsideCallRequest{Input: empty.Input}))
	}},
	"cancel":  {true, func(ctx context.Context, c *client.Client) error { return errOf(c.Cancel(ctx, id)) }},
	"resolve": {true, func(ctx context.Context, c *client.Client) error { return errOf(c.Resolve(ctx, id, "why")) }},
	"evaluate": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Evaluate(ctx, id, contracts.EvaluationRequest{}))
	}},
	"publish": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Publish(ctx, "t", contracts.PublishRequest{Decision: id}))
	}},
	"rollback": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Rollback(ctx, "t", id, contracts.RollbackRequest{}))
	}},
	"signal": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Signal(ctx, "t", id, contracts.SignalRequest{}))
	}},
	"develop": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Develop(ctx, id, contracts.DevelopmentRequest{}))
	}},
	"claim": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Claim(ctx, id, contracts.ClaimRequest{}))
	}},
	"erase": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Erase(ctx, "t", id, contracts.ErasureRequest{}))
	}},
	"move": {true, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Move(ctx, id, contracts.MoveRequest{}))
	}},
	"renew":      {true, func(ctx context.Context, c *client.Client) error { return errOf(c.Renew(ctx, "t", id)) }},
	"revoke key": {true, func(ctx context.Context, c *client.Client) error { return errOf(c.RevokeKey(ctx, id)) }},
	"push": {false, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Push(ctx, "t", contracts.PushRequest{}))
	}},
	"revoke": {false, func(ctx context.Context, c *client.Client) error {
		return errOf(c.Revoke(ctx, "t", contracts.RevokeRequest{}))
	}},
	"secret": {false, func(ctx context.Context, c *client.Client) error { return errOf(c.RemoveSecret(ctx, "S")) }},
	"retention": {false, func(ctx context.Context, c *client.Client) error {
		return errOf(c.SetRetention(ctx, "t", contracts.Retention{}))
	}},
}

func errOf[T any](_ T, err error) error { return err }

// scripted returns a client of a server that gives the replies in turn, and repeats the last.
func scripted(t *testing.T, patience time.Duration, replies ...http.Handler) *client.Client {
	var mu sync.Mutex
	var paths []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if paths = append(paths, r.URL.Path); r.URL.Path != paths[0] {
			t.Errorf("one request went to %v", paths)
		}
		replies[min(len(paths), len(replies))-1].ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	c, _ := client.New(client.Config{URL: server.URL, Patience: patience})
	return c
}

func expectUnknown(t *testing.T, what string, err error, named bool) {
	t.Helper()
	if !errors.Is(err, contracts.OutcomeUnknown) || (named && !strings.Contains(err.Error(), id)) {
		t.Errorf("%s gave %#v, want an unknown outcome with its ID", what, err)
	}
}

func TestAForeignReplyLeavesAWriteUnknown(t *testing.T) {
	for kind, reply := range foreignReplies {
		for name, write := range writes {
			expectUnknown(t, name+" answered with "+kind, write.send(t.Context(), scripted(t, 1, reply)), write.named)
		}
	}
}

func TestAForeignReplyIsNoAnswerToARead(t *testing.T) {
	for kind, reply := range foreignReplies {
		_, errStatus := scripted(t, 1, reply).Status(t.Context(), id, 0)
		_, errList := client.Collect(scripted(t, 1, reply).OpenCalls(t.Context()))
		if !errors.Is(errStatus, contracts.Unavailable) || !errors.Is(errList, contracts.Unavailable) {
			t.Errorf("%s gave %#v and %#v", kind, errStatus, errList)
		}
	}
}

func TestTroubleIsRetriedUntilTheReceipt(t *testing.T) {
	troubles := map[string]http.Handler{
		"lost": hangUp,
		"full": full,
		"429":  foreignReplies["429"],
		"{}":   foreignReplies["{}"],
	}
	for kind, reply := range troubles {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			receipt, err := scripted(
				t,
				time.Minute,
				hangUp,
				reply,
				running,
				reply,
				succeeded,
			).Call(
				t.Context(),
				id,
				empty,
			)
			if err != nil || receipt.State != contracts.StateSucceeded {
				t.Errorf("got %+v, %v", receipt, err)
			}
		})
	}
}

func TestARefusalSpeaksOnlyForItsOwnRequest(t *testing.T) {
	for _, code := range []contracts.Code{
		contracts.Unauthenticated, contracts.NotFound, contracts.InvalidInput, contracts.LimitExceeded, contracts.Misdirected,
		contracts.IdempotencyConflict, contracts.NotReleased, contracts.Overloaded, contracts.RestorePending,
	} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			if _, err := scripted(t, time.Minute, refuse(code)).Call(t.Context(), id, empty); !errors.Is(err, code) {
				t.Errorf("the only attempt gave %#v", err)
			}
			_, err := scripted(t, time.Minute, hangUp, refuse(code)).Call(t.Context(), id, empty)
			expectUnknown(t, "the attempt after a lost reply", err, true)
			_, err = scripted(t, time.Minute, running, refuse(code)).Call(t.Context(), id, empty)
			expectUnknown(t, "a call's poll", err, true)
			_, err = scripted(t, time.Minute, running, refuse(code)).Status(t.Context(), id, time.Minute)
			expectUnknown(t, "a status's second poll", err, true)
		})
	}
}

func TestAWaitLongerThanThePatienceIsPassedOn(t *testing.T) {
	for _, wait := range []string{"3600", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		_, err := scripted(t, time.Minute, answer(429, "", "Retry-After", wait), succeeded).Call(t.Context(), id, empty)
		expectUnknown(t, "Retry-After: "+wait, err, true)
		if refusal, ok := errors.AsType[*contracts.Error](err); ok &&
			refusal.RetryAfter.Round(10*time.Minute) != time.Hour {
			t.Errorf("Retry-After: %s was read as %v", wait, refusal.RetryAfter)
		}
	}
}

func TestWithNoServerOnlyANewIDIsKnownToBeUnused(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	c, _ := client.New(client.Config{URL: server.URL})
	for name, write := range writes {
		if err := write.send(t.Context(), c); write.named {
			expectUnknown(t, name, err, true)
		} else if !errors.Is(err, contracts.Unavailable) {
			t.Errorf("%s gave %#v", name, err)
		}
	}
	generated := contracts.CallRequest{Input: empty.Input, GeneratedID: true}
	if _, err := c.Call(t.Context(), id, generated); !errors.Is(err, contracts.Unavailable) {
		t.Errorf("a generated ID gave %#v", err)
	}
}

func TestARefusalThatComesBeforeALargeBodyIsRead(t *testing.T) {
	large := contracts.CallRequest{Input: []byte(`{"text": "` + strings.Repeat("x", 15<<20) + `"}`)}
	_, err := scripted(t, 1, full).Call(t.Context(), id, large)
	if refusal, ok := errors.AsType[*contracts.Error](err); !ok || refusal.Code != contracts.Overloaded ||
		!refusal.Inconclusive {
		t.Errorf("got %#v", err)
	}
}

func TestARefusedPollLeavesAnEvaluationUnknown(t *testing.T) {
	_, err := scripted(t, 1, refuse(contracts.NotFound)).Decide(t.Context(), contracts.Evaluation{ID: id}, nil)
	expectUnknown(t, "the poll", err, true)
}
