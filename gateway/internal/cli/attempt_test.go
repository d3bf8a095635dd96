package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnAttemptThatRaisesOnImportShowsItsException(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	source := "def a(): return {}['rate']  # " + strings.Repeat("long ", 80) + "\nRATE = a()\ndef rate(): return RATE"
	r.startModel().Add(modeltest.Turn{Text: "```python\n" + source + "\n```"})
	_, err := r.Client.Develop(t.Context(), "wish", contracts.DevelopmentRequest{
		Tool: "rate", Objective: "Give the rate.", Budget: contracts.Budget{Attempts: 1},
		Cases: []contracts.Case{{Input: []byte(`{}`), Succeeds: true}},
	})
	for d := (contracts.Development{}); err == nil && !d.State.Final(); {
		d, err = r.Client.Development(t.Context(), "wish", 0, time.Second)
	}
	if err != nil {
		t.Fatal(err)
	}
	exits(t, 1, "development show wish").says("cannot be imported: KeyError: 'rate'")
	exits(t, 1, "development show wish --attempt 1").says("Traceback", "def rate(): return RATE")

	exits(t, 0, "audit --action development --text WISH --in default").says("development.request")
	exits(t, 0, "audit --before 2001-01-01 --json").says("[]")
}
