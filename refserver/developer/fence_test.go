package developer

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/language"
)

var (
	python, _   = language.OfFile("f.py")
	oneFunction = editable{language: python, function: "f"}
)

func TestTheCandidateIsTheLastBlockThatDefinesTheFunction(t *testing.T) {
	for reply, want := range map[string]string{
		"```python\na\n```\nthen\n```Python\nb\n```\n```text\noutput\n```\n```\nmore\n```": "b\n",
		"```\na\n```\n```json\n{}\n```":                                                         "a\n",
		"```py title=x\r\na\r\n```\r\n":                                                         "a\n",
		"1. This:\n   ```python\n   if a:\n       b\n   ```":                                    "if a:\n    b\n",
		"~~~python\na\n```\n~~~":                                                                "a\n```\n",
		"```python\ndef f():\n    r\"\"\"\n    ```\n    \"\"\"\n```":                            "def f():\n    r\"\"\"\n    ```\n    \"\"\"\n",
		"```python\ndef f(): 1\n```\n```python\ndef f(): 2\n```\n```python\ndef ff(): f()\n```": "def f(): 2\n",
		"```\ndef f(): 1\n```\n```python\nf()\n```":                                             "def f(): 1\n",
		"```python\n \n```":                                                                     "",
		"```python\nnever closed":                                                               "",
		"Use ```python``` fences.":                                                              "",
	} {
		if got, _, found := oneFunction.candidateIn(reply); got != want || found != (want != "") {
			t.Errorf("%q gave %q, %v; want %q", reply, got, found, want)
		}
	}
}

func TestNoSourceCanCloseItsFence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(
			rapid.SliceOf(rapid.SampledFrom([]string{"`", "```", "~~~", "\n", " ", "python", "x"})).Draw(t, "parts"),
			"",
		) + "x\n"
		if got, _, _ := oneFunction.candidateIn(fenced(python, source)); got != source {
			t.Fatalf("%q came back as %q", source, got)
		}
	})
}
