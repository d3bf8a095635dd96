package cli_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const halving = "def run(n: int, note: str = '') -> float:\n    'Divide ten.'\n    return 10 / n\n"

func startHalving(t *testing.T) *rig {
	r := startRig(t, qilbeetest.Options{})
	write(t, "ten.py", halving)
	write(t, "ten.jsonl", `{"input": {"n": 1}, "expected": 10}`)
	exits(t, 0, "ship ten.py --cases ten.jsonl")
	exits(t, 0, `call ten {"note":"kept","n":5} --id good`)
	exits(t, 1, `call ten {"n":0} --id bad`)
	return r
}

func TestCallsAreListedAndTheirInputsRead(t *testing.T) {
	startHalving(t)
	for line, want := range map[string]string{
		"calls": "bad good", "calls ten --state failed": "bad", "calls --since 1h --limit 1": "bad",
		"calls --until 7d": "", "calls --caller nobody": "",
	} {
		var ids []string
		for row := range strings.Lines(exits(t, 0, line).stdout) {
			ids = append(ids, strings.Fields(row)[0])
		}
		if got := strings.Join(ids[1:], " "); got != want {
			t.Errorf("qilbee %s lists %q, want %q", line, got, want)
		}
	}
	exits(t, 0, "calls --all").says("evaluation", "release 1")
	exits(t, 2, "calls --since yesterday").says("--since", "neither an age")
	exits(t, 2, "calls --state wrong").says("failed")
	if got := exits(t, 0, "status good --input").stdout; got != `{"note":"kept","n":5}`+"\n" {
		t.Errorf("the input is %q", got)
	}
}

func TestACallBecomesACase(t *testing.T) {
	r := startHalving(t)
	write(t, "next/ten.py", halving+"# again\n")
	exits(t, 0, "push next/ten.py")
	var earlier contracts.Evaluation
	if err := json.Unmarshal([]byte(exits(t, 0, "eval ten --json").stdout), &earlier); err != nil {
		t.Fatal(err)
	}
	exits(t, 0, "case add ten --from good").says("expects 2.0", "holds 2 cases")
	exits(t, 0, "case add ten --from good").says("already holds")
	exits(t, 2, "case add ten --from good --expect 3").says("--replace-cases")
	exits(t, 2, "publish ten --decision "+earlier.ID).says("a case was added")
	exits(t, 0, "ship ten.py --cases ten.jsonl").says("release 2")

	exits(t, 0, "case add ten --from bad").says("must succeed", "the current release fails")
	exits(t, 2, "case add ten --from bad --raises ZeroDivisionError").says("no revision could pass both")
	exits(t, 1, "ship ten.py --cases ten.jsonl").says("ZeroDivisionError")
	exits(t, 1, "ship ten.py --cases ten.jsonl --dry-run").says("ZeroDivisionError")
	exits(t, 0, "pull pulled")
	exits(t, 0, "ship ten.py --cases ten.jsonl --replace-cases").says("release 3")
	exits(t, 0, "case add ten --from bad --raises ZeroDivisionError").says("holds 2 cases")
	exits(t, 0, "audit").says("case.add")

	exitsWith(t.Context(), t, 0, "a-long-secret-value", "secret set KEY")
	exits(t, 0, `call ten {"n":2,"note":"a-long-secret-value"} --id leaky`)
	exits(t, 2, "case add ten --from leaky").says("holds the secret KEY")

	exits(t, 0, "erase --invocation bad --yes")
	exits(t, 2, "status bad --input").says("was erased")
	exits(t, 2, "case add ten --from bad").says("was erased")
	if held, err := r.Client.VisibleSuite(t.Context(), "ten"); len(held.Cases) != 1 {
		t.Errorf("after the erasure, the tool holds %+v: %v", held, err)
	}

	grant := contracts.Grant{Subject: "other", Scopes: []string{"*"}, Capabilities: []contracts.Capability{"publish"}}
	key, err := r.Client.CreateKey(t.Context(), client.NewID(), grant)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("QILBEE_TOKEN", key.Token)
	exits(t, 2, "case add ten --from good").says("read")
}

func TestAnAddedCaseKeepsItsFiles(t *testing.T) {
	startRig(t, qilbeetest.Options{})
	write(t, "upper.py", `from pathlib import Path
def run(page: Path) -> Path:
    'Change a page to upper case.'
    Path("out.txt").write_text(page.read_text().upper())
    return Path("out.txt")
`)
	write(t, "a.txt", "a")
	write(t, "big.txt", strings.Repeat("b", contracts.MaxPayloadBytes/4))
	write(t, "upper.jsonl", `{"input": {"page": {"$file": "a.txt"}}, "succeeds": true}`)
	exits(t, 0, "ship upper.py --cases upper.jsonl")
	exits(t, 0, "call upper --file page=big.txt --id big")
	exits(t, 0, "status big --input").says("sha256:")
	exits(t, 0, "case add upper --from big").says("holds 2 cases")
	exits(t, 0, "ship upper.py --cases upper.jsonl").says("release 2")
}
