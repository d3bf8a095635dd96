// Package schema validates values against JSON Schemas that users wrote. It
// reads nothing from outside a schema, and bounds the cost of validation.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	location      = "qilbee:///schema"
	maxComplaints = 5
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	document json.RawMessage
	compiled *jsonschema.Schema
	outline  *outline
	cost     cost
}

// Compile checks and compiles a schema. A refusal's message starts with what.
func Compile(what string, document json.RawMessage) (*Schema, error) {
	if err := contracts.CheckSize(what, len(document), contracts.MaxSchemaBytes); err != nil {
		return nil, err
	}
	if err := strictjson.Check(what, document); err != nil {
		return nil, err
	}
	compiled, err := compile(document)
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, contracts.InvalidSchema.Errorf("%s refers to %.200q, outside itself", what, load.URL)
	}
	if err != nil {
		return nil, contracts.InvalidSchema.Errorf("%s is not a valid JSON Schema: %.1000v", what, err)
	}
	cost, err := meter{}.measure(compiled)
	if err != nil {
		return nil, contracts.InvalidSchema.Errorf("%s %v", what, err)
	}
	return &Schema{slices.Clone(document), compiled, outlines{}.of(compiled), cost}, nil
}

func compile(document json.RawMessage) (*jsonschema.Schema, error) {
	decoded, err := strictjson.Decode(document)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
	if err := compiler.AddResource(location, decoded); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// Validate checks a value against the schema, and against the limits of
// strictjson.Check. A refusal's message starts with what.
func (s *Schema) Validate(what string, value json.RawMessage) error {
	values, err := strictjson.Count(what, value)
	if err != nil {
		return err
	}
	if !s.cost.affordable(values, len(value)) {
		return contracts.LimitExceeded.Errorf(
			"%s would take over the limit of %d steps to check; send less, or simplify the schema", what, maxSteps,
		)
	}
	if s.outline.accepts(value) {
		return nil
	}
	cursor := rawjson.NewCursor(value)
	err = s.compiled.Validate(cursor.Decode())
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		complaints := strings.Join(s.violations(nil, invalid), "; ")
		return contracts.InvalidInput.Errorf("%s does not fit the schema: %s", what, complaints)
	}
	return err
}

// violations gathers the first few leaves of a validation error.
func (s *Schema) violations(found []string, invalid *jsonschema.ValidationError) []string {
	if len(found) == maxComplaints {
		return found
	}
	if len(invalid.InstanceLocation) > 0 && s.isMalformedFile(invalid) {
		return append(found, fmt.Sprintf("at /%.200s: %s", strings.Join(invalid.InstanceLocation, "/"), fileForms))
	}
	if len(invalid.Causes) == 0 {
		return append(found, s.violation(invalid))
	}
	for _, cause := range invalid.Causes {
		found = s.violations(found, cause)
	}
	return found
}

func complaint(leaf *jsonschema.ValidationError) string {
	text := leaf.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	// The library's own words for these can be "got 0, want 0".
	switch leaf.ErrorKind.(type) {
	case *kind.ExclusiveMinimum:
		text = strings.Replace(text, "want ", "want more than ", 1)
	case *kind.ExclusiveMaximum:
		text = strings.Replace(text, "want ", "want less than ", 1)
	}
	return fmt.Sprintf("%.300s", text)
}

func (s *Schema) violation(leaf *jsonschema.ValidationError) string {
	text := complaint(leaf)
	if len(leaf.InstanceLocation) > 0 {
		return fmt.Sprintf("at /%.200s: %s", strings.Join(leaf.InstanceLocation, "/"), text)
	}
	if extra, ok := leaf.ErrorKind.(*kind.AdditionalProperties); ok {
		known := strings.Join(slices.Sorted(maps.Keys(s.compiled.Properties)), ", ")
		return fmt.Sprintf("unknown property %.80q (known: %.300s)", slices.Min(extra.Properties), known)
	}
	return text
}
