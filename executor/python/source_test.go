package python_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func TestLiteralDoctestsBecomeCases(t *testing.T) {
	for name, test := range map[string]struct{ source, want string }{
		"kept": {`def run(a: int, b: tuple[str, ...] = (), *, data: bytes = b"", **more):
    """>>> run(1, ("x",), extra=None)
    {1: (2.0, {"b", "a"})}
    >>> run(a=-2, data=b"hi")
    Traceback (most recent call last):
        ...
    decimal.InvalidOperation: no
    """
    raise SystemExit("a doctest ran")`,
			`[{"input": {"a": 1, "b": ["x"], "extra": null}, "expected": {"1": [2.0, ["a", "b"]]}}, {"input": {"a": -2, "data": "hi"}, "raises": "InvalidOperation"}]`},
		"skipped": {`from datetime import date
def run(a=0, text: str = "", on: date = None, *rest):
    """
    >>> run(1)  # doctest: +SKIP
    1
    >>> run(1 + 1)
    2
    >>> run(3) + 1
    4
    >>> abs(5)
    5
    >>> run((1, 2))
    1
    >>> run({1: 2})
    1
    >>> run(1e999)
    1
    >>> run(text=6)
    6
    >>> run(on="2024-01-02")
    1
    >>> run(1, "", None, 4)
    1
    >>> run(unknown=1)
    1
    >>> run(7)
    Decimal('7')
    >>> run(8)  # doctest: +ELLIPSIS
    'a...'
    >>> run(9)
    >>> run(10)
    b'x'
    >>> run(11)
    True
    """`, `[{"input": {"a": 11}, "expected": true}]`},
		"printed":   {"def run() -> None:\n    '''>>> run()\n    1'''", `null`},
		"module":    {"'''>>> run([1])\n1'''\ndef run(a):\n    'No examples.'", `[{"input": {"a": [1]}, "expected": 1}]`},
		"own first": {"'''>>> run(1)\n1'''\ndef run(a):\n    '''>>> run(2)\n    2'''", `[{"input": {"a": 2}, "expected": 2}]`},
		"malformed": {"def run(a):\n    '''\n    >>>run(1)\n    1\n\n    >>> run(\n    2\n\n    >>> run(3)\n    3\n    '''", `[{"input": {"a": 3}, "expected": 3}]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			described, err := newRig(t, bestAvailable).describe(test.source, "")
			got, _ := strictjson.Marshal(described.Examples)
			if len(described.Examples) == 0 {
				got = []byte("null")
			}
			if err != nil || !strictjson.Equal(got, []byte(test.want), 0) {
				t.Errorf("got %s, %v; want %s", got, err, test.want)
			}
		})
	}
}

func TestSourceIsCheckedBeforeItIsImported(t *testing.T) {
	const declaresChild = "# /// script\n# [tool.qilbee]\n# calls = [\"child\"]\n# ///\n"
	for name, test := range map[string]struct {
		source string
		says   []string
	}{
		"every missing import": {"raise SystemExit('imported')\nimport json, PIL.Image\nimport yaml\ndef f():\n    from my_lib.sub import x", []string{
			"line 2 imports PIL, ", "add --with pillow,", "line 5 imports my_lib, ", "add --with my-lib,",
			"line 3 imports yaml, which is not in the standard library or the tool's packages: add --with pyyaml, or list it under dependencies in the inline metadata",
		}},
		"by name":                 {"import importlib\ndef f(): importlib.import_module('bs4')", []string{"--with beautifulsoup4"}},
		"relative":                {"def f():\n    from .helpers import x", []string{"line 2 imports .helpers, which is not among the tool's modules"}},
		"another platform's":      {"def f():\n    import winreg", []string{"this Python's standard library lacks"}},
		"wrong exception":         {"def f():\n    try: import yaml\n    except KeyError: pass", []string{"--with pyyaml"}},
		"defined inside a try":    {"try:\n    def f(): import yaml\nexcept ImportError: pass", []string{"--with pyyaml"}},
		"decorated":               {"import functools\n@functools.cache\ndef f(): import yaml", []string{"--with pyyaml"}},
		"missing fallback":        {"def f():\n    try: import ujson\n    except ImportError: import simplejson", []string{"--with simplejson"}},
		"else of a guard":         {"import typing\nif typing.TYPE_CHECKING: pass\nelse: import yaml", []string{"--with pyyaml"}},
		"caught":                  {"try: import yaml\nexcept (OSError, ImportError): pass\nelse: import yaml.nodes\ntry: import bs4\nexcept: pass", nil},
		"unneeded fallback":       {"try: import json\nexcept ImportError: import simplejson", nil},
		"suppressed":              {"import contextlib\nwith contextlib.suppress(ImportError): import yaml", nil},
		"for type checkers":       {"from typing import TYPE_CHECKING\nif TYPE_CHECKING: import yaml", nil},
		"by platform and version": {"import os, sys\nNT = os.name == 'nt'\nif NT: import winreg\nif sys.version_info >= (3,): pass\nelse: import urllib2", nil},
		"main block":              {"import os.path\nif __name__ == '__main__':\n    import click", nil},
		"undeclared child": {declaresChild + "from qilbee import call as ask\nimport qilbee\ndef f():\n    ask('child', {})\n    ask('other', {})\n    qilbee.call('third', {})", []string{
			"line 9 calls the tool 'other'", "line 10 calls the tool 'third'", "`calls = [\"child\", \"other\", \"third\"]` under `[tool.qilbee]` in the `# /// script` block",
		}},
		"declared or computed child": {declaresChild + "from qilbee import call\ndef f(name): call('child', {}), call(name, {})", nil},
		"another call":               {"from subprocess import call\ndef f(): call('ls')", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := newRig(t, bestAvailable).describe(test.source+"\ndef run(): pass\n", "")
			if (test.says == nil && err != nil) || (test.says != nil && !errors.Is(err, contracts.InvalidSource)) {
				t.Fatalf("got %v", err)
			}
			for _, part := range test.says {
				if !strings.Contains(err.Error(), part) {
					t.Errorf("%v\ndoes not say %q", err, part)
				}
			}
		})
	}
}
