package schema

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const maxMisfits = 100

// Misfit is one way in which a part of a value does not fit its schema.
type Misfit struct {
	// Path leads to the part, by keys and indexes.
	Path []string
	// Missing is whether the part is required, and absent. Message is then empty.
	Missing bool
	Message string
}

// Misfits says where a value does not fit, for a form to show. It finds none in a value that is past a limit.
func (s *Schema) Misfits(value json.RawMessage) []Misfit {
	values, err := strictjson.Count("the value", value)
	if err != nil || !s.cost.affordable(values, len(value)) || s.outline.accepts(value) {
		return nil
	}
	cursor := rawjson.NewCursor(value)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(cursor.Decode())); ok {
		return s.misfits(nil, invalid)
	}
	return nil
}

func (s *Schema) misfits(found []Misfit, invalid *jsonschema.ValidationError) []Misfit {
	path := invalid.InstanceLocation
	required, lacks := invalid.ErrorKind.(*kind.Required)
	switch {
	case len(found) >= maxMisfits:
	case s.isMalformedFile(invalid):
		found = append(found, Misfit{Path: path, Message: fileForms})
	case lacks:
		for _, name := range required.Missing {
			found = append(found, Misfit{Path: append(slices.Clip(path), name), Missing: true})
		}
	case len(invalid.Causes) == 0:
		found = append(found, Misfit{Path: path, Message: complaint(invalid)})
	default:
		for _, cause := range relevantCauses(invalid) {
			found = s.misfits(found, cause)
		}
	}
	return found
}

// relevantCauses leaves out the choices of a union that are of another type than the value, unless all are.
func relevantCauses(invalid *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if _, union := invalid.ErrorKind.(*kind.AnyOf); !union {
		return invalid.Causes
	}
	relevant := slices.DeleteFunc(slices.Clone(invalid.Causes), func(cause *jsonschema.ValidationError) bool {
		_, otherType := cause.ErrorKind.(*kind.Type)
		return otherType && len(cause.InstanceLocation) == len(invalid.InstanceLocation)
	})
	if len(relevant) == 0 {
		return invalid.Causes
	}
	return relevant
}
