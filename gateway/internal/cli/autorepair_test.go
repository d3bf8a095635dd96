package cli_test

import (
	"testing"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAScopesPolicyRepairsOnlyToolsWithNoHosts(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	r.startModel().Add(modeltest.Turn{Text: "```python\ndef share(n: int):\n    return 6 // n if n > 0 else 0\n```"})
	write(t, "share.py", "def share(n: int):\n    return 6 // max(n, 0)\n")
	write(t, "share.cases.jsonl", `{"input": {"n": 2}, "expected": 3}`)
	write(t, "online.py", "def online(n: int):\n    return 6 // max(n, 0)\n")
	write(t, "online.cases.jsonl", `{"input": {"n": 2}, "expected": 3, "http": []}`)
	exits(t, 0, "ship share.py")
	exits(t, 0, "ship online.py --allow-host shop.invalid")
	exits(t, 2, "policy set --rule suite.v1 --repair-tokens 5").says("needs --auto-repair")
	exits(t, 0, "policy set --rule suite.v1 --auto-repair --repair-attempts 3").says(`"attempts":3,"tokens":800000`)
	for _, tool := range []string{"online", "share"} {
		for _, n := range []string{"0", "-1", "-2"} {
			exits(t, 1, "call "+tool+` {"n":`+n+"}")
		}
	}
	var id string
	sandboxtest.Eventually(t, "a repair has a decision", func() bool {
		all, err := client.Collect(r.Client.Developments(t.Context(), ""))
		if err != nil || len(all) > 1 || (len(all) == 1 && all[0].Tool != "share") {
			t.Fatalf("the developments are %+v: %v", all, err)
		}
		if len(all) == 1 && all[0].Decision != nil {
			id = all[0].ID
		}
		return id != ""
	})
	exits(t, 0, "development show "+id).says(
		"failure group 1-", "+    return 6 // n if", "check the new answer", "next: qilbee publish share --decision ",
	)
}

func TestDevelopKeepsAnswersOnlyIfAsked(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	squares := modeltest.Turn{Text: "```python\ndef twice(n: int):\n    return n * n\n```"}
	r.startModel().Add(squares, squares)
	write(t, "twice.py", "def twice(n: int):\n    return n + n\n")
	write(t, "twice.cases.jsonl", `{"input": {"n": 2}, "expected": 4}`)
	exits(t, 0, "ship twice.py")
	exits(t, 0, `call twice {"n":31}`)
	exits(t, 1, "develop twice faster --attempts 1 --keep-answers").says("changes answers", "62", "961")
	exits(t, 0, "develop twice faster --attempts 1")
}
