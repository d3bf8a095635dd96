package schema

import (
	"errors"
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The validator takes no context and no budget, so its work is estimated
// beforehand, in steps of about one subschema applied to one value.
const (
	maxStepsPerValue = 2_000
	maxSteps         = 10_000_000
	// comparisonsPerStep is how many enum entries, or pattern instructions on
	// one byte, take as long as a step.
	comparisonsPerStep = 32
)

// cost bounds the steps that a schema spends on each value and each byte.
type cost struct{ perValue, perByte float64 }

func (c cost) plus(d cost) cost { return cost{c.perValue + d.perValue, c.perByte + d.perByte} }

func (c cost) affordable(values, size int) bool {
	return c.perValue*float64(values)+c.perByte*float64(size) <= maxSteps
}

// meter remembers the cost of each subschema; nil marks one being measured.
type meter map[*jsonschema.Schema]*cost

func (m meter) measure(s *jsonschema.Schema) (cost, error) {
	if s == nil {
		return cost{}, nil
	}
	known, seen := m[s]
	switch {
	case known != nil:
		return *known, nil
	case seen || s.DynamicRef != nil || s.RecursiveRef != nil:
		return cost{}, errors.New("refers to itself, so the cost of checking it has no bound")
	case !strings.HasPrefix(s.Location, location+"#"):
		return cost{}, fmt.Errorf("refers to %.200q, outside itself", s.Location)
	}
	m[s] = nil

	// A value meets at most one of the exclusive subschemas, and may meet all the rest.
	var total cost
	for _, part := range exclusive(s) {
		c, err := m.measure(part)
		if err != nil {
			return cost{}, err
		}
		total = cost{max(total.perValue, c.perValue), max(total.perByte, c.perByte)}
	}
	for _, part := range cumulative(s) {
		c, err := m.measure(part)
		if err != nil {
			return cost{}, err
		}
		total = total.plus(c)
	}
	total = total.plus(ownCost(s))
	if total.perValue > maxStepsPerValue {
		return cost{}, fmt.Errorf("expands to over the limit of %d checks of one value", maxStepsPerValue)
	}
	m[s] = &total
	return total, nil
}

func exclusive(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(
		slices.Collect(maps.Values(s.Properties)), s.PrefixItems,
		subschemas(s.AdditionalProperties, s.Items, s.Items2020, s.AdditionalItems),
	)
}

func cumulative(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(
		s.AllOf, s.AnyOf, s.OneOf, subschemas(s.Ref, s.Not, s.If, s.Then, s.Else, s.PropertyNames, s.Contains),
		subschemas(s.UnevaluatedProperties, s.UnevaluatedItems), slices.Collect(maps.Values(s.PatternProperties)),
		slices.Collect(maps.Values(s.DependentSchemas)), subschemas(slices.Collect(maps.Values(s.Dependencies))...),
	)
}

// subschemas picks the schemas out of keywords that may hold other things.
func subschemas(keywords ...any) []*jsonschema.Schema {
	var found []*jsonschema.Schema
	for _, keyword := range keywords {
		switch keyword := keyword.(type) {
		case *jsonschema.Schema:
			found = append(found, keyword)
		case []*jsonschema.Schema:
			found = append(found, keyword...)
		}
	}
	return found
}

func ownCost(s *jsonschema.Schema) cost {
	comparisons := len(s.Required) + len(s.DependentRequired) + len(s.Dependencies)
	if s.Enum != nil {
		comparisons += len(s.Enum.Values)
	}
	instructions := patternSize(s.Pattern)
	for pattern := range s.PatternProperties {
		instructions += patternSize(pattern)
	}
	if s.MinLength != nil || s.MaxLength != nil || s.Format != nil || s.UniqueItems {
		instructions++
	}
	return cost{1 + float64(comparisons)/comparisonsPerStep, float64(instructions) / comparisonsPerStep}
}

// patternSize counts instructions, since a short pattern such as (a|b){900} is a long program.
func patternSize(pattern jsonschema.Regexp) int {
	if pattern == nil {
		return 0
	}
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return maxSteps
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return maxSteps
	}
	return len(program.Inst)
}
