package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// control is the kind of field that a value gets.
type control string

const (
	jsonControl     control = "json"
	lineControl     control = "line"
	textControl     control = "text"
	integerControl  control = "integer"
	numberControl   control = "number"
	scalarControl   control = "number or text"
	durationControl control = "duration"
	booleanControl  control = "boolean"
	choiceControl   control = "choice"
	dateControl     control = "date"
	timeControl     control = "time"
	momentControl   control = "date-time"
	uuidControl     control = "uuid"
	fileControl     control = "file"
	objectControl   control = "object"
	listControl     control = "list"
)

const (
	// maxLine is the greatest maxLength of a string that gets a single line.
	maxLine = 200
	// maxChoices bounds a menu, which references could otherwise multiply.
	maxChoices = 1000
)

// A shape is what a form needs to know of a schema. What no other control suits is typed as JSON.
type shape struct {
	Control     control
	Description string
	Default     json.RawMessage
	Nullable    bool
	// Choices are JSON.
	Choices []string
	members []memberShape
	item    *shape
}

type memberShape struct {
	shape
	key      string
	required bool
}

// keywords are those of a schema that decide its shape.
type keywords struct {
	Ref         string                     `json:"$ref"`
	Definitions map[string]json.RawMessage `json:"$defs"`
	Type        json.RawMessage            `json:"type"`
	Format      string                     `json:"format"`
	Pattern     string                     `json:"pattern"`
	MaxLength   float64                    `json:"maxLength"`
	Description string                     `json:"description"`
	Default     json.RawMessage            `json:"default"`
	Const       json.RawMessage            `json:"const"`
	Enum        []json.RawMessage          `json:"enum"`
	AnyOf       []json.RawMessage          `json:"anyOf"`
	OneOf       []json.RawMessage          `json:"oneOf"`
	Properties  json.RawMessage            `json:"properties"`
	Required    []string                   `json:"required"`
	Others      json.RawMessage            `json:"additionalProperties"`
	Items       json.RawMessage            `json:"items"`
	PrefixItems json.RawMessage            `json:"prefixItems"`
}

// shapeOf reads an input schema.
func shapeOf(schema json.RawMessage) shape {
	var top keywords
	_ = strictjson.Unmarshal(schema, &top) // read does the same, and minds a failure
	return shapeReader{top.Definitions, map[string]shape{}}.read(schema)
}

type shapeReader struct {
	definitions map[string]json.RawMessage
	// known has each definition once, however many refer to it.
	known map[string]shape
}

func (r shapeReader) read(schema json.RawMessage) shape {
	var k keywords
	if strictjson.Unmarshal(schema, &k) != nil {
		return shape{Control: jsonControl}
	}
	var s shape
	switch choices := slices.Concat(k.AnyOf, k.OneOf); {
	case k.Ref != "":
		s = r.definition(strings.TrimPrefix(k.Ref, "#/$defs/"))
	case k.Const != nil:
		s = choiceOf([]json.RawMessage{k.Const})
	case k.Enum != nil && len(k.Enum) <= maxChoices:
		s = choiceOf(k.Enum)
	case len(choices) > 0 && k.Properties == nil:
		s = r.union(choices)
	default:
		s = r.typed(k)
	}
	s.Description = cmp.Or(k.Description, s.Description)
	if s.Control == fileControl { // Qilbee's own remark is about JSON, which a chooser does not need
		s.Description, _, _ = strings.Cut(s.Description, `A file: {"name"`)
	}
	if k.Default != nil {
		s.Default = k.Default
	}
	return s
}

func (r shapeReader) definition(name string) shape {
	if _, done := r.known[name]; !done {
		r.known[name] = shape{Control: jsonControl} // for one that refers to itself
		r.known[name] = r.read(r.definitions[name])
	}
	return r.known[name]
}

func choiceOf(values []json.RawMessage) shape {
	s := shape{Control: choiceControl}
	for _, value := range values {
		s.Choices = append(s.Choices, oneLineJSON(value))
	}
	return s
}

func (r shapeReader) union(schemas []json.RawMessage) shape {
	var choices []shape
	nullable := false
	for _, schema := range schemas {
		choice := r.read(schema)
		nullable = nullable || choice.Nullable
		if choice.Control != "" {
			choices = append(choices, choice)
		}
	}
	s := merged(choices)
	s.Nullable = nullable
	return s
}

// merged finds one control for the choices of a union, other than null.
func merged(choices []shape) shape {
	find := func(controls ...control) int {
		return slices.IndexFunc(choices, func(s shape) bool { return slices.Contains(controls, s.Control) })
	}
	numeric := len(choices) == 2 && find(numberControl) >= 0
	switch {
	case len(choices) == 1:
		return choices[0]
	case find(fileControl) >= 0:
		return choices[find(fileControl)]
	case numeric && find(durationControl) >= 0:
		return shape{Control: durationControl}
	case numeric && find(textControl, lineControl) >= 0: // a Decimal, or string | number
		return shape{Control: scalarControl}
	case numeric && find(integerControl) >= 0:
		return shape{Control: numberControl}
	}
	all := shape{Control: choiceControl}
	for _, choice := range choices {
		if choice.Choices == nil || len(all.Choices)+len(choice.Choices) > maxChoices {
			return shape{Control: jsonControl}
		}
		all.Choices = append(all.Choices, choice.Choices...)
	}
	return all
}

// typed gives no control to the type null, which only a union can use.
func (r shapeReader) typed(k keywords) shape {
	types := make([]string, 1)
	if strictjson.Unmarshal(k.Type, &types[0]) != nil && strictjson.Unmarshal(k.Type, &types) != nil {
		return shape{Control: jsonControl}
	}
	s := shape{Control: jsonControl, Nullable: slices.Contains(types, "null")}
	switch strings.Join(slices.DeleteFunc(types, func(name string) bool { return name == "null" }), " ") {
	case "":
		s.Control = ""
	case "string":
		s.Control = stringControl(k)
	case "integer":
		s.Control = integerControl
	case "number":
		s.Control = numberControl
	case "boolean":
		s.Control, s.Choices = booleanControl, []string{"true", "false"}
	case "array":
		if k.Items != nil && k.PrefixItems == nil {
			s.Control, s.item = listControl, new(r.read(k.Items))
		}
	case "object":
		s.members = r.members(k)
		switch required := slices.Sorted(slices.Values(k.Required)); {
		case slices.Equal(required, []string{"digest", "media_type", "name", "size"}) && len(s.members) == len(required):
			s.Control, s.members = fileControl, nil
		case len(s.members) > 0 || string(k.Others) == "false":
			s.Control = objectControl
		}
	}
	return s
}

func stringControl(k keywords) control {
	switch format := control(k.Format); {
	case slices.Contains([]control{dateControl, timeControl, momentControl, durationControl, uuidControl}, format):
		return format
	case format != "" || k.Pattern != "" || (k.MaxLength > 0 && k.MaxLength <= maxLine):
		return lineControl
	}
	return textControl
}

func (r shapeReader) members(k keywords) (members []memberShape) {
	for _, m := range membersOf(k.Properties) {
		members = append(members, memberShape{r.read(m.value), m.key, slices.Contains(k.Required, m.key)})
	}
	return members
}

type member struct {
	key   string
	value json.RawMessage
}

// membersOf keeps an object's order. Any other value has none.
func membersOf(object json.RawMessage) (members []member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var m member
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&m.value) != nil {
			return nil
		}
		m.key, _ = key.(string)
		members = append(members, m)
	}
	return members
}

// itemsOf is empty for any value but an array.
func itemsOf(array json.RawMessage) (items []json.RawMessage) {
	_ = strictjson.Unmarshal(array, &items)
	return items
}

func oneLineJSON(value json.RawMessage) string {
	var line bytes.Buffer
	if json.Compact(&line, value) != nil {
		return string(value)
	}
	return line.String()
}

func quoteJSON(text string) json.RawMessage {
	quoted, _ := strictjson.Marshal(strings.ToValidUTF8(text, "\uFFFD")) // only invalid text can fail
	return quoted
}

func unquoteJSON(value json.RawMessage) (text string, isString bool) {
	isString = bytes.HasPrefix(value, []byte(`"`)) && strictjson.Unmarshal(value, &text) == nil
	return text, isString
}
