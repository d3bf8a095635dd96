package signin

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
)

// claims are what a provider says of a person, as decoded JSON.
type claims map[string]any

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

func (c claims) time(name string) time.Time {
	const endOfYear9999 = 253402300799 // the last time that JSON can carry
	seconds, _ := c[name].(float64)
	return time.Unix(int64(min(max(seconds, 0), endOfYear9999)), 0).UTC()
}

// dropUnverifiedEmail removes an address that its owner may simply have typed in.
func (c claims) dropUnverifiedEmail() {
	if !slices.Contains(c.values("email_verified"), "true") {
		delete(c, "email")
		delete(c, "email_verified")
	}
}

// values returns the strings and booleans at a path of names joined by dots.
func (c claims) values(path string) []string {
	if path == "scope" || path == "scp" {
		return strings.Fields(strings.Join(valuesAt(map[string]any(c), path), " "))
	}
	return valuesAt(map[string]any(c), path)
}

func valuesAt(node any, path string) (values []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			values = append(values, valuesAt(item, path)...)
		}
	case map[string]any:
		// A name may have dots of its own, as https://example.com/roles does.
		for name, member := range node {
			if name == path && name != "" {
				values = append(values, valuesAt(member, "")...)
			} else if rest, ok := strings.CutPrefix(path, name+"."); ok {
				values = append(values, valuesAt(member, rest)...)
			}
		}
	case string:
		if path == "" {
			return []string{node}
		}
	case bool:
		if path == "" {
			return []string{strconv.FormatBool(node)}
		}
	}
	return values
}

// person names the holder for a reader. No decision rests on it.
func (c claims) person() contracts.Person {
	name := c.text("sub")
	for _, claim := range []string{"name", "preferred_username", "email"} {
		if c.text(claim) != "" {
			name = c.text(claim)
		}
	}
	return contracts.Person{Name: printable(name), Sub: printable(c.text("sub"))}
}

// printable makes text from outside fit for a record or a message.
func printable(text string) string {
	const longest = 255 // as OpenID Connect allows a sub
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text[:min(len(text), longest)])
}
