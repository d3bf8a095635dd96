package scriptblock_test

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/scriptblock"
	"github.com/qilbee-tools/platform/internal/seeded"
)

var (
	python = scriptblock.Syntax{Comment: "#", CheckRequirement: func(string) error { return nil }}

	// pep723 is the expression that PEP 723 gives, for the type "script".
	pep723     = regexp.MustCompile(`(?m)^# /// script\n((?:#(?: .*)?\n)*)# ///$`)
	comment    = regexp.MustCompile(`(?m)^# ?`)
	lineEnding = regexp.MustCompile(`(?m)[ \t\r]+$`)
)

func inBlock(content string) string {
	return "# /// script\n# " + strings.ReplaceAll(content, "\n", "\n# ") + "\n# ///\nimport a\n"
}

// readByThePEP gives a source's TOML, the table [tool.qilbee] in it, and the rest of the source.
func readByThePEP(source string) (document, qilbee map[string]any, rest string, err error) {
	source = lineEnding.ReplaceAllString(strings.TrimPrefix(source, "\ufeff"), "")
	document = map[string]any{}
	if at := pep723.FindStringSubmatchIndex(source); at != nil {
		err = toml.Unmarshal([]byte(comment.ReplaceAllString(source[at[2]:at[3]], "")), &document)
		source = source[:at[2]] + source[at[3]:]
	}
	tool, _ := document["tool"].(map[string]any)
	qilbee, _ = tool["qilbee"].(map[string]any)
	// The rest of the document is compared without these tables, which may be left empty or out.
	if delete(tool, "qilbee"); len(tool) == 0 {
		delete(document, "tool")
	}
	return document, qilbee, source, err
}

func FuzzParseSettings(f *testing.F) {
	seeds := []string{
		inBlock("dependencies = [\"a\", 'b']\nrequires-python = \">=3\"\n\n[tool.qilbee]\nprofile = \"big\"\n" +
			"hosts = [\n  \"api.test\", # why\n]\nsecrets = [\"KEY\"]\ncommand = true\n[tool.other]\nhosts = 1"),
		inBlock(`tool = {qilbee = {hosts = ["a.test"], calls = ["b"], "files" = ["*.csv"]}, uv = {}}`),
		inBlock("tool.qilbee = {\n  files = [] # a, b\n  , calls = [],\n  command = false\n}"),
		"\ufeff" + inBlock("note = '''\n///\n'''\n[tool]\nqilbee.profile = \"\"\"\nbig\"\"\"\nqilbee.calls = []"),
		"#!/bin/sh\n" + inBlock("[tool.qilbe]\nhosts = []\n[[tool.uv.index]]"),
		inBlock("[tool.qilbee]\n'" + strings.Repeat("é.", 40) + "' = 1"),
	}
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, source string) {
		settings, err := python.ParseSettings(source)
		document, qilbee, rest, errTOML := readByThePEP(source)
		if err != nil {
			var line int
			fmt.Sscanf(err.Error(), "line %d:", &line)
			if !errors.Is(err, contracts.InvalidSource) || line < 1 || line > 1+strings.Count(source, "\n") ||
				(errTOML == nil && strings.Contains(err.Error(), "is not valid TOML")) {
				t.Errorf("got %v, want a true refusal of one of its lines", err)
			}
			return
		}
		if errTOML != nil {
			t.Fatalf("it is accepted, but: %v", errTOML)
		}
		same := func(name string, got, want any) {
			if want != nil && fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
		same("dependencies", settings.Dependencies, document["dependencies"])
		same("whether it states hosts", settings.StatesHosts, qilbee["hosts"] != nil)
		for key, got := range map[string]any{
			"profile": settings.Profile, "files": settings.Files, "command": settings.Command,
			"calls": settings.Calls, "secrets": settings.Secrets,
		} {
			same(key, got, qilbee[key])
		}

		// An executor gets the same lines, less the platform's settings.
		for _, key := range []string{"profile", "hosts", "files", "command"} {
			delete(qilbee, key)
		}
		gotDocument, gotQilbee, gotRest, err := readByThePEP(settings.ExecutorSource)
		same("the executor's source",
			[]any{gotDocument, gotQilbee, gotRest, err, strings.Count(settings.ExecutorSource, "\n")},
			[]any{document, qilbee, rest, nil, strings.Count(source, "\n")})
	})
}

func TestMemoryGrowsInProportionToTheBlock(t *testing.T) {
	allocated := func(content string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		python.ParseSettings(inBlock("tool.qilbee.command = true\n" + content))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	for name, content := range map[string]func(n int) string{
		"a long path":   func(n int) string { return strings.Repeat("a.", n) + "a = 1" },
		"nested tables": func(n int) string { return strings.Repeat("a = {", n) + strings.Repeat("}", n) },
		"many keys in a deep table": func(n int) string {
			lines := []string{"[" + strings.Repeat("a.", n) + "a]"}
			for i := range n {
				lines = append(lines, fmt.Sprintf("k%d = {}", i))
			}
			return strings.Join(lines, "\n")
		},
	} {
		if small, large := allocated(content(200)), allocated(content(2000)); large > 30*small {
			t.Errorf("%s: ten times the text takes %d times the memory", name, large/small)
		}
	}
}
