package language_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/qilbee/language"
)

type folder map[string]string

func (f folder) Has(path string) bool {
	_, found := f[path]
	return found
}

func (f folder) Read(path string) (string, error) { return f[path], nil }

func (folder) Encloses(string) bool { return false }

var neighbours = folder{
	"a.py": "", "b.py": "", "é.py": "", "tool.py": "import b", "calendar.py": "", "my_client.py": "",
	"chain.py": "import chain, tool\nfrom ns.deep import leaf", "a/x.py": "", "pkg.py": "",
	"pkg/__init__.py": "__all__ = [\n 'one',\n]", "pkg/one.py": "", "pkg/two.py": "from . import one",
	"pkg/sub/up.py": "from ..two import x", "pkg/out.py": "from ... import a", "pkg/a.py": "",
	"pkg/absolute.py": "import a", "ns/deep/leaf.py": "", "ns/other.py": "", "__init__.py": "__all__ = ['b']",
}

func findModules(source string) (language.FoundModules, error) {
	return language.Default().FindModules(
		language.ModuleSearch{File: "tool.py", Source: source, Packages: []string{"My-Client>=2"}, Folder: neighbours},
	)
}

func TestPythonsModulesAreThoseThatItImports(t *testing.T) {
	for source, want := range map[string]string{
		"import os, a as x, b":                           "a.py b.py",
		"x = 1; import a; y = b":                         "a.py",
		"def f():\r\n\tif x: import é\r\n":               "é.py",
		"import \\\r\n a, \\\n b":                        "a.py b.py",
		"import a\nb":                                    "a.py",
		"from a import b, x":                             "a.py",
		"def f():\n  yield from b\n  import a":           "a.py",
		"raise E from b; import a":                       "a.py",
		"# import a\nx = '#'; import b":                  "b.py",
		"'''\nimport a\n\\''''\nimport b":                "b.py",
		`x = r"\" import a"; y = f"{x["k"]}"; import b`:  "b.py",
		"x = 'a \\\nimport a'":                           "",
		"\"\"\"never closed\nimport a":                   "",
		"important = reimport.a":                         "",
		"import A, tool":                                 "",
		"import chain":                                   "chain.py ns/deep/leaf.py",
		"import ns":                                      "",
		"import pkg":                                     "pkg/__init__.py",
		"from pkg import *":                              "pkg/__init__.py pkg/one.py",
		"from pkg import ( # a\n f as a,\n two\n ,\n)":   "pkg/__init__.py pkg/one.py pkg/two.py",
		"import pkg . sub.up":                            "pkg/__init__.py pkg/one.py pkg/sub/up.py pkg/two.py",
		"import pkg.absolute":                            "a.py pkg/__init__.py pkg/absolute.py",
		"from.import a\nfrom .b import c":                "a.py b.py",
		"from . import a, VERSION":                       "__init__.py a.py",
		"from . import *":                                "__init__.py b.py",
		"importlib.import_module(\n'a'\n)":               "a.py",
		`import_module(name="a"), __import__("b")`:       "a.py b.py",
		`import_module(".one", package="pkg")`:           "pkg/__init__.py pkg/one.py",
		`import_module(a), import_module("b" + x)`:       "",
		`import_module("../a"), import_module("pkg/a")`:  "",
		"import calendar\nfrom my_client import connect": "",
	} {
		found, err := findModules(source)
		if got := strings.Join(slices.Sorted(maps.Keys(found.Modules)), " "); err != nil || got != want {
			t.Errorf("%q gave %q (%v), want %q", source, got, err, want)
		}
	}
}

func TestAFileWithAStandardOrInstalledNameIsReported(t *testing.T) {
	found, _ := findModules("import json, calendar, my_client")
	if want := []string{"calendar.py", "my_client.py"}; !slices.Equal(found.Shadowed, want) {
		t.Errorf("got %q, want %q", found.Shadowed, want)
	}
}

func TestAnImportThatLeavesTheFolderIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		"from ..shared import x": "tool.py imports ..shared: that is outside",
		"import pkg.out":         "pkg/out.py imports ...: that is outside",
	} {
		if _, err := findModules(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", source, err)
		}
	}
}
