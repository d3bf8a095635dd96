package console

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func TestADifferenceIsTheFirstThatTheRuleSees(t *testing.T) {
	same := func(a, b []byte) bool { return strictjson.Expected(a, b, 0.1) }
	for _, c := range []struct{ left, right, want string }{
		{`{"a": 1, "b": [2]}`, `{"b": [2.05], "a": 1.0}`, `<nil>`},
		{`[1, 2]`, `[1.05, 3]`, `&{/1 0 { 2 } { 3 }}`},
		{`{"a": null}`, `{}`, `&{/a 0 { null } {(absent)  }}`},
		{`[[]]`, `[{}]`, `&{/0 0 { [] } { {} }}`},
		{`[]`, `[{}]`, `&{/0 0 {(absent)  } { {} }}`},
		{`"1"`, `1`, `&{ 0 { "1" } { 1 }}`},
		{`"pay"`, `"p\u0430y"`, `&{ 2 {"p a y"} {"p \u0430 y"}}`},
		{`"aa"`, `"aa\ufe0fa"`, `&{ 3 {"aa  "} {"aa \ufe0fa "}}`},
		{`{"$file": {"size": 1}}`, `{"name": "a", "media_type": "b", "size": 1, "digest": "c"}`, `<nil>`},
	} {
		if got := fmt.Sprint(differenceOf([]byte(c.left), []byte(c.right), same)); got != c.want {
			t.Errorf("%s and %s: got %s, want %s", c.left, c.right, got, c.want)
		}
	}
}

func TestLatencyKeepsACanaryApartFromItsRelease(t *testing.T) {
	calls := []contracts.CallSummary{{Release: new(2), Canary: "c", WallMS: new(int64(900))}, {Release: new(2)}}
	for ms := int64(100); ms > 0; ms-- {
		calls = append(calls, contracts.CallSummary{Release: new(2), WallMS: new(ms)})
	}
	var got string
	for _, row := range latenciesOf(calls) {
		got += fmt.Sprintln(row.Canary, row.Calls, *row.Median, *row.P95, *row.Slowest)
	}
	if want := "true 1 900 900 900\nfalse 100 50 95 100\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
