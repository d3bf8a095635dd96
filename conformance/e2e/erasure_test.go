package e2e_test

import (
	"bytes"
	"database/sql"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

const (
	planted = "xyzzy-4471-plugh"

	brittle = `def shout(text: str):
    print("given", text)
    if "-" in text:
        raise ValueError(text)
    return text.upper()
`
	mended = "def shout(text: str):\n    print('given', text)\n    return text.upper() if '-' not in text else text"
	// The platform's refusal of its first child quotes the value.
	relay = `# /// script
# [tool.qilbee]
# calls = ["shout"]
# ///
from qilbee import call, CallError
def relay(words: list[str]):
    try:
        call("shout", {"text": "", words[0]: 1})
    except CallError as refusal:
        print(refusal)
    return [call("shout", {"text": word}) for word in words]
`
	// Its refusal of a case quotes the value too.
	lettersOnly = `{"type": "object", "properties": {"text": {"type": "string", "pattern": "^[a-z]*$"}}}`
	scorer      = "def fair(input, output, expected):\n    '''\n    >>> fair(1, 1, 1)\n    1\n    '''\n    return int(output == expected)"
)

// site is a qilbeed dev, with its database open for searching.
type site struct {
	*terminal
	api   *client.Client
	model *modeltest.Server
	data  string
	db    *sql.DB
}

func onBothSites(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	for _, driver := range []string{"sqlite", "postgres"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			s := site{model: modeltest.Start(t), data: t.TempDir()}
			args := []string{"--model-url", s.model.OpenAIURL, "--model", "scripted"}
			source := "file:" + filepath.Join(s.data, "qilbee.db") + "?_busy_timeout=5000"
			if driver == "postgres" {
				source = postgrestest.URL(t)
				args = append(args, "--database", source)
			}
			server := startDev(t, s.data, args...)
			s.terminal = &terminal{t: t, server: server.Config}
			s.api = server.Client
			s.db = must(sql.Open(driver, source))
			s.db.SetMaxIdleConns(0) // reading SQLite's files would drop an open connection's locks
			t.Cleanup(func() { s.db.Close() })
			test(t, s)
		})
	}
}

func (s site) file(name string, lines ...string) string {
	return writeFile(s.t, s.t.TempDir(), name, strings.Join(lines, "\n"))
}

// kindsWith returns the kinds of the records that hold a value. A call's payloads are told apart by what made the call.
func (s site) kindsWith(value string) []string {
	kinds := map[string]bool{}
	rows := must(s.db.Query(`SELECT kind, id, value FROM records`))
	defer rows.Close()
	for rows.Next() {
		var kind, id string
		var content []byte
		if must(0, rows.Scan(&kind, &id, &content)); !strings.Contains(id+string(content), value) {
			continue
		}
		if maker, _, _ := strings.Cut(id, ":"); kind == "input" || kind == "result" {
			kind += " of " + maker
		}
		kinds[kind] = true
	}
	must(0, rows.Err())
	return slices.Sorted(maps.Keys(kinds))
}

// filesWith searches the executor's journal, and the database if that is SQLite, byte by byte.
func (s site) filesWith(value string) (paths []string) {
	journals := 0
	must(0, filepath.WalkDir(s.data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		if strings.HasPrefix(entry.Name(), "journal") {
			journals++
		}
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(value)) {
			paths = append(paths, path)
		}
		return nil
	}))
	if journals == 0 {
		s.t.Error("no journal was searched")
	}
	return paths
}

func (s site) exports() (all string) {
	for _, e := range must(client.Collect(s.api.Evaluations(s.t.Context(), "shout"))) {
		all += s.run(0, "decision", "export", e.ID)
	}
	return all
}

func (s site) expectGone(value string) {
	s.t.Helper()
	// Files first, before the background can acknowledge a result that the erasure left.
	if files, kinds := s.filesWith(value), s.kindsWith(value); len(files)+len(kinds) > 0 ||
		strings.Contains(s.exports(), value) {
		s.t.Errorf("%s is still in the files %q, the records %q, or an export", value, files, kinds)
	}
}

func TestAnErasedValueIsNowhere(t *testing.T) {
	onBothSites(t, func(t *testing.T, s site) {
		const plain, input, words = `{"input": {"text": "a"}, "expected": "A"}`, `{"text": "` + planted + `"}`, `{"words": ["` + planted + `"]}`
		const own = `{"input": ` + input + `, "expected": "` + planted + `"}`
		const hidden = `{"hidden": true, "input": ` + input + `, "expected": "` + planted + `"}`
		first := decode[contracts.Evaluation](
			t, s.run(0, "ship", s.file("shout.py", brittle), "--cases", s.file("c.jsonl", plain), "--json"),
		)
		s.run(
			0, "ship", s.file("relay.py", relay), "--cases",
			s.file("c.jsonl", `{"input": {"words": ["a"]}, "expected": ["A"]}`),
		)
		s.run(0, "ship", s.file("fair.py", scorer))
		s.run(0, "call", "shout", `{"text": "bystander"}`, "--id", "other")

		// It fails below a composite, and a model repairs that, at its third attempt.
		child := decode[contracts.Receipt](t, s.run(1, "call", "relay", words, "--id", "root", "--json")).Children[0]
		s.model.Add(
			saying("def shout(text: str): raise KeyError(text)"),
			saying("raise SystemExit('"+planted[:5]+"' + '"+planted[5:]+"')"), saying(mended),
		)
		s.run(0, "repair", "shout", "--from", child, "--expect", `"`+planted+`"`, "--ship", "--id", "fix")

		// It is saved as a case of the composite, hidden, and given to a candidate that refuses it.
		saved := s.file("relay.jsonl")
		s.run(0, "try", s.file("relay.py", relay), words, "--save", saved, "--id", "tried")
		s.run(0, "ship", s.file("relay.py", relay), "--cases", saved)
		s.run(0, "ship", s.file("shy.py", mended), "--cases", s.file("c.jsonl", hidden))
		s.run(1, "ship", s.file("shout.py", mended, "# picky"), "--input-schema", s.file("schema.json", lettersOnly))
		s.run(1, "ship", s.file("shy.py", mended), "--input-schema", s.file("schema.json", lettersOnly))

		// It is in a holdout with a scorer, and in the review of a release that refuses it.
		holdout := s.file("holdout.jsonl", own, `{"input": {"text": "b"}, "expected": "B"}`)
		s.run(0, "policy", "set", "shout", "--rule", "paired.v1", "--holdout", holdout, "--scorer", "fair")
		s.run(1, "ship", s.file("shout.py", mended, "# paired"))
		s.run(0, "ship", s.file("lax.py", mended), "--cases", s.file("c.jsonl", plain))
		s.run(0, "policy", "set", "lax", "--rule", "suite.v1", "--review-suite", holdout, "--review-every", "1h")
		s.run(
			0, "ship", s.file("lax.py", mended), "--input-schema", s.file("schema.json", lettersOnly),
			"--allow-breaking",
		)
		sandboxtest.Eventually(
			t, "a review has quoted it", func() bool { return slices.Contains(s.kindsWith(planted), "tool_review") },
		)

		want := []string{
			"attached_cases",
			"development",
			"development_attempt",
			"development_brief",
			"hidden_suite",
			"hidden_trials",
			"input of _child",
			"input of _eval",
			"input of _test",
			"input of root",
			"input of tried",
			"invocation",
			"result of _child",
			"result of _eval",
			"result of _test",
			"result of root",
			"result of tried",
			"suite",
			"tool_review",
			"trials",
		}
		if got := s.kindsWith(planted); !slices.Equal(got, want) || !strings.Contains(s.exports(), planted) {
			t.Fatalf("the value was carried into %q, want %q and an export", got, want)
		}

		s.printed.Reset()
		s.pipe("yes\n", 2, "erase", "--invocation", child)
		s.expectPrinted("give --yes")
		s.run(0, "erase", "--invocation", child, "--yes")
		s.expectPrinted("tools that lost a case: default/relay, default/shout.")
		// Another call with the same input is no copy.
		if got := s.kindsWith(planted); !slices.Equal(
			got, []string{"input of _child", "input of tried", "invocation", "result of _child", "result of tried"},
		) {
			t.Errorf("beside the call that tried it, the value is in %q", got)
		}
		s.run(0, "call", "shout", input, "--id", "last") // whose result the journal still has
		for id, calls := range map[string]int{"tried": 2, "last": 1} {
			if e := decode[contracts.Erasure](
				t, s.run(0, "erase", "--invocation", id, "--yes", "--json"),
			); e.Calls != calls {
				t.Errorf("erasing %s: %+v", id, e)
			}
		}
		s.expectGone(planted)

		if replay := decode[contracts.Receipt](
			t, s.run(1, "call", "relay", words, "--id", "root", "--json"),
		); !replay.PayloadErased || replay.Error != nil ||
			len(replay.Children) != 1 {
			t.Errorf("the replay, which the repaired tool would pass, is %+v", replay)
		}
		s.run(2, "call", "relay", `{"words": ["b"]}`, "--id", "root")
		s.run(2, "repair", "shout", "--from", child)
		s.run(0, "status", "other")
		s.run(0, "audit")
		s.expectPrinted("with another input", "was erased", `"BYSTANDER"`, "erasure.start", "erasure.end")

		// A decision that lost nothing still verifies, and one that did says so.
		s.run(0, "verify", s.file("first.json", s.run(0, "decision", "export", first.ID)))
		s.run(1, "verify", s.file(
			"last.json", s.run(0, "decision", "export", must(s.api.Tool(t.Context(), "shout")).Release.Decision),
		))
		s.expectPrinted("were erased")

		// The tools can be shipped: without the case, with it again, and once the holdout is replaced.
		s.run(0, "ship", s.file("relay.py", relay, "# without"))
		s.run(0, "ship", s.file("shy.py", mended), "--cases", s.file("c.jsonl", plain))
		s.run(2, "ship", s.file("shout.py", mended, "# after"))
		s.expectPrinted("an erasure took part of the holdout")
		remains := s.run(0, "suite", "show", string(must(s.api.Policy(t.Context(), "shout")).Parameters.Holdout))
		s.run(0, "policy", "set", "shout", "--rule", "paired.v1", "--holdout", s.file("remains.jsonl", remains))
		s.run(1, "ship", s.file("shout.py", mended, "# no better"))
		s.run(0, "policy", "set", "shout", "--rule", "suite.v1")
		s.expectGone(planted)
		again := decode[contracts.Evaluation](
			t, s.run(0, "ship", s.file("shout.py", mended, "# after"), "--cases", s.file("c.jsonl", own), "--json"),
		)
		s.run(0, "verify", s.file("again.json", s.run(0, "decision", "export", again.ID)))

		s.run(0, "ship", s.file("shout.py", mended), "--scope", "second", "--cases", s.file("c.jsonl", own))
		s.run(0, "suite", "create", holdout, "--scope", "third")
		s.run(2, "--scope", "second", "erase", "--tenant", "operator", "--yes")
		s.run(2, "--scope", "second", "tenant", "retention", "operator", "--keep", "1m", "--yes")
		s.expectPrinted("does not go with --scope")
		s.run(0, "erase", "--tenant", "operator", "--yes")
		s.expectGone(planted)
		s.expectGone("bystander")
		s.run(0, "call", "relay", `{"words": ["b"]}`)

		must(s.db.Exec(`UPDATE records SET value = $1 WHERE kind = 'suite'`, []byte(`"damaged"`)))
		s.run(1, "erase", "--tenant", "operator", "--yes")
		s.expectPrinted("qilbeed check")
	})
}
