package console

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

type parameter struct {
	Name, Type, Description string
	Default                 json.RawMessage
	Required                bool
}

// parameters reads the top of an input schema, the required ones first. A schema
// of another shape has none, and is still shown whole.
func parameters(inputSchema json.RawMessage) (all []parameter) {
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
		Required   []string                   `json:"required"`
	}
	if strictjson.Unmarshal(inputSchema, &schema) != nil {
		return nil
	}
	add := func(name string, required bool) {
		var property struct {
			Type        any             `json:"type"`
			Description string          `json:"description"`
			Default     json.RawMessage `json:"default"`
		}
		_ = strictjson.Unmarshal(schema.Properties[name], &property) // true is a schema too
		kind, _ := property.Type.(string)
		all = append(all, parameter{name, kind, property.Description, property.Default, required})
		delete(schema.Properties, name)
	}
	for _, name := range schema.Required {
		add(name, true)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		add(name, false)
	}
	return all
}
