package schema

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func TestAnOutlineAgreesWithTheValidator(t *testing.T) {
	parts := []string{
		`true`, `false`, `{}`, `{"title": "a", "default": 1}`, `{"type": "integer"}`, `{"type": ["number", "null"]}`,
		`{"type": "string"}`, `{"type": "boolean"}`, `{"type": "object"}`, `{"type": "array"}`, `{"enum": ["a", 1]}`,
		`{"required": ["a"]}`, `{"minimum": 2}`, `{"type": "array", "prefixItems": [false]}`,
	}
	wrappers := [][2]string{
		{``, ``},
		{`{"items": `, `}`},
		{`{"additionalProperties": `, `}`},
		{`{"properties": {"a": `, `}}`},
		{`{"required": ["a", "b"], "additionalProperties": false, "properties": {"a": `, `, "b": {}}}`},
		{`{"required": ["a"], "additionalProperties": `, `}`},
		{`{"anyOf": [{"items": {"type": "null"}, "type": "array"}, `, `]}`},
		{
			`{"$ref": "#/$defs/x", "$defs": {"x": `,
			`}}`,
		},
		{`{"type": "array", "$ref": "#/$defs/x", "$defs": {"x": `, `}}`},
		{`{"unevaluatedProperties": false, "properties": {"a": `, `}}`},
		{`{"$schema": "http://json-schema.org/draft-07/schema#", "items": `, `}`},
	}
	var values []string
	for _, v := range []string{`1`, `-2.5`, `3e-1`, `"a"`, `"]\""`, `true`, `null`, `[]`, `{}`, `[1]`, `{"a": 1}`} {
		values = append(
			values,
			v,
			` [ null , `+v+` ] `,
			`[`+v+`]`,
			`{"\u0061" : `+v+`}`,
			`{"b":0,"a":`+v+`}`,
			`{"c":`+v+`}`,
		)
	}
	for _, part := range parts {
		for _, wrapper := range wrappers {
			document := wrapper[0] + part + wrapper[1]
			s, err := Compile("it", []byte(document))
			if err != nil {
				t.Fatal(err)
			}
			for _, value := range values {
				decoded, _ := strictjson.Decode([]byte(value))
				if got, want := s.outline.accepts([]byte(value)), s.compiled.Validate(decoded) == nil; got != want {
					t.Errorf("%s accepts %s: %v, want %v", document, value, got, want)
				}
			}
		}
	}
}

func TestTheValidatorDecidesWhatAnOutlineDoesNotAccept(t *testing.T) {
	s, err := Compile("it", []byte(`{"items": {"type": "integer"}}`))
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Validate("it", []byte(`[1, 2.0, 3e2]`)); err != nil {
		t.Error(err)
	}
}
