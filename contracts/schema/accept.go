package schema

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
)

// outline is a subschema in the form that checks a value's text, with nothing decoded. It knows the keywords
// that type hints give, and hands a subschema with any other to the validator. It can only accept a value:
// the validator has the last word on whatever it does not accept.
type outline struct {
	// whole, if set, is for the validator, and nothing else is set.
	whole *jsonschema.Schema
	// types is nil for any.
	types      []string
	properties map[string]property
	required   int
	// otherProperties and items are nil for anything.
	otherProperties, items *outline
	// anyOf, if set, is all there is.
	anyOf []*outline
}

type property struct {
	*outline
	required bool
}

// nothing is the schema false.
var nothing = &outline{types: []string{}}

// outlines has one for each subschema, however many refer to it.
type outlines map[*jsonschema.Schema]*outline

func (o outlines) of(s *jsonschema.Schema) *outline {
	if _, known := o[s]; !known && s != nil {
		o[s] = o.build(s)
	}
	return o[s]
}

func (o outlines) build(s *jsonschema.Schema) *outline {
	switch {
	case s.Bool != nil && !*s.Bool:
		return nothing
	case hasOnly(s, "Bool"):
		return nil
	case hasOnly(s, "Ref"):
		return o.of(s.Ref)
	case hasOnly(s, "AnyOf"):
		built := new(outline)
		for _, choice := range s.AnyOf {
			built.anyOf = append(built.anyOf, o.of(choice))
		}
		return built
	case !hasOnly(s, "Types", "Properties", "Required", "AdditionalProperties", "Items2020"):
		return &outline{whole: s}
	}
	built := &outline{properties: map[string]property{}, required: len(s.Required), items: o.of(s.Items2020)}
	if s.Types != nil {
		built.types = s.Types.ToStrings()
	}
	switch others := s.AdditionalProperties.(type) {
	case *jsonschema.Schema:
		built.otherProperties = o.of(others)
	case bool:
		if !others {
			built.otherProperties = nothing
		}
	}
	for _, name := range s.Required {
		built.properties[name] = property{built.otherProperties, true}
	}
	for name, part := range s.Properties {
		built.properties[name] = property{o.of(part), built.properties[name].required}
	}
	return built
}

// annotations are the fields of a compiled schema that refuse nothing.
var annotations = []string{
	"DraftVersion", "Location", "ID", "Anchor",
	"Title", "Description", "Default", "Comment", "ReadOnly", "WriteOnly", "Examples", "Deprecated",
}

// hasOnly looks at every field, so that a keyword which the validator gains is never passed over.
func hasOnly(s *jsonschema.Schema, fields ...string) bool {
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		known := slices.Contains(fields, field.Name) || slices.Contains(annotations, field.Name)
		if field.IsExported() && !known && !value.IsZero() {
			return false
		}
	}
	return true
}

// walk is one check of a text that has passed rawjson.Scan.
type walk struct {
	rawjson.Cursor
	// retries is how many more bytes anyOf may go back over.
	retries int
}

func (o *outline) accepts(text []byte) bool {
	w := walk{Cursor: rawjson.NewCursor(text), retries: 4 * len(text)}
	return w.accept(o)
}

// accept moves past the next value, if it accepts that.
func (w *walk) accept(o *outline) bool {
	switch first := w.Peek(); {
	case o == nil:
		w.Next()
		return true
	case o.whole != nil:
		return o.whole.Validate(w.Decode()) == nil
	case o.anyOf != nil:
		return w.acceptAny(o.anyOf)
	case first == '{':
		return o.allows("object") && w.acceptMembers(o)
	case first == '[':
		return o.allows("array") && w.acceptItems(o.items)
	}
	return o.allowsScalar(w.Next())
}

func (w *walk) acceptAny(choices []*outline) bool {
	start := w.Cursor
	for _, choice := range choices {
		if w.accept(choice) {
			return true
		}
		w.retries -= w.Offset() - start.Offset()
		if w.retries < 0 {
			break
		}
		w.Cursor = start
	}
	return false
}

func (w *walk) acceptMembers(o *outline) bool {
	if len(o.properties) == 0 && o.otherProperties == nil {
		return w.accept(nil)
	}
	missing := o.required
	for w.Enter(); w.More(); {
		known, found := o.properties[string(rawjson.Unquote(w.Next()))]
		if !found {
			known.outline = o.otherProperties
		}
		if known.required {
			missing--
		}
		if !w.accept(known.outline) {
			return false
		}
	}
	return missing == 0
}

func (w *walk) acceptItems(items *outline) bool {
	for w.Enter(); w.More(); {
		if !w.accept(items) {
			return false
		}
	}
	return true
}

func (o *outline) allows(kind string) bool { return o.types == nil || slices.Contains(o.types, kind) }

func (o *outline) allowsScalar(text []byte) bool {
	switch text[0] {
	case '"':
		return o.allows("string")
	case 't', 'f':
		return o.allows("boolean")
	case 'n':
		return o.allows("null")
	}
	return o.allows("number") || (o.allows("integer") && !bytes.ContainsAny(text, ".eE"))
}
