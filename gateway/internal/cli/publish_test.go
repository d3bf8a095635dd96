package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// shipAndCall releases tools/f.py, whose long answer has n + n in the middle, and calls it with 3.
func shipAndCall(t *testing.T) (revise func(expression string)) {
	startRig(t, qilbeetest.Options{})
	revise = func(expression string) {
		write(t, "tools/f.py", "def f(n: int):\n    return 'a' * 900 + f'\\x1b<{"+expression+"}>' + 'z' * 900\n")
	}
	write(t, "tools/f.cases.jsonl", `{"input": {"n": 2}, "succeeds": true}`)
	revise("n + n")
	exits(t, 0, "ship tools")
	exits(t, 0, `call f {"n":3}`)
	return revise
}

func TestChangedAnswersAreShownWithTheCommandThatAcceptsThem(t *testing.T) {
	revise := shipAndCall(t)
	revise("2 * n")
	exits(t, 0, "ship tools/f.py").says("replayed 1 input against release 1: 0 changed, 0 noisy, 0 skipped")
	revise("n * n")
	changes := []string{`input: {"n":3}`, `\u001b<6>z`, `\u001b<9>z`, "... (1811 bytes)"}
	refused := exits(t, 1, "ship tools/f.py").says(changes...)
	exits(t, 1, "ship tools --junit report.xml").says(changes...).says("0 of 1 tool released")
	if report, _ := os.ReadFile("report.xml"); !strings.Contains(string(report), "&lt;9&gt;") ||
		!strings.Contains(string(report), `tests="2" failures="1"`) {
		t.Errorf("the report is %s", report)
	}
	var document struct {
		Error struct{ Replay contracts.Replay }
	}
	json.Unmarshal([]byte(exits(t, 1, "ship tools/f.py --json").stdout), &document)
	if found := document.Error.Replay.Findings; found == nil || found.Changed != 1 {
		t.Errorf("--json has %+v", document)
	}

	_, command, _ := strings.Cut(refused.stderr, "if the new answers are right: qilbee ")
	command, _, _ = strings.Cut(command, "\n")
	decision := strings.Fields(command)[3]
	exits(t, 1, "decision replay "+decision).says(changes...)
	exits(t, 0, command).says("f is at release 3")
	exits(t, 0, "decision show "+decision).says(changes...).says("accepted the changes")
}

func TestACanaryIsShippedShownStoppedAndPromoted(t *testing.T) {
	revise := shipAndCall(t)
	exits(t, 0, "ship tools --canary 10").says("1 of 1 tool released", "f: no canary was started")
	exits(t, 0, "ship tools/f.py --canary 10").says("f: no canary was started")
	revise("n * n")
	exits(t, 2, "ship tools/f.py --canary 0").says("from 1 to 50")
	refused := exits(t, 1, "ship tools/f.py --canary 10").says("--canary 10 --accept-changes")
	if strings.Count(refused.stderr, "qilbee publish") != 1 {
		t.Errorf("it advises more than the canary: %s", refused.stderr)
	}
	exits(t, 0, "ship tools --canary 10 --accept-changes").says("f has a canary on 10%", "1 in a canary")
	exits(t, 0, "list").says("10% to the canary")
	exits(t, 0, "show f").says("qilbee canary show f")
	exits(t, 0, "canary show").says("10%", "0 succeeded")
	exits(t, 0, "canary stop f").says("stopped it")
	exits(t, 2, "canary promote f").says("no canary running", "stopped it")
	exits(t, 0, "ship tools/f.py --canary 50 --json").says(`"canary":{`, `"percent":50`)
	exits(t, 0, "canary show f").says("a canary on 50%", "the 10% canary of f", "20 stops it")
	exits(t, 0, "canary promote f").says("f is at release")
}
