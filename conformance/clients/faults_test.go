package clients_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// The tool returns an integer that a double cannot hold.
const succeeded, unknown = "succeeded 18014398509481985", "unknown ID"

var (
	tooManyRequests = foreign(http.StatusTooManyRequests, "application/json", `{"code": "overloaded"}`)
	otherProblem    = foreign(http.StatusNotFound, "application/problem+json",
		`{"type": "about:blank", "title": "Not Found", "status": 404, "code": "not_found", "detail": "no route"}`)
	overloaded = refuse(contracts.Overloaded.Retryf("the tenant is busy"))
	forbidden  = refuse(contracts.Forbidden.Errorf("the key has lost its capability"))
)

// Each request of a scenario gets the next of its steps, and all later ones get the last.
var scenarios = map[string]struct {
	steps []step
	// more is the rest of the input.
	more        string
	generatedID bool
	want        string
	// effects is how many the call has had by then.
	effects int
}{
	"no fault":           {steps: []step{pass}, want: succeeded, effects: 1},
	"the tool fails":     {steps: []step{pass}, more: `, "fail": true`, want: "failed exception", effects: 1},
	"the input is wrong": {steps: []step{pass}, more: `, "fail": 3`, want: "refused invalid_input"},

	"a reply is lost":              {steps: []step{lose, pass}, want: succeeded, effects: 1},
	"a reply is cut short":         {steps: []step{cutShort, pass}, want: succeeded, effects: 1},
	"every reply is lost":          {steps: []step{lose}, want: unknown, effects: 1},
	"a refusal after a lost reply": {steps: []step{lose, forbidden}, want: unknown, effects: 1},
	"a refusal after a 202":        {steps: []step{leaveOpen, forbidden}, want: unknown, effects: 1},

	"a foreign 429":     {steps: []step{tooManyRequests, pass}, want: succeeded, effects: 1},
	"only foreign 429s": {steps: []step{tooManyRequests}, want: unknown, effects: 1},
	"a foreign problem": {steps: []step{otherProblem}, want: unknown, effects: 1},
	"a foreign page": {
		steps:   []step{foreign(http.StatusOK, "text/html", "<p>Sign in")},
		want:    unknown,
		effects: 1,
	},
	"a foreign object": {steps: []step{foreign(http.StatusOK, "application/json", "{}")}, want: unknown, effects: 1},
	"a foreign redirect": {
		steps:   []step{foreign(http.StatusTemporaryRedirect, "text/plain", "")},
		want:    unknown,
		effects: 1,
	},
	"a foreign 502, once": {
		steps:   []step{foreign(http.StatusBadGateway, "text/html", ""), pass},
		want:    succeeded,
		effects: 1,
	},

	"overloaded, once":             {steps: []step{overloaded, pass}, want: succeeded, effects: 1},
	"overloaded":                   {steps: []step{overloaded}, want: unknown},
	"overloaded, with a new ID":    {steps: []step{overloaded}, generatedID: true, want: "refused overloaded"},
	"a refusal of the only try":    {steps: []step{forbidden}, want: "refused forbidden"},
	"the server is down":           {want: unknown},
	"it is down, with a new ID":    {generatedID: true, want: "refused unavailable"},
	"it restarts before the reply": {steps: []step{restart, pass}, want: succeeded, effects: 1},
	"it restarts after a 202":      {steps: []step{leaveOpen, restart, pass}, want: succeeded, effects: 1},
}

func TestEveryClientReachesTheSameVerdict(t *testing.T) {
	w := newWorld(t)
	for language, drive := range drivers(t) {
		for name, s := range scenarios {
			t.Run(language+"/"+name, func(t *testing.T) {
				t.Parallel()
				id := client.NewID()
				p := w.newProxy(t, id, s.steps)
				c := call{url: p.url, token: w.Token, id: id, input: fmt.Sprintf(`{"tag": %q%s}`, id, s.more)}
				// A client that is to get through must not give up on a busy machine.
				c.patience = time.Minute
				if s.want != succeeded {
					c.patience = 200 * time.Millisecond
				}
				if s.generatedID {
					c.id = ""
				}
				if got, want := drive(t.Context(), c), strings.Replace(s.want, "ID", id, 1); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
				w.expectEffects(t, id, s.effects)
				if s.want != unknown {
					return
				}
				c.url, c.patience = w.URL, time.Minute
				if got := drive(t.Context(), c); got != succeeded {
					t.Errorf("with the fault gone, got %q", got)
				}
				w.expectEffects(t, id, 1)
			})
		}
	}
}
