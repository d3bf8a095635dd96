// Package plaintext makes text that others wrote safe to show, on a terminal or a page.
package plaintext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out the characters that could steer a terminal, or hide or reorder text.
// It uses JSON's escapes, so a JSON document still says the same.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var plain strings.Builder
	for _, r := range text {
		if needsEscape(r) {
			fmt.Fprintf(&plain, `\u%04x`, r)
		} else {
			plain.WriteRune(r)
		}
	}
	return plain.String()
}

func needsEscape(r rune) bool {
	usual := (' ' <= r && r <= '~') || r == '\n' || r == '\t'
	return !usual && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
}
