package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"path/filepath"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func TestNULSurvivesEverywhere(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.call(
			"echo",
			contracts.CallRequest{Tool: "script", Input: []byte(`{"code": "print(value)", "value": "a\u0000b"}`)},
		)
		r.call(
			"raise",
			contracts.CallRequest{
				Tool:  "script",
				Input: []byte(`{"code": "raise OSError(value)", "value": "a\u0000b"}`),
			},
		)
		echoed, raised := r.status("echo", long), r.status("raise", long)
		if string(echoed.Output) != `"a\u0000b"` || echoed.Logs != "a\x00b\n" ||
			raised.Error.Message != "OSError: a\x00b" {
			r.Errorf("got %s, %q and %+v", echoed.Output, echoed.Logs, raised.Error)
		}
	})
}

func TestPayloadsAtTheirLimits(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		const mebibyte = 1 << 20
		if got := r.call("full", running(`value = "<" * (2**20 - 2)`, long)); string(got.Output) != `"`+strings.Repeat(
			"<", mebibyte-2,
		)+`"` {
			r.Errorf("an output at the limit came back as %d bytes, %+v", len(got.Output), got.Error)
		}
		if got := r.call("over", running(`value = "<" * (2**20 - 1)`, long)); got.State != contracts.StateFailed ||
			got.Error.Message != "the tool ran, but its output is over the limit of 1 MiB" {
			r.Errorf("an output over the limit gave %+v", got.Error)
		}

		text := func(size int) string { return `"` + strings.Repeat("<", size-len(`{"value":""}`)) + `"` }
		r.expectState(r.call("big", echoing(text(mebibyte))), contracts.StateSucceeded)
		_, err := r.Client.Call(r.Context(), "bigger", echoing(text(mebibyte+1)))
		r.expectRefusal(err, contracts.LimitExceeded, "limit of 1 MiB")
		r.expectUnused("bigger")

		nested := strings.Repeat("[", 127) + strings.Repeat("]", 127)
		huge := "1" + strings.Repeat("0", 400)
		for id, value := range map[string]string{"deep": nested, "huge": huge} {
			if got := r.call(id, echoing(value)); string(got.Output) != value {
				r.Errorf("%s came back as %.50s, %+v", id, got.Output, got.Error)
			}
		}
	})
}

func TestAProfileCanRaisePayloadLimits(t *testing.T) {
	r := newRig(t)
	r.setLimits("roomy", contracts.Limits{
		WallMS:      300_000,
		InputBytes:  contracts.MaxPayloadBytes,
		OutputBytes: contracts.MaxPayloadBytes,
	})
	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {}, "expected": null}`)
	value := `"` + strings.Repeat("x", contracts.MaxPayloadBytes-len(`{"value":""}`)) + `"`
	got := r.call("a", echoing(value))
	// On a loaded machine so much can miss its time to be dispatched, and then goes again as any caller's would.
	for try := 0; try < 3 && got.State == contracts.StateNotStarted; try++ {
		got = r.call(client.NewID(), echoing(value))
	}
	if string(got.Output) != value {
		t.Errorf("%d bytes came back, %+v", len(got.Output), got.Error)
	}
}

func TestRunawayToolsLeaveTheGatewayAnswering(t *testing.T) {
	r := newRig(t)
	spinner := r.hold("spinner")
	r.setLimits("tight", contracts.Limits{WallMS: 3000, MemoryBytes: 64 << 20})
	qilbeetest.Ship(t, r.Client, "script", script, `{"input": {}, "expected": null}`)
	r.call("spin", running("while True: pass", 0))
	r.call("grow", running(`value = len(b"x" * (200 << 20))`, 0))

	r.expectState(r.receipt(r.Client.Cancel(t.Context(), "spinner")), contracts.StateCancelled)
	for id, want := range map[string]contracts.FailureCode{"spin": contracts.FailTimeout, "grow": contracts.FailMemoryLimit} {
		receipt := r.status(id, long)
		if r.expectState(receipt, contracts.StateFailed); receipt.Error.Code != want || spinner.Raised() {
			t.Errorf("%s gave %+v", id, receipt.Error)
		}
	}
}

func TestDamagedContentIsNeverServedOrRun(t *testing.T) {
	r := newRig(t)
	r.call("a", echoing(`"original"`))
	r.damage("result", "original", "replaced")
	_, err := r.impatient().Status(t.Context(), "a", 0)
	r.expectRefusal(err, contracts.Internal, "")

	r.damage("artifact", "exec(", "eval(")
	// The first server keeps the copy that it verified.
	other := must(client.New(client.Config{URL: r.replica().URL, Token: r.Token, Patience: time.Nanosecond}))
	if _, err = other.Call(t.Context(), "b", echoing(`1`)); err == nil {
		t.Error("a damaged artifact was called")
	}
	r.expectUnused("b")
}

func TestAnExecutorRegisteredAtAnotherServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	early := qilbeetest.StartWithoutExecutor(t, refserver.Config{})
	sandboxtest.Eventually(t, "it has found that there are no executors", func() bool {
		response := must(http.Get(early.URL + "/readyz"))
		defer response.Body.Close()
		return bytes.Contains(must(io.ReadAll(response.Body)), []byte("no executor is healthy"))
	})
	qilbeetest.Start(t, qilbeetest.Options{Config: early.Config})
	if _, err := early.Client.Push(t.Context(), "script", contracts.PushRequest{Source: script}); err != nil {
		t.Error(err)
	}
}

// It is not parallel: a dispatch that other tests starve past its window would give its room back.
func TestALargeInputWithNoRoomUsesNoID(t *testing.T) {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "q.db")))
	t.Cleanup(func() { store.Close() })
	r := rigOn(t, store)
	r.setLimits("roomy", contracts.Limits{WallMS: 300_000, InputBytes: 16 << 20})
	qilbeetest.Ship(t, r.Client, "script", script+"# again", `{"input": {}, "expected": null}`)
	// The rig takes the padding out before the executor, which keeps the test light. The client would drop it.
	put := func(id, code string) int {
		body := fmt.Sprintf(
			`{"tool": "script", "wait_ms": 0, "input": {%s"code": %q}}`, padding(), code,
		)
		request := must(
			http.NewRequest(http.MethodPut, r.URL+"/v1/scopes/default/invocations/"+id, strings.NewReader(body)),
		)
		request.Header.Set("Authorization", "Bearer "+r.Token)
		response := must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		if status := put(id, "time.sleep(300)"); status != http.StatusAccepted {
			t.Fatalf("%s got %d", id, status)
		}
	}
	if status := put("e", ""); status != http.StatusTooManyRequests {
		t.Errorf("with no room, a call got %d", status)
	}
	r.expectUnused("e")
	r.expectState(r.call("small", echoing("1")), contracts.StateSucceeded)

	r.receipt(r.Client.Cancel(t.Context(), "a"))
	sandboxtest.Eventually(t, "there is room again", func() bool { return put("e", "") < http.StatusBadRequest })
	r.expectState(r.status("e", long), contracts.StateSucceeded)
}
