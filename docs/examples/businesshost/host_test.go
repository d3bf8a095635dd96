package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/trials/workflowhttp"
)

// rig reaches the host as the runtime does. Every request meets a new host on
// the same folder, so each test is also one of restarts.
type rig struct {
	*workflowhttp.Host
	t     *testing.T
	files disk
	url   string
	now   time.Time
	plan  learning.Plan
}

var newWork = learning.EnrollmentRequest{Format: learning.Format, SourceID: sourceID, SourceDigest: sourceDigest}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func newRig(t *testing.T) *rig {
	r := &rig{t: t, files: disk(t.TempDir()), now: time.Now()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		routes(
			&host{disk: r.files, now: func() time.Time { return r.now }}, tokens{"key-e", "key-o", "key-s"},
		).ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	r.Host = r.connect("key-e", "key-o", "key-s")
	sure(0, addOffer(r.files, offer{Candidate: pin("candidate"), WindowMS: 60_000, ValidityMS: 1}))
	r.plan = sure(r.Enrollment(t.Context(), newWork)).Plan
	return r
}

func (r *rig) connect(executor, observer, source string) *workflowhttp.Host {
	at := func(path, token string) workflowhttp.Endpoint {
		return workflowhttp.Endpoint{
			URL:   r.url + path,
			Token: func(context.Context) (string, error) { return token, nil },
		}
	}
	return sure(workflowhttp.New(workflowhttp.Config{
		Executor: at("/executor/", executor),
		Observer: at("/observer/", observer),
		Source:   at("/source/", source),
	}))
}

func (r *rig) attempt(fence uint64) contracts.LearningAttempt {
	return contracts.LearningAttempt{
		DispatchID: fmt.Sprint("attempt-", fence),
		Pair:       "pair-001",
		Fence:      fence,
		DeadlineMS: learning.Milliseconds(r.now) + budget.ElapsedMS,
	}
}

func (r *rig) begin(fence uint64) learning.Header {
	header := r.plan.Header(r.attempt(fence))
	sure(0, sure(r.Reset(r.t.Context(), header)).Check(header, executorIdentity))
	return header
}

func (r *rig) do(header learning.Header, sequence uint64, action learning.Action) error {
	return failure(r.Act(r.t.Context(), action, learning.ToolCall{
		Request:        header,
		RequestDigest:  must(learning.Digest(header)),
		Sequence:       sequence,
		IdempotencyKey: fmt.Sprintf("%s:%d", header.DispatchID, sequence),
	}))
}

func (r *rig) refuses(what string, err error) {
	r.t.Helper()
	if !strings.Contains(fmt.Sprint(err), "answered 40") {
		r.t.Errorf("%s: got %v", what, err)
	}
}

func TestARepeatAddsNoEventAndTheJournalVerifies(t *testing.T) {
	r := newRig(t)
	header := r.begin(1)
	sure(0, r.do(header, 0, learning.Prepare))
	sure(0, r.do(header, 0, learning.Prepare))
	r.refuses("another action under a used sequence", r.do(header, 0, learning.Commit))
	r.refuses("a skipped sequence", r.do(header, 2, learning.Commit))
	r.refuses("a second reset", failure(r.Reset(t.Context(), header)))
	changed := header
	changed.DeadlineMS++
	r.refuses("a changed header", r.do(changed, 1, learning.Commit))
	sure(0, r.do(header, 1, learning.Commit))
	sure(0, r.Finish(t.Context(), learning.Sealing{Request: header, RequestDigest: must(learning.Digest(header))}))
	r.refuses("work after the seal", r.do(header, 2, learning.Inspect))
	if receipt, err := sure(
		r.Journal(t.Context(), header),
	).Verify(
		r.plan,
		r.attempt(1),
		executorIdentity,
		r.now,
	); err != nil ||
		receipt.Outcome != contracts.TrialSuccess ||
		receipt.ToolCalls != 2 {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestFenceBudgetAndDeadline(t *testing.T) {
	r := newRig(t)
	fenced, header := r.begin(1), r.begin(3)
	r.refuses("a fenced attempt", r.do(fenced, 0, learning.Inspect))
	r.refuses("a stale fence", failure(r.Reset(t.Context(), r.plan.Header(r.attempt(2)))))

	for sequence := range budget.ToolCalls {
		sure(0, r.do(header, sequence, learning.Inspect))
	}
	r.refuses("too many calls", r.do(header, budget.ToolCalls, learning.Inspect))
	header = r.begin(4)
	sure(r.Decide(
		t.Context(), learning.Question{DispatchID: header.DispatchID, Procedure: new(strings.Repeat("long ", 4000))},
	))
	r.refuses("too many tokens", r.do(header, 0, learning.Inspect))

	header, late := r.begin(5), r.plan.Header(r.attempt(6))
	r.now = r.now.Add(time.Minute)
	r.refuses("a call after the deadline", r.do(header, 0, learning.Inspect))
	r.refuses("a reset after the deadline", failure(r.Reset(t.Context(), late)))
	sure(0, r.Cancel(t.Context(), header))
	if journal := sure(r.Journal(t.Context(), header)); !journal.Finished ||
		*journal.FinishedAtMS != header.DeadlineMS {
		t.Errorf("it was not sealed at its deadline: %+v", journal)
	}
}

func TestACancelThatOvertakesItsReset(t *testing.T) {
	r := newRig(t)
	header := r.plan.Header(r.attempt(1))
	sure(0, r.Cancel(t.Context(), header))
	r.refuses("the reset", failure(r.Reset(t.Context(), header)))
	if journal := sure(r.Journal(t.Context(), header)); journal == nil || !journal.Finished || len(journal.Events) > 0 {
		t.Errorf("got %+v", journal)
	}
}

func TestATokenOpensOneRole(t *testing.T) {
	r := newRig(t)
	mixed := r.connect("key-s", "key-e", "key-o")
	r.refuses("the executor", failure(mixed.Preflight(t.Context())))
	r.refuses("the observer", failure(mixed.Identity(t.Context())))
	r.refuses("the source", failure(mixed.Enrollment(t.Context(), newWork)))
}

func TestACohortStaysFrozenWhenTheWorldChanges(t *testing.T) {
	r := newRig(t)
	sure(0, changeWorld(r.files, learning.Unnecessary))
	again := sure(r.Enrollment(t.Context(), newWork))
	next := newWork
	next.After = &again.Origin.EventKey
	if !learning.Digests(again.Plan, must(learning.Digest(r.plan))) || sure(r.Enrollment(t.Context(), next)) != nil {
		t.Error("the cohort changed, or was offered after it was taken")
	}
	if journal := sure(r.Journal(t.Context(), r.begin(1))); journal.InitialState.Requirement != learning.Required {
		t.Errorf("got %+v", journal.InitialState)
	}
}
