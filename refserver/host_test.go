package refserver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func callOfF(n int) contracts.CallRequest {
	return contracts.CallRequest{Tool: "f", Input: fmt.Appendf(nil, `{"n": %d}`, n)}
}

func TestAClientInProcessHasTheAuthorityOfItsPrincipal(t *testing.T) {
	r, ctx := rig.Start(t), t.Context()
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	remote := r.KeyWith(contracts.CanInvoke)
	agent := rig.Must(remote.Me(ctx))
	local := r.Platform.Client(agent)

	first := rig.Must(local.Call(ctx, "one", callOfF(4)))
	if again := rig.Must(remote.Call(ctx, "one", callOfF(4))); !again.ReservedAt.Equal(first.ReservedAt) {
		t.Errorf("over HTTP the same ID gave %+v, and not %+v", again, first)
	}
	for name, try := range map[string]func(*client.Client) (any, error){
		"capability": func(c *client.Client) (any, error) { return c.CreateTenant(ctx, "more") },
		"scope":      func(c *client.Client) (any, error) { return c.InScope("other").Call(ctx, "two", callOfF(1)) },
		"conflict":   func(c *client.Client) (any, error) { return c.Call(ctx, "one", callOfF(5)) },
	} {
		_, got := try(local)
		if _, want := try(remote); got == nil || got.Error() != want.Error() || !errors.Is(got, errors.Unwrap(want)) {
			t.Errorf("%s: %v in process, and %v over HTTP", name, got, want)
		}
	}
	stranger, reserved := agent, agent
	stranger.Tenant, reserved.Subject = "other", contracts.AutoRepairer
	r.ExpectRefusal(contracts.NotFound)(r.Platform.Client(stranger).Status(ctx, "one", 0))
	r.ExpectRefusal(contracts.Forbidden)(r.Platform.Client(reserved).Me(ctx))
	r.ExpectRefusal(contracts.Forbidden)(r.Platform.Client(contracts.Principal{}).Me(ctx))

	rig.Must(r.Client.CreateTenant(ctx, stranger.Tenant))
	rig.Must(r.Client.SuspendTenant(ctx, stranger.Tenant))
	r.ExpectRefusal(contracts.Forbidden)(r.Platform.Client(stranger).Me(ctx))

	content, back := bytes.Repeat([]byte("0123456789"), 300_000), new(bytes.Buffer)
	file := rig.Must(local.Upload(ctx, "large", bytes.NewReader(content)))
	if err := local.Download(ctx, file, back); err != nil || !bytes.Equal(back.Bytes(), content) {
		t.Errorf("got %d of a file's %d bytes, and %v", back.Len(), len(content), err)
	}
}

func TestInProcessLogsStreamAndHangingUpCancelsNothing(t *testing.T) {
	r, marker := rig.Start(t), sandboxtest.NewMarker()
	source := "def run(n):\n    print('begun', flush=True)\n    if n == 3: " + marker.Raise() + ".wait()\n    return 2 * n"
	qilbeetest.Ship(t, r.Client, "f", source, rig.Two)
	local := r.Platform.Client(access.Operator("host"))
	ctx, hangUp := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() { r.ExpectRefusal(contracts.OutcomeUnknown)(local.Call(ctx, "slow", callOfF(3))) })
	sandboxtest.Eventually(t, "the tool runs", marker.Raised)
	hangUp()
	calling.Wait()

	var logs string
	for event, err := range local.Events(t.Context(), "slow") {
		logs += rig.Must(event, err).Logs
		if logs == "begun\n" && marker.Raised() {
			marker.Lower() // or the call would never end
		}
	}
	if receipt := rig.Must(local.Status(t.Context(), "slow", time.Minute)); string(receipt.Output) != "6" {
		t.Errorf("got %+v", receipt)
	}
}

func TestBeforeCall(t *testing.T) {
	t.Parallel()
	var answer func(context.Context) error
	var asked []string
	r := rig.New(t, refserver.Config{BeforeCall: func(ctx context.Context, call refserver.NewCall) error {
		asked = append(asked, call.ID)
		return answer(ctx)
	}})
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	qilbeetest.Ship(t, r.Client, "parent", rig.Calling("f"), rig.Two)
	local, ctx := r.Platform.Client(access.Operator("host")), t.Context()
	answer = func(ctx context.Context) error {
		reply := httptest.NewRecorder()
		r.Platform.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/v1/me", nil))
		if reply.Code != http.StatusUnauthorized {
			t.Errorf("a request with the hook's context and no key got %d", reply.Code)
		}
		return nil
	}
	rig.Must(local.Call(ctx, "allowed", callOfF(1)))
	rig.Must(local.Call(ctx, "tree", contracts.CallRequest{Tool: "parent", Input: callOfF(1).Input}))
	if !slices.Equal(asked, []string{"allowed", "tree"}) {
		t.Errorf("it was asked about %q, and should see no case and no child", asked)
	}

	// With no patience, the client repeats nothing.
	once := rig.Must(client.New(client.Config{URL: r.URL, Token: r.Token, Patience: time.Nanosecond}))
	dispatched := r.Dispatches.Load()
	for name, c := range map[string]struct {
		err   error
		code  contracts.Code
		shown string
	}{
		"declined":     {contracts.CallDeclined.Errorf("pay first"), contracts.CallDeclined, "pay first"},
		"bare":         {contracts.CallDeclined, contracts.CallDeclined, "declined"},
		"busy":         {contracts.Overloaded.Errorf("slow down"), contracts.Overloaded, "slow down"},
		"failure":      {errors.New("planted"), contracts.Unavailable, "could not approve"},
		"another code": {contracts.NotFound.Errorf("planted"), contracts.Unavailable, "could not approve"},
		"nil refusal":  {(*contracts.Error)(nil), contracts.Unavailable, "could not approve"},
		"panic":        {nil, contracts.Unavailable, "could not approve"},
	} {
		asked, answer = nil, func(context.Context) error {
			if c.err == nil {
				panic("planted")
			}
			return c.err
		}
		_, err := once.Call(ctx, "refused", callOfF(1))
		if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.shown) ||
			strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: got %v", name, err)
		}
		if receipt := rig.Must(local.Call(ctx, "allowed", callOfF(1))); !receipt.State.Final() || len(asked) != 1 {
			t.Errorf("%s: a repeat is %s, and the hook was asked about %q", name, receipt.State, asked)
		}
	}
	answer = func(context.Context) error { return contracts.CallDeclined }
	run := rig.Must(local.DryRun(ctx, "dry", rig.Proposal(rig.Square, rig.Two), nil)).Results[0].Candidate
	if run.Grade != contracts.GradeUnknown || !strings.Contains(run.Note, "declined") {
		t.Errorf("a dry run's declined case is %+v", run)
	}
	if r.Dispatches.Load() != dispatched {
		t.Error("a refused call was dispatched")
	}
	answer = func(context.Context) error { return nil }
	rig.Must(local.Call(ctx, "refused", callOfF(2))) // its ID is still free
}

func TestASubscriberIsToldOfEveryCallReleaseAndDecision(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var failed atomic.Bool
	events, ctx := map[string]contracts.Event{}, t.Context()
	r := rig.New(t, refserver.Config{Subscribers: []refserver.Subscriber{
		{Name: "stuck", Handle: func(context.Context, []contracts.Event) error { <-ctx.Done(); return nil }},
		{Name: "ledger", Handle: func(_ context.Context, batch []contracts.Event) error {
			if !failed.Swap(true) {
				panic("the first delivery is lost")
			}
			mu.Lock()
			defer mu.Unlock()
			for _, event := range batch {
				events[event.ID] = event
			}
			return nil
		}},
	}})
	qilbeetest.Ship(t, r.Client, "f", rig.Double+"# planted\n", rig.Two+rig.HiddenThree)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	rig.Must(r.Rollback(1))
	r.Decide(rig.Proposal("def run(n): raise ValueError('planted')", rig.Two), contracts.VerdictRejected)
	waiting := rig.Waiting(sandboxtest.NewMarker())
	waiting.Tool = "waits"
	rig.Must(r.Client.CancelEvaluation(ctx, rig.Must(r.Begin(waiting)).ID))
	rig.Must(r.Client.Call(ctx, "live", callOfF(7654321987654)))

	want := []string{"accepted", "accepted", "cancelled", "live", "rejected", "release 1", "release 2", "release 3"}
	sandboxtest.Eventually(t, "all is told, and the ledger equals usage", func() bool {
		mu.Lock()
		defer mu.Unlock()
		told, ledger := summarize(events)
		usage := map[contracts.UsageTotal][4]int64{}
		for total, err := range r.Client.Usage(ctx) {
			addTo(usage, rig.Must(total, err))
		}
		return slices.Equal(told, want) && maps.Equal(ledger, usage)
	})
	mu.Lock()
	defer mu.Unlock()
	text := string(rig.Must(json.Marshal(events)))
	leaked := strings.Contains(text, "planted") || strings.Contains(text, "7654321987654")
	if leaked || !strings.Contains(text, `"hidden":true`) {
		t.Errorf("the events should have hidden calls, and no payload: %s", text)
	}
}

func summarize(events map[string]contracts.Event) (told []string, ledger map[contracts.UsageTotal][4]int64) {
	ledger = map[contracts.UsageTotal][4]int64{}
	for _, event := range events {
		switch {
		case event.Release != nil:
			told = append(told, fmt.Sprint("release ", event.Release.Number))
		case event.Decision != nil:
			told = append(told, string(event.Decision.Verdict))
		case event.Call != nil && event.Call.OfRelease():
			told = append(told, event.Call.ID)
		}
		if event.Usage != nil {
			addTo(ledger, *event.Usage)
		}
	}
	slices.Sort(told)
	return told, ledger
}

func addTo(totals map[contracts.UsageTotal][4]int64, t contracts.UsageTotal) {
	key := contracts.UsageTotal{Tool: t.Tool, Caller: t.Caller, Hidden: t.Hidden}
	was := totals[key]
	totals[key] = [4]int64{was[0] + t.Calls, was[1] + t.WallMS, was[2] + t.CPUMS, was[3] + t.Unmeasured}
}
