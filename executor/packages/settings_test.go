package packages_test

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
)

func scriptWith(block string) string {
	return "# /// script\n# " + strings.ReplaceAll(block, "\n", "\n# ") + "\n# ///\ndef run(): pass\n"
}

func TestSettingsInEachFormOfTOML(t *testing.T) {
	for _, block := range []string{
		"[tool.qilbee]\nprofile = 'roomy'\nhosts = ['a.example']\ncalls = ['child']",
		"[tool.qilbee]\n\"hosts\" = [\n  'A.example', # é, \n]\ncalls = ['child']\nprofile = '''roomy''' # why",
		"tool.qilbee.profile = 'roomy'\ntool.qilbee.calls = ['child']\ntool.qilbee.hosts = ['a.example:443']",
		"[tool]\nqilbee = {profile = 'roomy', calls = ['child'], hosts = ['a.example']}\n[tool.other]\nhosts = 1",
		"tool = {qilbee = {\nhosts = [\n'a.example'] , # first\nprofile = 'roomy' # second\n, calls = ['child']}}",
	} {
		source := scriptWith(block)
		got, err := packages.ParseSettings(source)
		if err != nil || got.Profile != "roomy" || !slices.Equal(got.Hosts, []string{"a.example:443"}) {
			t.Errorf("%q gave %+v, %v", block, got, err)
		}
		// An executor refuses the platform's keys, and reports lines by their numbers.
		seen, err := packages.ParseMetadata(got.ExecutorSource)
		if err != nil || !slices.Equal(seen.Calls, []string{"child"}) ||
			strings.Count(got.ExecutorSource, "\n") != strings.Count(source, "\n") {
			t.Errorf("an executor is sent %q, and finds %+v, %v", got.ExecutorSource, seen, err)
		}
	}
}

func TestAMistakeInTheSettingsIsNamed(t *testing.T) {
	for block, want := range map[string]string{
		"[tool.qilbee]\nhost = ['a.example']":               `line 3: [tool.qilbee] has no setting "host": it takes profile, hosts,`,
		"[tool.qilbee]\nhosts = 'a.example'":                "line 3: hosts must be a list of strings",
		"[tool.qilbee]\nhosts = ['https://a.example/']":     "no scheme, path or wildcard",
		"[tool.qilbee]\nprofile = ['roomy']":                "line 3: profile must be a string",
		"[tool.qilbee]\nprofile = ''":                       "line 3: ",
		"[tool.qilbee]\nprofile = roomy":                    "line 3: the script block is not valid TOML",
		"[tool.qilbee]\nhosts = [\n]\nsecrets = 'TOKEN'":    "line 5: secrets must be a list of strings",
		"profile = 'roomy'":                                 "line 2: profile belongs under [tool.qilbee]",
		"[tool.Qilbee]":                                     "line 2: the table's name is [tool.qilbee]",
		"[qilbee]\nhosts = ['a.example']":                   "line 2: the table's name is [tool.qilbee]",
		"[tool.qilbee]\nhosts = []\ndependencies = ['six']": "dependencies go above it",
	} {
		got, err := packages.ParseSettings(scriptWith(block))
		if err = cmp.Or(err, got.Misplaced); !errors.Is(err, contracts.InvalidSource) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", block, err, want)
		}
	}
}
