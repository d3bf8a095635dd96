package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestFailuresShowsBugsFirstAndWhatToRun(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	const source = "def invert(n: int):\n    if n < 0:\n        raise ValueError('\\x1b[2J\\nno')\n    return 1 / n\n"
	qilbeetest.Ship(t, r.Client, "invert", source, `{"input": {"n": 1}, "expected": 1}`)
	exits(t, 0, "failures invert").says("invert release 1: 0 failed calls in 0 groups")
	for _, call := range []string{`{"n":-1} --id a`, `{"n":-2} --id b`, `{"n":0} --id zero`} {
		exits(t, 1, "call invert "+call)
	}
	shown := exits(t, 0, "failures invert")
	for deadline := time.Now().Add(time.Minute); !strings.Contains(shown.stdout, "3 failed calls"); {
		if time.Sleep(20 * time.Millisecond); time.Now().After(deadline) {
			t.Fatal(shown.stdout)
		}
		shown = exits(t, 0, "failures invert")
	}
	shown.says(
		"1 call  ZeroDivisionError at invert.py:4 in invert", "qilbee status zero --input",
		"qilbee repair invert --from zero", "qilbee case add invert --from zero",
	)
	bugs, raised, _ := strings.Cut(shown.stdout, "Raised on purpose:")
	if !strings.Contains(bugs, "Bugs:") || strings.Contains(raised, "\x1b") {
		t.Fatal(shown.stdout)
	}
	id := strings.Fields(raised)[0]
	exits(t, 0, "failures invert --group "+id).says("b, a", "ValueError at invert.py:3")
	exits(t, 0, "failures invert --release 1 --json").says(`"kind":"raised"`, id)
}
