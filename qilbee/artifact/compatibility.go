package artifact

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Breaks lists the ways in which callers of one signature could be broken by the
// next: inputs that it no longer takes, and outputs that they were not promised.
// A change that it cannot reason about counts as breaking.
func Breaks(current, next contracts.Signature) []string {
	var found []string
	before, after := decode(current.InputSchema), decode(next.InputSchema)
	if next.Framework != "" {
		walk(before, closeObject)
		walk(after, closeObject)
	}
	for _, gap := range gaps(before, after, "input") {
		found = append(found, gap+" is stricter than before")
	}
	for _, gap := range gaps(decode(next.OutputSchema), decode(current.OutputSchema), "output") {
		found = append(found, gap+" is looser than before")
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// node is a JSON Schema: a boolean, or an object of keywords.
type node = any

type keywords = map[string]any

func decode(schema []byte) node {
	decoded, _ := strictjson.Decode(strictjson.Normal(schema))
	walk(decoded, dropAnnotations)
	return decoded
}

// closeObject has an object allow only the members that it lists. A framework ignores any
// other, so a parameter that goes is a break, and a new optional one is not.
func closeObject(k keywords) {
	if k["properties"] != nil && k["additionalProperties"] == nil {
		k["additionalProperties"] = false
	}
}

// annotations are the keywords that only inform.
var annotations = []string{
	"title", "description", "default", "example", "examples", "deprecated", "readOnly", "writeOnly", "$comment",
}

// dropAnnotations makes schemas equal that differ only in what they say, even below keywords that gaps cannot read.
func dropAnnotations(k keywords) {
	maps.DeleteFunc(k, func(keyword string, _ any) bool { return slices.Contains(annotations, keyword) })
}

// walk visits a schema, after those in it.
func walk(schema node, visit func(keywords)) {
	k, _ := schema.(keywords)
	for keyword, value := range k {
		var parts []node
		switch keyword {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			members, _ := value.(keywords)
			parts = slices.Collect(maps.Values(members))
		case "items", "prefixItems", "contains", "additionalProperties", "propertyNames",
			"anyOf", "allOf", "oneOf", "not", "if", "then", "else":
			parts = list(value)
		}
		for _, part := range parts {
			walk(part, visit)
		}
	}
	visit(k)
}

// gaps names the places where a value that given allows may be refused by wanted.
func gaps(given, wanted node, place string) []string {
	g, _ := given.(keywords)
	w, _ := wanted.(keywords)
	choices, isChoice := g["anyOf"].([]any)
	hasGaps := func(choice node) bool { return gaps(choice, wanted, place) != nil }
	switch {
	case given == false || reflect.DeepEqual(given, wanted):
		return nil
	case wanted == false:
		return []string{place}
	case isChoice && !slices.ContainsFunc(choices, hasGaps):
		return nil
	}
	var found []string
	for _, keyword := range slices.Sorted(maps.Keys(w)) {
		found = append(found, keywordGaps(g, w, keyword, place)...)
	}
	return found
}

func keywordGaps(g, w keywords, keyword, place string) []string {
	var fits bool
	switch keyword {
	case "anyOf":
		fits = slices.ContainsFunc(list(w[keyword]), func(choice node) bool { return gaps(g, choice, place) == nil })
	case "type":
		fits = !slices.ContainsFunc(types(g), func(t any) bool {
			return !has(list(w[keyword]), t) && (t != "integer" || !has(list(w[keyword]), "number"))
		})
	case "enum":
		fits = g[keyword] != nil &&
			!slices.ContainsFunc(list(g[keyword]), func(value any) bool { return !has(list(w[keyword]), value) })
	case "required":
		return missing(g, w, place)
	case "properties", "additionalProperties":
		// One look covers both keywords, and a second at each level would double the work.
		if keyword == "properties" || w["properties"] == nil {
			return memberGaps(g, w, place)
		}
		return nil
	case "items", "prefixItems":
		if keyword == "items" || w["items"] == nil {
			return itemGaps(g, w, place)
		}
		return nil
	case "minimum", "exclusiveMinimum":
		fits = within(g["minimum"], g["exclusiveMinimum"], w[keyword], keyword != "minimum", 1)
	case "maximum", "exclusiveMaximum":
		fits = within(g["maximum"], g["exclusiveMaximum"], w[keyword], keyword != "maximum", -1)
	case "multipleOf":
		step := number(w[keyword])
		fits = g[keyword] != nil && step.Sign() > 0 && step.Quo(number(g[keyword]), step).IsInt()
	case "minLength", "minItems", "minProperties":
		fits = g[keyword] != nil && number(g[keyword]).Cmp(number(w[keyword])) >= 0
	case "maxLength", "maxItems", "maxProperties":
		fits = g[keyword] != nil && number(g[keyword]).Cmp(number(w[keyword])) <= 0
	case "pattern", "format", "const", "uniqueItems", "propertyNames", "contentMediaType":
		fits = reflect.DeepEqual(g[keyword], w[keyword]) && slices.Contains(keysOf(g), keyword)
	}
	if fits {
		return nil
	}
	return []string{place}
}

// within reports whether an inclusive or an exclusive bound, either of which may be nil, keeps a number within
// limit. inward is 1 for lower bounds, and -1 for upper ones.
func within(inclusive, exclusive, limit any, limitIsExclusive bool, inward int) bool {
	margin := func(bound any) int { return inward * number(bound).Cmp(number(limit)) }
	if exclusive != nil && margin(exclusive) >= 0 {
		return true
	}
	return inclusive != nil && (margin(inclusive) > 0 || (margin(inclusive) == 0 && !limitIsExclusive))
}

func missing(g, w keywords, place string) (found []string) {
	for _, name := range list(w["required"]) {
		if !has(list(g["required"]), name) {
			found = append(found, fmt.Sprintf("%s[%.80q]", place, name))
		}
	}
	return found
}

func memberGaps(g, w keywords, place string) []string {
	member := func(k keywords, name string) node {
		if properties, _ := k["properties"].(keywords); properties[name] != nil {
			return properties[name]
		}
		return k["additionalProperties"]
	}
	if g["patternProperties"] != nil {
		return []string{place}
	}
	found := gaps(g["additionalProperties"], w["additionalProperties"], place+"'s other members")
	for _, name := range contracts.Union(keysOf(g["properties"]), keysOf(w["properties"])) {
		found = append(found, gaps(member(g, name), member(w, name), fmt.Sprintf("%s[%.80q]", place, name))...)
	}
	return found
}

func itemGaps(g, w keywords, place string) (found []string) {
	item := func(k keywords, i int) node {
		if prefix := list(k["prefixItems"]); i < len(prefix) {
			return prefix[i]
		}
		return k["items"]
	}
	if _, oldTuple := w["items"].([]any); oldTuple {
		return []string{place}
	}
	for i := range 1 + max(len(list(g["prefixItems"])), len(list(w["prefixItems"]))) {
		if g["maxItems"] == nil || number(g["maxItems"]).Cmp(big.NewRat(int64(i), 1)) > 0 {
			found = append(found, gaps(item(g, i), item(w, i), place+"[]")...)
		}
	}
	return found
}

// types are those that a schema's values can have.
func types(k keywords) []any {
	if k["type"] != nil {
		return list(k["type"])
	}
	if k["enum"] == nil {
		return []any{"null", "boolean", "string", "number", "array", "object"}
	}
	var found []any
	for _, value := range list(k["enum"]) {
		found = append(found, typeOf(value))
	}
	return found
}

func typeOf(value any) string {
	switch value := value.(type) {
	case bool:
		return "boolean"
	case string:
		return "string"
	case json.Number:
		if number(value).IsInt() {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	case keywords:
		return "object"
	}
	return "null"
}

// list reads a keyword that is an array, or one thing in place of an array of it.
func list(value any) []any {
	if items, ok := value.([]any); ok || value == nil {
		return items
	}
	return []any{value}
}

func has(items []any, wanted any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return reflect.DeepEqual(item, wanted) })
}

func keysOf(object any) []string {
	members, _ := object.(keywords)
	return slices.Collect(maps.Keys(members))
}

func number(value any) *big.Rat {
	parsed, _ := new(big.Rat).SetString(fmt.Sprint(value))
	return cmp.Or(parsed, new(big.Rat))
}
