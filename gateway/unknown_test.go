package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// rewriting passes a request on, and changes the reply.
func rewriting(change func([]byte) []byte) interception {
	return func(w http.ResponseWriter, r *http.Request, executor http.Handler) {
		reply := httptest.NewRecorder()
		executor.ServeHTTP(reply, r)
		w.Write(change(reply.Body.Bytes()))
	}
}

// waylay keeps the next dispatch from arriving. deliver sends it on, and returns the reply.
func (r *rig) waylay() (deliver func() string) {
	held := make(chan func() string, 1)
	r.intercept(func(_ http.ResponseWriter, request *http.Request, executor http.Handler) {
		late := request.Clone(r.Context())
		late.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(request.Body))))
		held <- func() string {
			reply := httptest.NewRecorder()
			executor.ServeHTTP(reply, late)
			return reply.Body.String()
		}
		panic(http.ErrAbortHandler)
	}, "dispatch")
	return sync.OnceValue(func() string { return (<-held)() })
}

func (r *rig) awaitReason(id, says string) {
	r.Helper()
	sandboxtest.Eventually(
		r, "the reason says "+says, func() bool { return strings.Contains(r.status(id, 0).Reason, says) },
	)
	r.expectState(r.status(id, 0), contracts.StateUnknown)
}

func TestRepliesThatAreNotEvidence(t *testing.T) {
	for says, change := range map[string]func([]byte) []byte{
		"no complete answer":          func(reply []byte) []byte { return reply[:len(reply)/2] },
		"not the one that was signed": func(reply []byte) []byte { return bytes.Replace(reply, []byte(`"logs":""`), []byte(`"logs":"x"`), 1) },
		"pinned key":                  func(reply []byte) []byte { return bytes.Replace(reply, []byte(`"epoch":"`), []byte(`"epoch":"x`), 1) },
		"is not evidence":             func([]byte) []byte { return []byte(`{"evidence": {"outcome": "succeeded"}}`) },
	} {
		t.Run(says, func(t *testing.T) {
			r := newRig(t)
			r.intercept(rewriting(change), "dispatch", "status")
			r.call("a", running("value = 7", 0))
			r.awaitReason("a", says)

			r.intercept(nil, "status")
			if receipt := r.status("a", long); string(receipt.Output) != "7" {
				t.Errorf("a status query gave %+v", receipt)
			}
			r.expectDispatches("a", 1)
		})
	}
}

func TestCancelOvertakesItsDispatch(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		deliver, marker := r.waylay(), sandboxtest.NewMarker()
		r.call("a", running(marker.Raise()+".wait()", 0))
		r.expectState(r.receipt(r.Client.Cancel(r.Context(), "a")), contracts.StateCancelled)
		if reply := deliver(); !strings.Contains(reply, `"outcome":"cancelled"`) || marker.Raised() {
			r.Errorf("the late dispatch got %s", reply)
		}
	})
}

func TestOverdueDispatchIsFenced(t *testing.T) {
	r := newRig(t)
	deliver := r.waylay()
	r.expectState(r.call("a", running("", 0)), contracts.StateUnknown)
	r.store.skew.Store(int64(invocation.DispatchWindow))
	r.expectState(r.status("a", long), contracts.StateNotStarted)
	if reply := deliver(); !strings.Contains(reply, `"outcome":"not_started"`) {
		t.Errorf("the late dispatch got %s", reply)
	}
	r.expectState(r.call("a", running("", 0)), contracts.StateNotStarted)
	r.expectDispatches("a", 1)
}

func TestCancelIsOnlyARequest(t *testing.T) {
	r := newRig(t)
	other := r.replica().Client
	r.intercept(hangUp, "cancel")
	stopped, finished := r.hold("stopped"), r.hold("finished")
	for _, id := range []string{"stopped", "finished"} {
		go other.Cancel(t.Context(), id)
		sandboxtest.Eventually(t, "the cancel is recorded", func() bool { return r.status(id, 0).CancelRequested })
		if receipt := r.status(id, 0); receipt.State.Final() {
			t.Fatalf("with no word from the executor, the call is %s", receipt.State)
		}
	}
	// The executor is asked directly, so that the result is there before the cancel gets through.
	finished.Lower()
	ended := make(chan struct{})
	end := sync.OnceFunc(func() { close(ended) })
	r.intercept(rewriting(func(reply []byte) []byte {
		if bytes.Contains(reply, []byte("/finished")) {
			end()
		}
		return reply
	}), "unacknowledged")
	<-ended
	r.intercept(nil, "cancel")

	r.expectState(r.status("finished", long), contracts.StateSucceeded)
	r.expectState(r.status("stopped", long), contracts.StateCancelled)
	if stopped.Raised() {
		t.Error("the cancelled tool is still running")
	}
}

func TestLateEvidenceGoesBesideAnAbandonedCall(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		marker := r.hold("a")
		r.intercept(hangUp, "status")
		r.awaitReason("a", "no complete answer")
		abandoned := r.receipt(r.Client.Resolve(r.Context(), "a", "the host is gone"))
		r.expectState(abandoned, contracts.StateAbandoned)

		marker.Lower()
		r.intercept(nil, "status")
		sandboxtest.Eventually(r, "the evidence arrives", func() bool { return r.status("a", 0).Late != nil })
		receipt := r.status("a", 0)
		r.expectState(receipt, contracts.StateAbandoned)
		if receipt.Output != nil && string(receipt.Output) != "null" || string(receipt.Late.Result.Output) != "-9" ||
			receipt.Reason != "the host is gone" || receipt.ResolvedBy != "admin" {
			r.Errorf("the receipt is %+v", receipt)
		}
	})
}

func TestResolveTakesEvidenceOverGivingUp(t *testing.T) {
	r := newRig(t)
	r.waylay()
	r.call("a", running("", 0))
	r.expectState(r.receipt(r.Client.Resolve(t.Context(), "a", "no word")), contracts.StateNotStarted)
}

func TestAnotherGatewaySettlesWhatOneLeft(t *testing.T) {
	r := newRig(t)
	marker := r.hold("a")
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	r.Platform.Shutdown(expired)
	marker.Lower()

	// Nobody asks after the call: its result is acknowledged only once it is stored.
	acknowledged := make(chan struct{})
	done := sync.OnceFunc(func() { close(acknowledged) })
	r.intercept(func(_ http.ResponseWriter, request *http.Request, _ http.Handler) {
		if bytes.Contains(must(io.ReadAll(request.Body)), []byte(`default/a"`)) {
			done()
		}
	}, "acknowledge")
	other := r.replica()
	<-acknowledged
	r.intercept(hangUp, "status")
	r.expectState(must(other.Client.Status(t.Context(), "a", 0)), contracts.StateSucceeded)
}

func TestLostCommitReplies(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.store.repliesToLose.Store(3)
		r.expectState(r.receipt(r.impatient().Call(r.Context(), "learned", echoing(`1`))), contracts.StateSucceeded)
		r.expectDispatches("learned", 1)

		r.store.repliesToLose.Store(math.MaxInt64)
		_, err := r.impatient().Call(r.Context(), "doubted", echoing(`1`))
		r.expectRefusal(err, contracts.OutcomeUnknown, "")
		r.store.repliesToLose.Store(0)
		r.expectState(r.call("doubted", echoing(`1`)), contracts.StateNotStarted)
		r.expectDispatches("doubted", 0)
	})
}

func TestFullExecutorIsRefusedBeforeReservation(t *testing.T) {
	r := newRig(t)
	capacity := regexp.MustCompile(`"capacity":\d+`)
	r.intercept(
		rewriting(func(reply []byte) []byte { return capacity.ReplaceAll(reply, []byte(`"capacity":1`)) }), "info",
	)
	r.Server = r.replica()
	marker := r.hold("first")

	_, err := r.impatient().Call(t.Context(), "second", echoing(`1`))
	if refusal, ok := errors.AsType[*contracts.Error](err); !ok || refusal.Code != contracts.Overloaded ||
		refusal.RetryAfter != time.Second {
		t.Errorf("got %v, want overloaded with Retry-After", err)
	}
	r.expectUnused("second")
	marker.Lower()
	r.expectState(r.call("second", echoing(`1`)), contracts.StateSucceeded)
}
