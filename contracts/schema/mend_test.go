package schema

import "testing"

func TestMend(t *testing.T) {
	compiled, err := Compile("the schema", []byte(`{"type": "object", "required": ["needed"], "properties": {
		"needed": {"type": "integer"}, "höhe": {"type": "number"}, "any": {}, "level": {"enum": [1, 2]},
		"either": {"type": ["integer", "string"]}, "stock": {"additionalProperties": {"type": "integer"}},
		"points": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/point"}}, {"type": "null"}]}},
		"$defs": {"point": {"type": "object", "properties": {"x": {"type": "integer"}, "on": {"type": "boolean"}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for input, want := range map[string]string{
		`{"needed":" 9007199254740993 ","level":"2"}`: `{"needed":9007199254740993,"level":2}`,
		`{"hohe":"1.50"}`:                                  `{"höhe":1.50}`,
		`{"hohe":1,"höhe":2}`:                              "",
		`{"any":"1","either":"1","unknown":"1"}`:           "",
		`{"needed":null,"any":null,"points":null}`:         "",
		`{"hohe":null,"level":null}`:                       `{}`,
		`{"points":"[{\"x\":\"1\",\"on\":null},\"{}\"]"}`:  `{"points":[{"x":1},{}]}`,
		`{"points":[{"on":"true"},null]}`:                  `{"points":[{"on":true},null]}`,
		`{"stock":{"ink":"1","toner":null}}`:               `{"stock":{"ink":1,"toner":null}}`,
		`{"points":[]}`:                                    "",
		`{"needed":"[1]","level":"","points":"[1],\"a\""}`: "",
		`{"needed":"1","needed":"2"}`:                      "",
		`[]`:                                               "",
		``:                                                 "",
	} {
		if want == "" {
			want = input
		}
		if got := compiled.Mend([]byte(input)); string(got) != want {
			t.Errorf("%s became %s; want %s", input, got, want)
		}
	}
}
