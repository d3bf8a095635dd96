package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const invert = "def run(n: int) -> float:\n    return 1 / n\n"

func numbered(total int) string {
	var lines strings.Builder
	for n := range total {
		fmt.Fprintf(&lines, "{\"n\": %d}\n", n+1)
	}
	return lines.String()
}

// states gives each line's state, and checks that the lines are in order.
func (p printed) states() string {
	p.t.Helper()
	var states []string
	for text := range strings.Lines(p.stdout) {
		var line struct {
			Number int
			State  string
		}
		if err := json.Unmarshal([]byte(text), &line); err != nil || line.Number != len(states)+1 {
			p.t.Fatalf("line %d is %s", len(states)+1, text)
		}
		states = append(states, line.State)
	}
	return strings.Join(states, " ")
}

func TestABatch(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "invert", invert, `{"input": {"n": 1}, "expected": 1}`)
	const inputs = "{\"n\": 2}\n\n{\"n\": 0}\n {\"n\": \"x\"} \n{\"n\": 4}"

	t.Run("goes on past failures, and a rerun gives the same", func(t *testing.T) {
		first := exitsWith(t.Context(), t, 2, inputs, "call invert --each - --id a").
			says(`{"number":1,"id":"a-1","state":"succeeded","output":0.5}`, "2 succeeded, 1 failed, 1 refused")
		if got := first.states(); got != "succeeded failed refused succeeded" {
			t.Error(got)
		}
		saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
			String(strings.ReplaceAll(inputs, "\n", "\r\n\r\n"))
		write(t, "powershell.jsonl", saved)
		if again := exits(t, 2, "call invert --each powershell.jsonl --id a"); again.stdout != first.stdout {
			t.Errorf("a rerun gave %s", again.stdout)
		}
		exitsWith(t.Context(), t, 2, `{"n": 3}`, "call invert --each - --id a").
			says("idempotency_conflict", "add new or changed ones at the end")
	})

	t.Run("names a broken line before anything runs", func(t *testing.T) {
		before := r.sent(calls)
		for line, message := range map[string]string{
			`{"n": 1`:                  "line 3: the input",
			`[{"n": 1}]`:               "line 3: each line must be one JSON object",
			"{\"n\": \"\xe9\"}":        "line 3: it is not UTF-8",
			`{"n": {"$file": "none"}}`: "line 3: there is no file none",
		} {
			exitsWith(
				t.Context(),
				t,
				2,
				"{\"n\": 1}\n\n"+line,
				"call invert --each - --id b --files-from .",
			).says(
				message,
			)
		}
		exits(t, 2, "call invert --each -").says("--each needs --id")
		if r.sent(calls) != before {
			t.Error("a call was sent")
		}
	})

	t.Run("stops at a refusal that every input would get", func(t *testing.T) {
		before := r.sent(calls)
		exitsWith(t.Context(), t, 2, numbered(1000), "call absent --each - --id c").
			says("the batch stopped", "not sent this time").states()
		if sent := r.sent(calls) - before; sent > 100 {
			t.Errorf("%d calls were sent", sent)
		}
	})

	t.Run("can be interrupted and finished", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		r.interceptWith(func(http.ResponseWriter, *http.Request) bool {
			interrupt()
			return false
		})
		first := exitsWith(ctx, t, 3, numbered(60), "call invert --each - --id d").
			says("interrupted", "not sent this time", "repeat this command unchanged")
		rest := exitsWith(t.Context(), t, 0, numbered(60), "call invert --each - --id d").says("60 succeeded")
		if done, _, _ := strings.Cut(first.states(), "pending"); !strings.HasPrefix(rest.states(), done) {
			t.Errorf("the first run gave %s", first.stdout)
		}
	})
}

func TestABatchAdaptsToATenantsLimits(t *testing.T) {
	for name, limits := range map[string]quota.Limits{
		"in flight": {Concurrency: 2, Queue: 1},
		"rate":      {Rate: 40, Burst: 40},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t, qilbeetest.Options{Config: refserver.Config{Limits: limits}})
			qilbeetest.Ship(t, r.Client, "invert", invert, `{"input": {"n": 1}, "expected": 1}`)
			exitsWith(t.Context(), t, 0, numbered(70), "call invert --each - --id a").says("70 succeeded").states()
			if sent := r.sent(calls); sent > 3*70 {
				t.Errorf("70 inputs took %d requests", sent)
			}
		})
	}
}

func TestABatchGetsPastIDsThatDidNotStart(t *testing.T) {
	var mu sync.Mutex
	states, outcome := map[string]contracts.State{}, contracts.StateNotStarted
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		id := path.Base(r.URL.Path)
		switch {
		case states[id] != "":
		case r.Method == http.MethodPut:
			states[id] = outcome
		default:
			refuse(contracts.NotFound).ServeHTTP(w, r)
			return
		}
		fmt.Fprintf(w, `{"id": %q, "state": %q}`, id, states[id])
	}))
	exitsWith(t.Context(), t, 2, "{}", "call f --each - --id a").says(`"id":"a-1.try3","state":"not_started"`)
	mu.Lock()
	outcome = contracts.StateSucceeded
	mu.Unlock()
	for range 2 {
		exitsWith(t.Context(), t, 0, "{}", "call f --each - --id a").says(`"id":"a-1.try4","state":"succeeded"`)
	}
	if len(states) != 4 {
		t.Errorf("the IDs are %v", states)
	}
}

func TestABatchNeverSaysThatAnUnknownCallDidNotRun(t *testing.T) {
	hangUp := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		panic(http.ErrAbortHandler)
	})
	for name, replies := range map[string][]http.Handler{
		"a proxy's reply":               {foreign(502)},
		"a refusal after a lost reply":  {hangUp, refuse(contracts.NotReleased)},
		"a refusal before any look-up":  {refuse(contracts.RestorePending)},
		"overloaded after a lost reply": {hangUp, refuse(contracts.Overloaded), refuse(contracts.InvalidInput)},
	} {
		serve(t, replies...)
		if got := exitsWith(t.Context(), t, 3, "{}", "call f --each - --id a").states(); got != "pending_or_unknown" {
			t.Errorf("%s gave %s", name, got)
		}
	}
}
