package schema_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
)

func TestCompileRefusals(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	doubling := `"d0": {}`
	for i := 1; i <= 30; i++ {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%[2]d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i-1)
	}
	for document, want := range map[string]string{
		`{"$ref": "file://` + file + `"}`:                          "outside itself",
		`{"$ref": "other.json"}`:                                   "outside itself",
		`{"$ref": "https://json-schema.org/draft/2020-12/schema"}`: "outside itself",
		`{"not": {"$ref": "#"}}`:                                   "refers to itself",
		`{"properties": {"const": {"$ref": "#"}}}`:                 "refers to itself",
		`{"$ref": "#/$defs/d30", "$defs": {` + doubling + `}}`:     "limit of 2000 checks",
		`{"maximum": 1e1000001}`:                                   "outside the range",
		`{"type": "text"}`:                                         "not a valid JSON Schema",
		`{"title": "` + strings.Repeat("x", 64<<10) + `"}`:         "limit of 64 KiB",
	} {
		if _, err := schema.Compile("it", []byte(document)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%.60s) = %v, want %q", document, err, want)
		}
	}
}

func TestValidate(t *testing.T) {
	many := `[` + strings.Repeat("0,", 100_000) + `0]`
	wide := `{"items": {"anyOf": [` + strings.Repeat(`{"type": "string"},`, 500) + `{}]}}`
	arguments := `{"$id": "https://example.com/s", "properties": {"text": {"$ref": "#/$defs/s"}}, "$defs": {"s": {"type": "string"}},
		"required": ["text"], "additionalProperties": false}`
	for _, test := range []struct {
		schema, value string
		code          error
		says          string
	}{
		{arguments, `{"text": "a"}`, nil, ""},
		{arguments, `{"txet": "a"}`, contracts.InvalidInput, `unknown property "txet" (known: text)`},
		{arguments, `{"text": 1}`, contracts.InvalidInput, "at /text: got number, want string"},
		{`{"maximum": 9007199254740992}`, `9007199254740993`, contracts.InvalidInput, "maximum"},
		{`{"type": "integer"}`, `1.0`, nil, ""},
		{`{"minimum": 1}`, `0`, contracts.InvalidInput, "minimum"},
		{`{"exclusiveMinimum": 0}`, `0`, contracts.InvalidInput, "exclusiveMinimum"},
		{`{"exclusiveMaximum": 0}`, `0`, contracts.InvalidInput, "exclusiveMaximum"},
		{`{"multipleOf": 0.1}`, `0.3`, nil, ""},
		{`{"multipleOf": 0.1}`, `0.35`, contracts.InvalidInput, "multipleOf"},
		{`{"maxLength": 1}`, `"😀"`, nil, ""},
		{`{"maxLength": 1}`, `"ab"`, contracts.InvalidInput, "maxLength"},
		{`{"minLength": 1}`, `""`, contracts.InvalidInput, "minLength"},
		{`{"minItems": 1}`, `[]`, contracts.InvalidInput, "minItems"},
		{`{"maxItems": 0}`, `[1]`, contracts.InvalidInput, "maxItems"},
		{`{"minProperties": 1}`, `{}`, contracts.InvalidInput, "minProperties"},
		{`{"maxProperties": 0}`, `{"a": 1}`, contracts.InvalidInput, "maxProperties"},
		{`{"pattern": "^a"}`, `"b"`, contracts.InvalidInput, "pattern"},
		{`{"format": "email"}`, `"only the harness checks a format"`, nil, ""},
		{`{"maximum": 1}`, `1e1000001`, contracts.LimitExceeded, "outside the range"},
		{`{"items": {"type": "integer"}}`, many, nil, ""},
		{wide, `[0]`, nil, ""},
		{wide, many, contracts.LimitExceeded, "steps"},
		{`{"pattern": "(a|bc){900}"}`, `"` + strings.Repeat("a", 1<<20) + `"`, contracts.LimitExceeded, "steps"},
	} {
		compiled, err := schema.Compile("it", []byte(test.schema))
		if err != nil {
			t.Fatal(err)
		}
		err = compiled.Validate("it", []byte(test.value))
		if !errors.Is(err, test.code) || (err != nil && !strings.Contains(err.Error(), test.says)) {
			t.Errorf("%.40s against %.40s = %v, want %v saying %q", test.value, test.schema, err, test.code, test.says)
		}
	}
}

func TestAMalformedFileGetsOneSentence(t *testing.T) {
	const forms = `{"type": "string"},
		{"type": "object", "required": ["base64"], "maxProperties": 2},
		{"type": "object", "required": ["text"], "maxProperties": 2},
		{"type": "object", "required": ["name", "media_type", "size", "digest"]}`
	compiled, err := schema.Compile("it", []byte(`{"properties": {"a/é b": {"anyOf": [`+forms+`]},
		"list": {"items": {"$ref": "#/$defs/file"}}, "either": {"anyOf": [`+forms+`, {"required": ["url"]}]}},
		"$defs": {"file": {"anyOf": [`+forms+`, {"type": "null"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for value, isFile := range map[string]bool{
		`{"a/é b": {"name": "a", "digest": "d"}}`:                   true,
		`{"list": [{"name": "a", "text": "t", "media_type": "m"}]}`: true,
		`{"list": [1]}`:  false,
		`{"either": {}}`: false,
	} {
		said := compiled.Validate("it", []byte(value)).Error()
		if strings.Contains(said, ": a file is ") != isFile || strings.Contains(said, ";") == isFile {
			t.Errorf("%s gave %s", value, said)
		}
	}
}
