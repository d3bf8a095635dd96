package schema

import (
	"encoding/json"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// object is a JSON object that keeps the order of its fields, and the text of their values.
type object []field

type field struct {
	name  string
	value json.RawMessage
}

// parseObject takes a text that has passed strictjson.Check. Anything but an object has no fields.
func parseObject(text json.RawMessage) (fields object) {
	if !contracts.IsObject(text) {
		return nil
	}
	cursor := rawjson.NewCursor(text)
	for cursor.Enter(); cursor.More(); {
		name := string(rawjson.Unquote(cursor.Next()))
		fields = append(fields, field{name, cursor.Next()})
	}
	return fields
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(f field) bool { return f.name == name })
}

func (o object) get(name string) json.RawMessage {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o object) with(name string, value json.RawMessage) object {
	o = o.withDefault(name, value)
	o[o.index(name)].value = value
	return o
}

func (o object) withDefault(name string, value json.RawMessage) object {
	if o.index(name) >= 0 {
		return o
	}
	return append(o, field{name, value})
}

func (o object) text() json.RawMessage {
	text := []byte{'{'}
	for i, f := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, encode(f.name)...), ':'), f.value...)
	}
	return append(text, '}')
}

func encode(value any) json.RawMessage {
	text, _ := strictjson.Marshal(value) // strings and checked JSON always encode
	return text
}
