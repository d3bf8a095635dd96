// Package rig is what the services' tests share: a whole server, and the usual steps on it.
// It is under testdata because it imports refserver, as only tests may here.
package rig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// Sources, and cases. Both sources pass Two; only Double passes Three, and only Square passes Squared.
const (
	Double  = "def run(n: int): return 2 * n\n"
	Square  = "def run(n: int): return n * n\n"
	Two     = `{"input": {"n": 2}, "expected": 4}` + "\n"
	Three   = `{"input": {"n": 3}, "expected": 6}` + "\n"
	Squared = `{"input": {"n": 3}, "expected": 9}` + "\n"
)

// Rig is a server under test, with a count of the calls that it has dispatched.
type Rig struct {
	*testing.T
	*qilbeetest.Server
	Dispatches atomic.Int64
}

// New starts a server whose default profile, "patient", lets a call wait for an hour.
func New(t *testing.T, config refserver.Config) *Rig {
	r := &Rig{T: t}
	r.Server = qilbeetest.Start(t, qilbeetest.Options{Config: config, Between: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/dispatch") {
				r.Dispatches.Add(1)
			}
			next.ServeHTTP(w, request)
		})
	}})
	runtime := Must(client.Collect(r.Client.Executors(t.Context())))[0].Runtime
	spec := contracts.ProfileSpec{Runtime: runtime, Limits: contracts.Limits{WallMS: 3_600_000}}
	Must(r.Client.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: spec, Default: true}))
	return r
}

// Start is New for a parallel test with the default configuration.
func Start(t *testing.T) *Rig {
	t.Parallel()
	return New(t, refserver.Config{})
}

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Proposal asks to push a source as the tool f, and to evaluate it on cases.
func Proposal(source, cases string) contracts.EvaluationRequest {
	request := contracts.EvaluationRequest{Tool: "f", Push: &contracts.PushRequest{Source: source}}
	if cases != "" {
		request.Cases = Must(casefile.Parse([]byte(cases)))
	}
	return request
}

// Begin starts an evaluation.
func (r *Rig) Begin(request contracts.EvaluationRequest) (contracts.Evaluation, error) {
	return r.Client.Evaluate(r.Context(), client.NewID(), request)
}

// Decide runs an evaluation, and wants a verdict.
func (r *Rig) Decide(request contracts.EvaluationRequest, want contracts.Verdict) contracts.Evaluation {
	r.Helper()
	e := Must(r.Client.Decide(r.Context(), Must(r.Begin(request)), nil))
	if e.Decision.Verdict != want {
		r.Fatalf("the decision is %+v, want %s", e.Decision, want)
	}
	return e
}

// ExpectRefusal returns a check that a request was refused with a code.
func (r *Rig) ExpectRefusal(code contracts.Code) func(any, error) {
	return func(_ any, err error) {
		r.Helper()
		if !errors.Is(err, code) {
			r.Errorf("got %v, want %s", err, code)
		}
	}
}

// KeyWith connects as the subject "agent", with some capabilities.
func (r *Rig) KeyWith(can ...contracts.Capability) *client.Client {
	issued := Must(r.Client.CreateKey(
		r.Context(), client.NewID(), contracts.Grant{Subject: "agent", Scopes: []string{"default"}, Capabilities: can},
	))
	return r.Connect(r, issued.Token, "")
}

// Waiting is a candidate whose one case waits until its marker is lowered.
func Waiting(marker sandboxtest.Marker) contracts.EvaluationRequest {
	return Proposal("def run(n):\n    if n == 3: "+marker.Raise()+".wait()\n    return 2 * n", Two+Three)
}

// Interposed runs a step, once, between the planning of a change that writes a kind and its commit.
type Interposed struct {
	storage.Store
	kind string
	Step atomic.Pointer[func()]
}

// Commit runs the step first, if the change writes the kind.
func (s *Interposed) Commit(ctx context.Context, change storage.Change) error {
	if slices.ContainsFunc(change.Writes, func(r storage.Record) bool { return r.Kind == s.kind }) {
		if step := s.Step.Swap(nil); step != nil {
			(*step)()
		}
	}
	return s.Store.Commit(ctx, change)
}

// StartInterposed has a tool with two releases, the second of which is wrong about three.
func StartInterposed(t *testing.T, kind string) (*Rig, *Interposed) {
	t.Parallel()
	db := Must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	store := &Interposed{Store: db, kind: kind}
	r := New(t, refserver.Config{Store: store})
	qilbeetest.Ship(t, r.Client, "f", Double, Two)
	qilbeetest.Ship(t, r.Client, "f", Square, Two)
	return r, store
}

// HiddenThree is Three as a hidden case.
const HiddenThree = `{"input": {"n": 3}, "expected": 6, "hidden": true}` + "\n"

// Damage overwrites a record behind the platform's back.
func (r *Rig) Damage(kind, id, value string) {
	store := r.Config.Store
	record := Must(store.Get(r.Context(), storage.Key{Kind: kind, Tenant: "operator", Scope: "default", ID: id}))
	record.Value = []byte(value)
	Must(0, store.Commit(r.Context(), storage.Change{Writes: []storage.Record{record}}))
}

// Calling is a source that pins a child, and passes the case two.
func Calling(child string) string {
	return fmt.Sprintf(
		"# /// script\n# [tool.qilbee]\n# calls = [%q]\n# ///\nfrom qilbee import call\ndef run(n: int): return call(%[1]q, {'n': n})\n",
		child,
	)
}
