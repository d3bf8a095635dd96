package language_test

import (
	"reflect"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

func TestEveryLanguageIsCompleteAndCanBeFound(t *testing.T) {
	for _, l := range language.All() {
		for field, value := range reflect.ValueOf(l).Fields() {
			if value.IsZero() {
				t.Errorf("%s has no %s", l.ID, field.Name)
			}
		}
		if got := language.Of(contracts.Runtime{Harness: l.ID + ".v1"}); got.ID != l.ID {
			t.Errorf("a runtime of %s gave %s", l.ID, got.ID)
		}
		if got, _ := language.OfFile(l.FileName("add")); got.ID != l.ID {
			t.Errorf("a file of %s gave %q", l.ID, got.ID)
		}
	}
}

func TestAnUnknownRuntimeHasTheDefaultLanguage(t *testing.T) {
	for _, harness := range []string{"", "other.v1"} {
		if got := language.Of(contracts.Runtime{Harness: harness}); got.ID != language.Default().ID {
			t.Errorf("the harness %q gave %s", harness, got.ID)
		}
	}
}

func TestIsToolFile(t *testing.T) {
	for name, want := range map[string]bool{
		"add.py": true, "testing.py": true, "my_conftest.py": true, "a[.py": true,
		"_util.py": false, ".add.py": false, "test_add.py": false, "conftest.py": false,
		"add.pyc": false, "add.cases.jsonl": false,
	} {
		if got := language.IsToolFile(name); got != want {
			t.Errorf("%s gave %t", name, got)
		}
	}
}

func TestPythonsDefaultFunction(t *testing.T) {
	python, _ := language.OfFile("f.py")
	for source, want := range map[string]string{
		"def run(): ...\nasync def add_up(): ...":      "add_up",
		"def other(): ...\ndef run(): ...":             "run",
		"def _a(): ...\ndef main(): ...\ndef b(): ...": "b",
		"def a(): ...\ndef b(): ...":                   "",
		"class A:\n    def run(self): ...":             "",
	} {
		if got := python.DefaultFunction("add-up", source); got != want {
			t.Errorf("%q gave %q, want %q", source, got, want)
		}
	}
}
