package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Past these, the rest of an input is left as it is.
const (
	maxMendBytes = 1 << 20
	maxMendSteps = 1 << 20
)

// Mend undoes what models do to arguments. It gives properties that Portable renamed their own names, decodes a
// string of JSON where the schema allows no string, and leaves out an optional property that is null and may not be.
// The result depends only on the schema and the input, and may still be invalid.
func (s *Schema) Mend(input json.RawMessage) json.RawMessage {
	if len(input) > maxMendBytes || strictjson.Check("the input", input) != nil || kindOf(input) != "object" {
		return input
	}
	_, renamed := Portable(s.document)
	arguments := parseObject(input)
	for i, argument := range arguments {
		if own, found := renamed[argument.name]; found && arguments.index(own) < 0 {
			arguments[i].name = own
		}
	}
	return new(mender).mend([]*jsonschema.Schema{s.compiled}, arguments.text())
}

type mender struct{ steps int }

// mend takes a value, and the schemas that it must all fit.
func (m *mender) mend(schemas []*jsonschema.Schema, value json.RawMessage) json.RawMessage {
	if len(schemas) == 0 || m.steps > maxMendSteps {
		return value
	}
	if kindOf(value) == "string" && !m.allAllow(schemas, "string") {
		var text string
		_ = strictjson.Unmarshal(value, &text) // it has been checked
		decoded := bytes.TrimSpace([]byte(text))
		if strictjson.Check("the string", decoded) != nil || !m.allAllow(schemas, kindOf(decoded)) {
			return value
		}
		value = decoded
	}
	switch kind := kindOf(value); kind {
	case "object":
		return m.mendObject(m.applying(nil, schemas, kind), parseObject(value))
	case "array":
		return m.mendArray(m.applying(nil, schemas, kind), value)
	}
	return value
}

func (m *mender) mendObject(schemas []*jsonschema.Schema, fields object) json.RawMessage {
	var mended object
	for _, f := range fields {
		var parts []*jsonschema.Schema
		declared, required := false, false
		for _, s := range m.count(schemas) {
			required = required || slices.Contains(s.Required, f.name)
			if part, named := s.Properties[f.name]; named {
				parts, declared = append(parts, part), true
			} else if other, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && s.PatternProperties == nil {
				parts = append(parts, other)
			}
		}
		// A name that no schema declares is a key of a map, and so is data.
		if kindOf(f.value) != "null" || !declared || required || m.allAllow(parts, "null") {
			mended = append(mended, field{f.name, m.mend(parts, f.value)})
		}
	}
	return mended.text()
}

func (m *mender) mendArray(schemas []*jsonschema.Schema, array json.RawMessage) json.RawMessage {
	var items []json.RawMessage
	_ = strictjson.Unmarshal(array, &items) // it has been checked
	for i, item := range items {
		var parts []*jsonschema.Schema
		for _, s := range m.count(schemas) {
			if i < len(s.PrefixItems) {
				parts = append(parts, s.PrefixItems[i])
			} else if s.Items2020 != nil {
				parts = append(parts, s.Items2020)
			}
		}
		items[i] = m.mend(parts, item)
	}
	return encode(items)
}

// count returns the schemas while there are steps left for them.
func (m *mender) count(schemas []*jsonschema.Schema) []*jsonschema.Schema {
	m.steps += len(schemas)
	if m.steps > maxMendSteps {
		return nil
	}
	return schemas
}

// applying gathers every subschema that a value of a kind must fit. A choice counts if no other allows that kind.
func (m *mender) applying(found, schemas []*jsonschema.Schema, kind string) []*jsonschema.Schema {
	for _, s := range m.count(schemas) {
		found = m.applying(append(found, s), conjuncts(s), kind)
		for _, choices := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
			if open := m.allowing(choices, kind); len(open) == 1 {
				found = m.applying(found, open, kind)
			}
		}
	}
	return found
}

func conjuncts(s *jsonschema.Schema) []*jsonschema.Schema {
	if s.Ref == nil {
		return s.AllOf
	}
	return append(slices.Clip(s.AllOf), s.Ref)
}

func (m *mender) allowing(choices []*jsonschema.Schema, kind string) []*jsonschema.Schema {
	return slices.DeleteFunc(slices.Clone(choices), func(s *jsonschema.Schema) bool { return !m.allows(s, kind) })
}

func (m *mender) allAllow(schemas []*jsonschema.Schema, kind string) bool {
	return len(m.allowing(schemas, kind)) == len(schemas)
}

// allows is false only if no value of a kind can fit.
func (m *mender) allows(s *jsonschema.Schema, kind string) bool {
	m.steps++
	isKind := func(value any) bool {
		m.steps++
		text, err := json.Marshal(value) // which, unlike encode, knows json.Number
		return err != nil || kindOf(text) == kind
	}
	isType := func(name string) bool { return name == kind || (name == "integer" && kind == "number") }
	switch {
	case m.steps > maxMendSteps:
		return true
	case s.Bool != nil:
		return *s.Bool
	case s.Types != nil && !slices.ContainsFunc(s.Types.ToStrings(), isType),
		s.Const != nil && !isKind(*s.Const),
		s.Enum != nil && !slices.ContainsFunc(s.Enum.Values, isKind),
		s.AnyOf != nil && len(m.allowing(s.AnyOf, kind)) == 0,
		s.OneOf != nil && len(m.allowing(s.OneOf, kind)) == 0:
		return false
	}
	return m.allAllow(conjuncts(s), kind)
}

// kindOf gives the type of a JSON value, as a schema names it.
func kindOf(value json.RawMessage) string {
	switch bytes.TrimSpace(value)[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}
