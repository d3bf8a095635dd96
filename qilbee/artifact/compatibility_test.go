package artifact_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

func arguments(required, properties string) string {
	return fmt.Sprintf(
		`{"type": "object", "required": [%s], "properties": {%s}, "additionalProperties": false}`, required, properties,
	)
}

func TestBreaks(t *testing.T) {
	const text, optional = `{"type": "string"}`, `{"anyOf": [{"type": "string"}, {"type": "null"}]}`
	one := arguments(`"a"`, `"a": `+text)
	for _, test := range []struct {
		inputs, outputs [2]string
		want            string
	}{
		{inputs: [2]string{one, arguments(``, `"a": {"type": "string", "default": "x"}, "b": {}`)}},
		{inputs: [2]string{one, arguments(`"a"`, `"a": `+optional)}},
		{inputs: [2]string{`{"type": "integer"}`, `{"type": "number"}`}},
		{inputs: [2]string{`{"enum": ["x"]}`, `{"enum": ["y", "x"]}`}, outputs: [2]string{text, `{"enum": ["x"]}`}},
		{outputs: [2]string{`{}`, text}},
		{outputs: [2]string{`{"type": "array", "items": ` + optional + `}`, `{"type": "array", "prefixItems": [` + text + `], "maxItems": 1}`}},
		{inputs: [2]string{one, arguments(`"a", "b"`, `"a": `+text+`, "b": {}`)}, want: `input["b"] is stricter than before`},
		{inputs: [2]string{one, arguments(`"b"`, `"b": `+text)}, want: `input["a"] is stricter than before; input["b"] is stricter than before`},
		{inputs: [2]string{arguments(``, `"a": {"items": {}}`), arguments(``, `"a": {"items": `+text+`}`)}, want: `input["a"][] is stricter than before`},
		{inputs: [2]string{`{}`, `{"not": {"type": "null"}}`}, want: `input is stricter than before`},
		{inputs: [2]string{`{"exclusiveMinimum": 0, "maximum": 5}`, `{"minimum": 0, "exclusiveMaximum": 6}`}},
		{inputs: [2]string{`{"multipleOf": 0.3, "maxLength": 2}`, `{"multipleOf": 0.1, "maxLength": 3}`}},
		{inputs: [2]string{
			`{"items": {"patternProperties": {"^a": {"description": "old"}}, "ge": "2020-01-01"}, "examples": [1]}`,
			`{"items": {"patternProperties": {"^a": {"description": "new"}}, "ge": "2020-01-01", "deprecated": true}}`,
		}},
		{inputs: [2]string{arguments(``, `"description": {}`), arguments(``, ``)}, want: `input["description"] is stricter than before`},
		{inputs: [2]string{`{"minimum": 0}`, `{"exclusiveMinimum": 0}`}, want: `input is stricter than before`},
		{inputs: [2]string{`{"maximum": 500}`, `{"maximum": 499}`}, want: `input is stricter than before`},
		{inputs: [2]string{`{"multipleOf": 2}`, `{"multipleOf": 4}`}, want: `input is stricter than before`},
		{inputs: [2]string{text, `{"type": "string", "minLength": 1}`}, want: `input is stricter than before`},
		{outputs: [2]string{`{"exclusiveMaximum": 1}`, `{"maximum": 1}`}, want: `output is looser than before`},
		{outputs: [2]string{text, optional}, want: `output is looser than before`},
	} {
		signature := func(i int) contracts.Signature {
			return contracts.Signature{
				InputSchema:  []byte(cmp.Or(test.inputs[i], `{}`)),
				OutputSchema: []byte(cmp.Or(test.outputs[i], `{}`)),
			}
		}
		if got := strings.Join(artifact.Breaks(signature(0), signature(1)), "; "); got != test.want {
			t.Errorf("%v %v: got %q, want %q", test.inputs, test.outputs, got, test.want)
		}
	}
}

func TestAFrameworkTakesOnlyTheParametersThatItLists(t *testing.T) {
	signature := func(properties string) contracts.Signature {
		return contracts.Signature{Framework: "mcp", InputSchema: []byte(`{"properties": {` + properties + `}}`)}
	}
	fewer, more := signature(`"path": {}`), signature(`"path": {}, "dry_run": {"type": "boolean"}`)
	if got := artifact.Breaks(fewer, more); got != nil {
		t.Errorf("a new optional parameter breaks %q", got)
	}
	if got := strings.Join(artifact.Breaks(more, fewer), "; "); got != `input["dry_run"] is stricter than before` {
		t.Errorf("a parameter that goes breaks %q", got)
	}
}

// The validator is the oracle: where no break is reported, it must agree on every sample value.
func TestNoBreakIsMissed(t *testing.T) {
	values := []string{
		`null`,
		`true`,
		`1`,
		`2.5`,
		`7`,
		`"x"`,
		`"long"`,
		`[]`,
		`[1]`,
		`["x", 1]`,
		`{}`,
		`{"a": 1}`,
		`{"a": "x", "b": null}`,
		`{"b": [1]}`,
	}
	var draw func(t *rapid.T, depth int) string
	draw = func(t *rapid.T, depth int) string {
		forms := []string{
			`{}`,
			`true`,
			`false`,
			`{"type": "integer"}`,
			`{"type": ["number", "null"]}`,
			`{"type": "string", "maxLength": 2}`,
			`{"enum": [1, "x"]}`,
			`{"const": null}`,
			`{"minimum": 2}`,
			`{"minimum": 1, "exclusiveMaximum": 7}`,
			`{"exclusiveMinimum": 1, "description": "more"}`,
			`{"maximum": 7}`,
			`{"multipleOf": 0.5}`,
			`{"multipleOf": 2.5}`,
			`{"required": ["a"]}`,
			`{"anyOf": [@, @]}`,
			`{"items": @}`,
			`{"prefixItems": [@], "items": @, "maxItems": 1}`,
			`{"properties": {"a": @}}`,
			`{"type": "object", "properties": {"b": @}, "additionalProperties": @}`,
			`{"not": @}`,
			`{"patternProperties": {"^a": @}, "additionalProperties": false}`,
		}
		if depth == 0 {
			forms = forms[:15]
		}
		form := rapid.SampledFrom(forms).Draw(t, "form")
		for range strings.Count(form, "@") {
			form = strings.Replace(form, "@", draw(t, depth-1), 1)
		}
		return form
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			current, next := []byte(draw(t, 2)), []byte(draw(t, 2))
			if artifact.Breaks(
				contracts.Signature{InputSchema: current}, contracts.Signature{InputSchema: next},
			) != nil {
				continue
			}
			before, _ := schema.Compile("it", current)
			after, _ := schema.Compile("it", next)
			for _, value := range values {
				if before.Validate("it", []byte(value)) == nil && after.Validate("it", []byte(value)) != nil {
					t.Fatalf("%s takes %s, and %s does not", current, value, next)
				}
			}
		}
	})
}
