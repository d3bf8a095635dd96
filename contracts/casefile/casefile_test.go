package casefile_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts/casefile"
)

const (
	first  = `{"input": {"n": 9007199254740993}, "expected": null}`
	second = `{"id": "x", "input": {}, "raises": "TypeError"}`
)

func TestLayouts(t *testing.T) {
	for _, text := range []string{
		first + "\n" + second,
		"\r\n" + first + "\r\n  \r\n" + second + "\r\n\r\n",
		"[\n  " + first + ",\n  " + second + "\n]\n",
		strings.ReplaceAll(first+"\n"+second, ", ", ",\n  "),
	} {
		cases, err := casefile.Parse([]byte(text))
		if err != nil || len(cases) != 2 || string(cases[0].Input) != `{"n": 9007199254740993}` ||
			string(cases[0].Expected) != "null" || cases[1].Raises != "TypeError" {
			t.Errorf("Parse(%q) = %+v, %v", text, cases, err)
		}
	}
}

func TestRefusalsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		first + "\r\n\r\n" + `{"input": {}, "expected": 1` + "\r\n" + second: "line 3: not valid JSON",
		first + "\n" + `{"input": {}, "expected": True}`:                     "line 2: not valid JSON",
		first + "\n" + `{"input": {}, "expectd": 1}`:                         `line 2: unknown field "expectd"`,
		"[\n" + first + ",\n" + `{"input": {}}` + "\n]":                      "line 3: give exactly one",
		"[\n" + first + "\n]\n" + second:                                     "line 4: more follows",
		"[\n" + first:                                                        "line 2: not valid JSON",
		`{"input": [1], "expected": 1}`:                                      `line 1: "input" must be an object`,
		`{"input": {}, "expected": 1, "tolerance": "1"}`:                     `line 1: the value at "/tolerance" has the wrong type`,
		`{"input": {"a": 1, "a": 2}, "expected": 1}`:                         "line 1: not valid JSON: duplicate",
		"\n\nnull":                         "line 3: a case must be a JSON object",
		" \n":                              "no cases",
		strings.Repeat(second+"\n", 10001): "limit of 10000",
	} {
		if _, err := casefile.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.80q) = %v, want %q", text, err, want)
		}
	}
}

func TestOnlyASharedFileNamesTools(t *testing.T) {
	text := []byte(
		"\n" + `{"tool": "a", "input": {}, "expected": 1}` + "\n" + `{"tool": "b", "input": {}, "raises": "E"}`,
	)
	file, err := casefile.ParseShared(text)
	if err != nil || strings.Join(file.Tools, " ") != "a b" || file.Lines[1] != 3 || file.Cases[1].Raises != "E" {
		t.Errorf("got %+v, %v", file, err)
	}
	if _, err := casefile.Parse(text); err == nil || !strings.Contains(err.Error(), `line 2: "tool" is for a file`) {
		t.Errorf("Parse gave %v", err)
	}
}
