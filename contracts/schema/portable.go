package schema

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const maxPortableName = 64

// portableKeywords are those that every client takes at the root of a schema.
var portableKeywords = []string{
	"type", "properties", "required", "additionalProperties", "$defs", "title", "description",
}

// Portable gives an input schema in the form that MCP clients and the Anthropic and OpenAI APIs all accept: each
// refuses a whole list of tools over one schema that it does not. renamed maps each top-level property name that
// was changed to the tool's own. A schema with no such form becomes a plain object whose description quotes it.
func Portable(input json.RawMessage) (portable json.RawMessage, renamed map[string]string) {
	if strictjson.Check("schema", input) != nil || !isPortable(input) {
		return Quoted(input), nil
	}
	root := parseObject(withItems(input))
	properties := parseObject(root.get("properties"))
	names := portableNames(properties)
	if len(names) == 0 {
		return root.with("properties", properties.text()).text(), nil
	}
	if refersToProperties(input) {
		return Quoted(input), nil
	}
	renamed = make(map[string]string, len(names))
	for i, property := range properties {
		if name, changed := names[property.name]; changed {
			renamed[name] = property.name
			// The title keeps the meaning of a name that had no Latin letters.
			properties[i] = field{name, parseObject(property.value).withDefault("title", encode(property.name)).text()}
		}
	}
	var required []string
	if strictjson.Unmarshal(root.get("required"), &required) == nil {
		for i, own := range required {
			if name, changed := names[own]; changed {
				required[i] = name
			}
		}
		root = root.with("required", encode(required))
	}
	return root.with("properties", properties.text()).text(), renamed
}

func isPortable(input json.RawMessage) bool {
	root := parseObject(input)
	// An MCP client copies an argument marked x-mcp-header into an HTTP header.
	if string(root.get("type")) != `"object"` || bytes.Contains(input, []byte("x-mcp-header")) {
		return false
	}
	isForeign := func(keyword field) bool { return !slices.Contains(portableKeywords, keyword.name) }
	isBoolean := func(property field) bool { return !contracts.IsObject(property.value) }
	return !slices.ContainsFunc(root, isForeign) && !slices.ContainsFunc(parseObject(root.get("properties")), isBoolean)
}

// refersToProperties reports whether a schema may have a reference that renaming would break.
func refersToProperties(input json.RawMessage) bool {
	return bytes.Contains(input, []byte(`"#"`)) || bytes.Contains(input, []byte(`"#/properties/`))
}

// Quoted gives the schema of a plain object, whose description has the original.
func Quoted(input json.RawMessage) json.RawMessage {
	return object{
		{"type", encode("object")},
		{"description", encode("The arguments must fit this JSON Schema: " + string(input))},
		{"properties", object{}.text()},
		{"additionalProperties", encode(true)},
	}.text()
}

// withItems gives each array in a schema an "items", without which OpenAI's API refuses it.
func withItems(schema json.RawMessage) json.RawMessage {
	if !contracts.IsObject(schema) {
		return schema
	}
	keywords := parseObject(schema)
	for i, keyword := range keywords {
		switch keyword.name {
		case "items", "additionalProperties":
			keywords[i].value = withItems(keyword.value)
		case "properties", "$defs":
			parts := parseObject(keyword.value)
			for j := range parts {
				parts[j].value = withItems(parts[j].value)
			}
			keywords[i].value = parts.text()
		case "anyOf", "oneOf", "allOf", "prefixItems":
			var parts []json.RawMessage
			if strictjson.Unmarshal(keyword.value, &parts) == nil {
				for j := range parts {
					parts[j] = withItems(parts[j])
				}
				keywords[i].value = encode(parts)
			}
		}
	}
	if bytes.Contains(keywords.get("type"), []byte(`"array"`)) {
		keywords = keywords.withDefault("items", object{}.text())
	}
	return keywords.text()
}

// portableNames maps each name that must change to its new one. The order of the properties does not matter.
func portableNames(properties object) map[string]string {
	uses := map[string]int{}
	var changed []string
	for _, property := range properties {
		name := latinName(property.name)
		uses[name]++
		if name != property.name || name == "" {
			changed = append(changed, property.name)
		}
	}
	slices.Sort(changed)
	names := map[string]string{}
	for _, own := range changed {
		name := latinName(own)
		if name == "" || uses[name] > 1 {
			name = hashedName(own, uses)
			uses[name]++
		}
		names[own] = name
	}
	return names
}

var unportableRun = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)

// latinName drops a name's accents, and puts "_" for whatever else a portable name cannot have. It may be empty.
func latinName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(strings.ReplaceAll(name, "ß", "ss")))
	words := slices.DeleteFunc(unportableRun.Split(name, -1), func(word string) bool { return word == "" })
	return fmt.Sprintf("%.*s", maxPortableName, strings.Join(words, "_"))
}

// hashedName ends in six digits of a hash of the tool's own name, and is not in use.
func hashedName(own string, uses map[string]int) string {
	stem := latinName(own)
	if stem == "" {
		stem = "arg"
	}
	for sum := sha256.Sum256([]byte(own)); ; sum = sha256.Sum256(sum[:]) {
		if name := fmt.Sprintf("%.*s_%x", maxPortableName-7, stem, sum[:3]); uses[name] == 0 {
			return name
		}
	}
}
