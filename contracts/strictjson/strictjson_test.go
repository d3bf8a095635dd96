package strictjson_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func TestCheck(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for value, want := range map[string]string{
		nested(128):                 "",
		nested(129):                 "limit of 128 levels",
		strings.Repeat("9", 20_000): "",
		strings.Repeat("9", 20_001): "limit of 20000 characters",
		`[1e308, 5e-324, -0.0]`:     "",
		`{"a": [1e309]}`:            `at "/a/0" that is outside the range`,
		`1e-999999`:                 "outside the range",
		`{"a": 1, "a": 2}`:          "duplicate",
		`"\ud800"`:                  "surrogate",
		`{} {}`:                     "more follows",
		``:                          "empty",
		`{"a": `:                    "not valid JSON",
	} {
		err := strictjson.Check("it", []byte(value))
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("Check(%.40s) = %v, want %q", value, err, want)
		}
	}
}

func TestEqual(t *testing.T) {
	for _, test := range []struct {
		a, b      string
		tolerance float64
		want      bool
	}{
		{`1`, `1.0`, 0, true},
		{`100`, `1e2`, 0, true},
		{`0.1`, `0.10000000000000001`, 0, true},
		{`{"a":1,"b":[2]}`, `{"b":[2.0],"a":1}`, 0, true},
		{`true`, `1`, 1, false},
		{`"1"`, `1`, 0, false},
		{`null`, `[]`, 0, false},
		{`[]`, `{}`, 0, false},
		{`[1,2]`, `[2,1]`, 0, false},
		{`{"a":null}`, `{"b":null}`, 0, false},
		{`9007199254740993`, `9007199254740992`, 0, false},
		{`9007199254740993`, `9007199254740992.0`, 0, false},
		{`0.3`, `0.30000000000000004`, 0, false},
		{`[0.3]`, `[0.30000000000000004]`, 1e-9, true},
		{`1`, `1.11`, 0.1, false},
	} {
		for _, pair := range [][2]string{{test.a, test.b}, {test.b, test.a}} {
			if got := strictjson.Equal([]byte(pair[0]), []byte(pair[1]), test.tolerance); got != test.want {
				t.Errorf("Equal(%s, %s, %v) = %v", pair[0], pair[1], test.tolerance, got)
			}
		}
	}
}

func TestRawValuesSurviveARoundTrip(t *testing.T) {
	const document = `{"raw":{"z":3.0,"a":[9007199254740993,-0.0,1E+2],"<":"a\u0000b"},"null":null}`
	var decoded struct {
		Raw    json.RawMessage `json:"raw"`
		Null   json.RawMessage `json:"null,omitzero"`
		Absent json.RawMessage `json:"absent,omitzero"`
	}
	if err := strictjson.UnmarshalRequest([]byte(document), &decoded); err != nil {
		t.Fatal(err)
	}
	if got, err := strictjson.Marshal(decoded); err != nil || string(got) != document {
		t.Errorf("got %s, %v", got, err)
	}
}
