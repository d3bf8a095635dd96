package conformance_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// breakage is a way to make the reference server wrong, from outside it.
type breakage struct {
	// config is applied at each start; life counts them from 0.
	config func(c *refserver.Config, life int)
	// link stands between the server and each executor, and front between callers and the server.
	link  func(executor.Executor) executor.Executor
	front func(http.Handler) http.Handler
}

// TestTheSuiteBites has a server with one deliberate fault for each row of the
// matrix. It must fail that row, and for that fault.
func TestTheSuiteBites(t *testing.T) {
	for _, test := range []struct {
		row, fault string
		breakage   breakage
		because    string
	}{
		{"cross-tenant-denial", "one tenant for all", breakage{config: mergeTenants}, "want 404"},
		{"duplicate-prevention", "dispatches twice", breakage{link: dispatchAgain(func(error) bool { return true })}, "dispatched 2 times"},
		{"changed-input-conflict", "replays whatever the input", breakage{front: replayAnything}, "want 409"},
		{"changed-input-conflict", "reads numbers as doubles", breakage{front: rewriteRequests(`9007199254740993`, `9007199254740992`)}, "want 409"},
		{"wrong-artifact-rejection", "ignores the expectation", breakage{front: rewriteRequests(`,"expected_artifact":"[^"]*"`, ``)}, "want 409"},
		{"wrong-artifact-rejection", "believes any report", credulous(), "want a state among [running pending_or_unknown]"},
		{"wrong-environment-rejection", "believes any report", credulous(), "want a state among [running pending_or_unknown]"},
		{"wrong-environment-rejection", "misses a changed runtime", breakage{link: rememberRuntime()}, "refused with Retry-After"},
		{"contradictions-settle-nothing", "takes any signed result", credulous(tidyResult), "want a state among [running pending_or_unknown]"},
		{"executor-failure", "retries a failed dispatch", breakage{link: dispatchAgain(func(err error) bool { return err != nil })}, "silent was dispatched 2 times"},
		{"executor-failure", "takes silence for a fence", breakage{front: rewriteReplies(`"id":"overdue","state":"pending_or_unknown"`, `"id":"overdue","state":"not_started"`)}, "202 for any other"},
		{"hidden-cases-stay-hidden", "takes everyone for an auditor", breakage{config: allAuditors}, "shows"},
		{"mcp-calls-once", "reads numbers as doubles", breakage{front: rewriteRequests(`9007199254740993`, `9007199254740992`)}, "the output is"},
		{"composite-cancellation", "believes a parent that caught a cancel", breakage{front: rewriteReplies(`"state":"failed"`, `"state":"succeeded"`)}, "want a state among [failed]"},
		{"no-self-promotion", "takes every push for a grant", breakage{front: rewriteRequests(`^\{"source"`, `{"grant":true,"source"`)}, "not_granted"},
		{"development-budgets", "counts missing usage as none", breakage{front: rewriteRequests(`"kind":"candidate"(.*)"\}$`, `"kind":"candidate"$1","tokens":0}`)}, "is not null"},
		{"error-budget", "counts no attempts", breakage{config: forget("error_budget")}, "attempt"},
		{"safety-signal", "takes a repeat for a new signal", breakage{config: forget("signal_request")}, "want release 5"},
		{"refusal-uses-no-id", "refuses as a proxy might", breakage{front: rewriteReplies(`^\{"title"`, `{"type":"about:blank","title"`)}, "a proxy's reply"},
		{"input-fidelity", "answers with another call's ID", breakage{front: rewriteReplies(`^\{"id":"([^"]*)","state"`, `{"id":"other-$1","state"`)}, "another ID"},
		{"authority-before-body", "decodes first", breakage{front: decodeFirst}, "want 403"},
		{"revision-inherits", "ignores no_inherit", breakage{front: rewriteRequests(`,"no_inherit":true`, ``)}, "the secrets [TOKEN]"},
		{"hidden-evaluations-are-capped", "keeps no count", breakage{config: forget("evaluation_place")}, "racing evaluations"},
		{"evaluations-are-marked-graded", "marks every dispatch", breakage{link: gradeEverything}, "ordinary has graded"},
		{"repair-undoes-nothing", "always allows an undo", breakage{front: rewriteRequests(`^\{"decision"(:"[^"]*")\}`, `{"allow_undo":true,"decision"$1}`)}, "release_mismatch"},
		{"a-digest-gives-no-access", "takes everyone for an auditor", breakage{config: allAuditors}, "want 404"},
		{"files-go-with-their-last-holder", "erases no file", breakage{config: forget("file_release")}, "want 404"},
		{"cases-are-played-back", "drops a case's exchanges", breakage{front: rewriteRequests(`"http":\[.*?\}\}\],`, ``)}, "is incomplete"},
		{"secrets-are-bound", "grants secrets raw", breakage{front: rewriteRequests(`^\{"secrets":\["TOKEN"\]\}`, `{"secrets":["TOKEN"],"bindings":{"TOKEN":{"raw":true}}}`)}, "only a bound secret"},
		{"gateway-crash-after-dispatch", "dispatches again after a restart", resendAtStart(), "dispatched 2 times"},
		{"cancellation-races", "takes a request for a fact", breakage{front: claimCancelled}, "want a state among [running pending_or_unknown]"},
		{"unavailable-accounting", "turns null usage into zero", breakage{front: rewriteReplies(`(_ms|_bytes)":null`, `$1":0`)}, "must be null"},
		{"replay-after-restart", "keeps receipts in memory", breakage{config: forgetCalls, link: func(e executor.Executor) executor.Executor { return unwatched{e} }}, "want 409"},
		{"rollback-to-exact-artifact", "goes back one, whatever is asked", breakage{front: rewriteRequests(`\{"to":\d+\}`, `{}`)}, "want release 4, with the artifact"},
	} {
		t.Run(test.row+"/"+test.fault, func(t *testing.T) {
			t.Parallel()
			target := serve(t, test.breakage)
			target.Only, target.Patience = []string{test.row}, 25*time.Second

			report := conformance.Check(t.Context(), target, nil)
			result := report.Results[slices.IndexFunc(report.Results, func(r conformance.Result) bool { return r.Name == test.row })]
			if report.Verdict != conformance.Failed || result.Status != conformance.Failed ||
				!strings.Contains(result.Detail, test.because) {
				t.Errorf("the verdict is %s, and the row: %v", report.Verdict, result)
			}
		})
	}
}

func TestTheSameServerUnbrokenPasses(t *testing.T) {
	t.Parallel()
	conformance.Run(t, serve(t, breakage{}))
}

func serve(t *testing.T, b breakage) conformance.Target {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	secrets, token, lives := secretfile.Dir(t.TempDir()), access.NewToken(), 0
	var current atomic.Pointer[refserver.Platform]
	start := func(ctx context.Context) error {
		config := refserver.Config{Store: store, Secrets: secrets, Log: slog.New(slog.DiscardHandler)}
		connector := remote.NewConnector(nil)
		config.Connect = func(url, credential string) (executor.Executor, error) {
			e, err := connector.Connect(url, credential)
			if b.link != nil {
				e = b.link(e)
			}
			return e, err
		}
		if b.config != nil {
			b.config(&config, lives)
		}
		lives++
		current.Store(must(refserver.New(config)))
		return current.Load().TrustOperatorToken(ctx, token)
	}
	kill := func(ctx context.Context) error {
		expired, cancel := context.WithCancel(ctx)
		cancel()
		current.Swap(nil).Shutdown(expired)
		return nil
	}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		platform := current.Load()
		if platform == nil {
			panic(http.ErrAbortHandler)
		}
		platform.ServeHTTP(w, r)
	})
	if b.front != nil {
		handler = b.front(handler)
	}
	must(0, start(t.Context()))
	server := httptest.NewServer(handler)
	t.Cleanup(func() { kill(t.Context()); server.Close(); store.Close() })
	return conformance.Target{
		URL: server.URL, Token: token, Gateway: conformance.Hooks{Kill: kill, Start: start},
		Levels: []conformance.Level{
			conformance.Core, conformance.Paired, conformance.Composition, conformance.Development,
			conformance.Learning, conformance.MCP, conformance.Files, conformance.Effects, conformance.Traffic,
		},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rewriteRequests(pattern, replacement string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := regexp.MustCompile(pattern).ReplaceAll(must(io.ReadAll(r.Body)), []byte(replacement))
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			next.ServeHTTP(w, r)
		})
	}
}

func amendReplies(next http.Handler, amend func(*http.Request, *httptest.ResponseRecorder)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		amend(r, reply)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		w.Write(reply.Body.Bytes())
	})
}

func replace(reply *httptest.ResponseRecorder, pattern, replacement string) {
	reply.Body = bytes.NewBuffer(regexp.MustCompile(pattern).ReplaceAll(reply.Body.Bytes(), []byte(replacement)))
}

func rewriteReplies(pattern, replacement string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return amendReplies(
			next, func(_ *http.Request, reply *httptest.ResponseRecorder) { replace(reply, pattern, replacement) },
		)
	}
}

func replayAnything(next http.Handler) http.Handler {
	return amendReplies(next, func(r *http.Request, reply *httptest.ResponseRecorder) {
		if strings.Contains(reply.Body.String(), "idempotency_conflict") {
			*reply, r.Method = *httptest.NewRecorder(), http.MethodGet
			next.ServeHTTP(reply, r)
		}
	})
}

func decodeFirst(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if len(body) > 0 && !json.Valid(body) {
			problem.From(contracts.InvalidRequest.Errorf("the body is not JSON")).ServeHTTP(w, r)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func claimCancelled(next http.Handler) http.Handler {
	return amendReplies(next, func(r *http.Request, reply *httptest.ResponseRecorder) {
		if strings.HasSuffix(r.URL.Path, "/cancel") {
			reply.Code = http.StatusOK
			replace(reply, `"state":"(running|pending_or_unknown)"`, `"state":"cancelled"`)
		}
	})
}

type oneTenant struct{ access.Authenticator }

func (a oneTenant) Authenticate(ctx context.Context, token string) (contracts.Principal, error) {
	caller, err := a.Authenticator.Authenticate(ctx, token)
	caller.Tenant = access.OperatorTenant
	return caller, err
}

type auditor struct{ access.Authenticator }

func (a auditor) Authenticate(ctx context.Context, token string) (contracts.Principal, error) {
	caller, err := a.Authenticator.Authenticate(ctx, token)
	caller.Capabilities = append(caller.Capabilities, contracts.CanAudit)
	return caller, err
}

func allAuditors(c *refserver.Config, _ int) {
	c.Authenticator = auditor{access.Directory{Gate: access.NewGate(c.Store, c.Log)}}
}

// leaky drops every write of one kind.
type leaky struct {
	storage.Store
	kind string
}

func (s leaky) Commit(ctx context.Context, change storage.Change) error {
	change.Writes = slices.DeleteFunc(
		slices.Clone(change.Writes), func(r storage.Record) bool { return r.Kind == s.kind },
	)
	return s.Store.Commit(ctx, change)
}

func forget(kind string) func(*refserver.Config, int) {
	return func(c *refserver.Config, _ int) { c.Store = leaky{c.Store, kind} }
}

func mergeTenants(c *refserver.Config, _ int) {
	c.Authenticator = oneTenant{access.Directory{Gate: access.NewGate(c.Store, c.Log)}}
}

// amnesiac files each life's calls under kinds of their own.
type amnesiac struct {
	storage.Store
	life string
}

func (s amnesiac) move(key storage.Key) storage.Key {
	if slices.Contains([]string{"invocation", "input", "result"}, key.Kind) {
		key.Kind += s.life
	}
	return key
}

func (s amnesiac) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	record, err := s.Store.Get(ctx, s.move(key))
	record.Key = key
	return record, err
}

func (s amnesiac) Commit(ctx context.Context, change storage.Change) error {
	change.Writes = slices.Clone(change.Writes)
	for i := range change.Writes {
		change.Writes[i].Key = s.move(change.Writes[i].Key)
	}
	return s.Store.Commit(ctx, change)
}

func forgetCalls(c *refserver.Config, life int) {
	c.Store = amnesiac{c.Store, strings.Repeat("+", life)}
}

// unwatched hides a journal, which would show the server that it has lost calls.
type unwatched struct{ executor.Executor }

func (unwatched) Unacknowledged(context.Context, string) ([]contracts.Ticket, error) { return nil, nil }

func (unwatched) Recall(context.Context, executor.Position) (executor.Recollection, error) {
	return executor.Recollection{}, nil
}

// link is an executor with some of its methods replaced.
type link struct {
	executor.Executor
	info     func(*executor.Info)
	dispatch func(context.Context, executor.Dispatch) (contracts.Report, error)
	report   func(contracts.Ticket, contracts.Report) contracts.Report
}

func (l link) Info(ctx context.Context) (executor.Info, error) {
	info, err := l.Executor.Info(ctx)
	if l.info != nil && err == nil {
		l.info(&info)
	}
	return info, err
}

func (l link) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	if l.dispatch != nil {
		return l.dispatch(ctx, d)
	}
	report, err := l.Executor.Dispatch(ctx, d)
	if l.report != nil && err == nil {
		report = l.report(d.Ticket, report)
	}
	return report, err
}

func dispatchAgain(when func(error) bool) func(executor.Executor) executor.Executor {
	return func(e executor.Executor) executor.Executor {
		return link{Executor: e, dispatch: func(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
			if report, err := e.Dispatch(ctx, d); !when(err) {
				return report, err
			}
			return e.Dispatch(ctx, d)
		}}
	}
}

func gradeEverything(e executor.Executor) executor.Executor {
	return link{Executor: e, dispatch: func(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
		d.Graded = true
		return e.Dispatch(ctx, d)
	}}
}

func rememberRuntime() func(executor.Executor) executor.Executor {
	var first sync.Map
	return func(e executor.Executor) executor.Executor {
		return link{Executor: e, info: func(info *executor.Info) {
			runtime, _ := first.LoadOrStore(info.PublicKey, info.Runtime)
			info.Runtime = runtime.(contracts.Runtime)
		}}
	}
}

// credulous pins a key of its own, and signs whatever a dispatch brings back as if it were about the right ticket.
func credulous(amend ...func(*contracts.Report)) breakage {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	return breakage{
		front: rewriteRequests(`"public_key":"\w+"`, `"public_key":"`+contracts.PublicKey(key)+`"`),
		link: func(e executor.Executor) executor.Executor {
			return link{
				Executor: e,
				info:     func(info *executor.Info) { info.PublicKey = contracts.PublicKey(key) },
				report: func(ticket contracts.Ticket, r contracts.Report) contracts.Report {
					for _, change := range amend {
						change(&r)
					}
					return must(contracts.Attest(key, ticket, r.Evidence.Outcome, r.Evidence.Usage, r.Result))
				},
			}
		},
	}
}

func tidyResult(r *contracts.Report) {
	if r.Evidence.Outcome == contracts.OutcomeFailed {
		r.Result.Error = &contracts.Failure{Code: contracts.FailException}
	}
}

func resendAtStart() breakage {
	var unsettled sync.Map
	return breakage{
		link: func(e executor.Executor) executor.Executor {
			return link{
				Executor: e,
				dispatch: func(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
					report, err := e.Dispatch(ctx, d)
					if report.Evidence.Outcome != contracts.OutcomeSucceeded {
						unsettled.Store(d.Ticket, func() { e.Dispatch(context.Background(), d) })
					}
					return report, err
				},
			}
		},
		config: func(*refserver.Config, int) {
			for _, resend := range unsettled.Range {
				resend.(func())()
			}
		},
	}
}
