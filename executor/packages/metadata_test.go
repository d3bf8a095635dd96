package packages_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
)

// script puts its first line on line 3 of a source.
func script(lines ...string) string {
	return "import os\n# /// script\n# " + strings.Join(lines, "\n# ") + "\n# ///\n# A comment.\n"
}

func TestMetadataIsRead(t *testing.T) {
	source := script(
		`requires-python = ">=3.10"`, `dependencies = [`, `  "numpy>=2",`, `]`, ``, `[tool.other]`, `note = """`, `///`,
		`"""`, `[tool.uv]`, `exclude-newer = "2020-01-01"`, `[tool.qilbee]`, `calls = ["child"]`, `secrets = ["TOKEN"]`,
	)
	full := packages.Metadata{
		Dependencies:   []string{"numpy>=2"},
		RequiresPython: ">=3.10",
		Calls:          []string{"child"},
		Secrets:        []string{"TOKEN"},
	}
	for source, want := range map[string]packages.Metadata{
		source: full, strings.ReplaceAll(source, "\n", "\r\n"): full,
		"\ufeff# /// script\n# dependencies = ['a']\n# ///": {Dependencies: []string{"a"}},
		"def run(): pass": {}, "# /// script\n# ///\n": {}, "# /// other\n# calls = 1\n# ///\n": {},
	} {
		if diff := cmp.Diff(want, must(packages.ParseMetadata(source))); diff != "" {
			t.Errorf("%q: %s", source, diff)
		}
	}
}

func TestMetadataFaultsNameTheirLine(t *testing.T) {
	for source, says := range map[string]string{
		script(`a = 1`, `dependencies = [numpy]`):              "line 4: the script block is not valid TOML",
		script(`a = 1`, `a = 2`):                               "line 4: the script block is not valid TOML",
		"\n# /// script\n# a = 1\nimport os\n# ///\n":          "line 2: the script block is not closed",
		script(`a = 1`) + script(`b = 1`):                      "line 7: this is a second script block",
		script(`dependencies = "numpy"`):                       "line 3: dependencies must be a list of strings",
		script(`dependencies = ["./local"]`):                   "line 3: a requirement names a URL or a path",
		script(`requires-python = 3.1`):                        "line 3: requires-python must be a string",
		script(`[tool.qilbee]`, `calls = ["a", 1]`):            "line 4: calls must be a list of strings",
		script(`[tool.qilbee]`, `call = ["a"]`):                `line 4: [tool.qilbee] has no setting "call"`,
		script(`tool.qilbee = 1`):                              "line 3: qilbee must be a table",
		script(`secrets = ["A"]`):                              "line 3: secrets belongs under [tool.qilbee]",
		script(`a = 1`, `[tool.uv.sources]`, `b.index = "x"`):  "line 4: remove tool.uv's sources",
		script(`[[tool.uv.index]]`, `name = "x"`):              "line 3: remove tool.uv's index",
		script(`[tool.uv.pip]`, `extra-index-url = ["other"]`): "line 4: remove tool.uv's extra-index-url",
	} {
		t.Run(says, func(t *testing.T) {
			_, err := packages.ParseMetadata(source)
			wantRefusal(t, err, contracts.InvalidSource, says)
		})
	}
}
