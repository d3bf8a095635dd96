package schema

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func TestPortableKeepsOrderAndRenames(t *testing.T) {
	got, renamed := Portable([]byte(`{"type": "object", "properties": {"z": {"type": "array"}, "höhe": {}, ` +
		`"Größe (m)": {"maximum": 12345678901234567890}}, "required": ["höhe", "z"]}`))
	want := `{"type":"object","properties":{"z":{"type":"array","items":{}},"hohe":{"title":"höhe"},` +
		`"Grosse_m":{"maximum":12345678901234567890,"title":"Größe (m)"}},"required":["hohe","z"]}`
	if string(got) != want || len(renamed) != 2 || renamed["hohe"] != "höhe" {
		t.Errorf("got %s, %v", got, renamed)
	}
}

func TestPortableNamesDoNotCollide(t *testing.T) {
	long := strings.Repeat("n", 64)
	own := []string{"hohe", "höhe", "hôhe", "高", "宽", "", long, long + "a", long + "b"}
	own = append(own, hashedName("höhe", nil))
	var properties object
	for _, name := range own {
		properties = properties.with(name, object{{"const", encode(name)}}.text())
	}
	portable, renamed := Portable(object{{"type", encode("object")}, {"properties", properties.text()}}.text())
	var got struct {
		Properties map[string]struct{ Const string }
	}
	if err := json.Unmarshal(portable, &got); err != nil || len(got.Properties) != len(own) {
		t.Fatalf("got %s, %v", portable, err)
	}
	valid := regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	for name, property := range got.Properties {
		original, changed := renamed[name]
		if !changed {
			original = name
		}
		if !valid.MatchString(name) || original != property.Const || changed == valid.MatchString(original) {
			t.Errorf("%q is listed as %q, which maps to %q", property.Const, name, original)
		}
	}
}

func TestASchemaWithNoPortableFormIsQuoted(t *testing.T) {
	for _, input := range []string{
		`true`,
		`{"type":"object","anyOf":[{"required":["a"]}]}`,
		`{"type":"object","properties":{"a":true}}`,
		`{"type":"object","properties":{"a":{"x-mcp-header":"A"}}}`,
		`{"type":"object","properties":{"ä":{},"b":{"$ref":"#/properties/ä"}}}`,
	} {
		portable, renamed := Portable([]byte(input))
		var got struct{ Type, Description string }
		err := json.Unmarshal(portable, &got)
		if err != nil || got.Type != "object" || !strings.HasSuffix(got.Description, input) || renamed != nil {
			t.Errorf("%s became %s, %v", input, portable, renamed)
		}
	}
}
