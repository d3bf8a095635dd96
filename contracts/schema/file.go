package schema

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const fileForms = `a file is {"name", "text"}, {"name", "base64"}, or the unchanged ` +
	`{"name", "media_type", "size", "digest"} of an upload or an earlier result, with no other key`

// isMalformedFile reports whether an error is about an object where the only objects allowed are the forms of a file.
func (s *Schema) isMalformedFile(invalid *jsonschema.ValidationError) bool {
	if _, ok := invalid.ErrorKind.(*kind.AnyOf); !ok || !slices.ContainsFunc(invalid.Causes, lacksMember) {
		return false
	}
	choices, _ := member(s.at(invalid.SchemaURL), "anyOf").([]any)
	var forms []string
	for _, choice := range choices {
		if kind, ok := member(choice, "type").(string); ok && kind != "object" {
			continue
		}
		required, _ := member(choice, "required").([]any)
		last, _ := member(required, strconv.Itoa(len(required)-1)).(string)
		forms = append(forms, last)
	}
	return slices.Equal(forms, []string{"base64", "text", "digest"})
}

func lacksMember(invalid *jsonschema.ValidationError) bool {
	_, lacks := invalid.ErrorKind.(*kind.Required)
	return lacks || slices.ContainsFunc(invalid.Causes, lacksMember)
}

// at returns the part of the schema's document that a URL points to, or nil.
func (s *Schema) at(address string) any {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil
	}
	part, _ := strictjson.Decode(s.document) // it has been compiled
	for _, token := range strings.Split(parsed.Fragment, "/")[1:] {
		part = member(part, strings.NewReplacer("~1", "/", "~0", "~").Replace(token))
	}
	return part
}

func member(value any, key string) any {
	switch value := value.(type) {
	case map[string]any:
		return value[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(value) {
			return value[i]
		}
	}
	return nil
}
