// Package plaintext makes text that others wrote safe to show, on a terminal or a page.
package plaintext

import (
	"fmt"
	"strings"
	"unicode"
)

// Escape spells out the characters that could steer a terminal, or hide or reorder text.
// It uses JSON's escapes, so a JSON document still says the same.
func Escape(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for _, r := range text {
		usual := (' ' <= r && r <= '~') || r == '\n' || r == '\t'
		if !usual && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&plain, `\u%04x`, r)
		} else {
			plain.WriteRune(r)
		}
	}
	return plain.String()
}
