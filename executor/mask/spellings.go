package mask

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/qilbee-tools/platform/contracts"
)

// spellings lists the ways in which a value is usually written, none of them empty. They are the same for every
// language: a tool can run another's programs, and the platform looks for secrets in text that no tool wrote.
func spellings(value string) []string {
	if value == "" {
		return nil
	}
	inHex := hex.EncodeToString([]byte(value))
	// Node.js prints a Buffer with a space after each byte.
	all := []string{value, inHex, strings.ToUpper(inHex), fmt.Sprintf("% x", value)}
	all = slices.Concat(all, inBase64(value), inURL(value), inJSON(value), inLiteral(value))
	// A value read from a file often ends in a newline, which the tool strips.
	if trimmed := strings.TrimSpace(value); trimmed != value && len(trimmed) >= contracts.MinSecretBytes {
		all = append(all, spellings(trimmed)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// inBase64 gives, for each alignment, the characters that depend on the value alone and not on its neighbours.
func inBase64(value string) []string {
	var all []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(value)))
		for before := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, before), value...))
			if first, end := (before*8+5)/6, (before+len(value))*8/6; first < end {
				all = append(all, encoded[first:end])
			}
		}
	}
	return all
}

// inURL covers the encoders' differences: which punctuation they keep, and how they write a space.
func inURL(value string) []string {
	var all []string
	for _, kept := range []string{"~", "~/", "*", "~!'()*", "~!#$&'()*+,/:;=?@", "~!#$%&'()*+,/:;=?@[]"} {
		var encoded strings.Builder
		for _, b := range []byte(value) {
			r := rune(b)
			if r <= unicode.MaxASCII &&
				(unicode.In(r, unicode.Letter, unicode.Digit) || strings.ContainsRune("-._"+kept, r)) {
				encoded.WriteByte(b)
			} else {
				fmt.Fprintf(&encoded, "%%%02X", b)
			}
		}
		all = append(all, encoded.String(), strings.ReplaceAll(encoded.String(), "%20", "+"))
	}
	return all
}

var (
	jsonEscapes    = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}
	literalEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}
	inspectEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}
)

func inJSON(value string) []string {
	var all []string
	for _, plain := range []func(rune) bool{
		printableASCII,
		func(r rune) bool { return r >= ' ' },
		func(r rune) bool { return r >= ' ' && !strings.ContainsRune("<>&\u2028\u2029", r) },
	} {
		escaped := escape([]rune(value), jsonEscapes, plain, jsonCode)
		all = append(all, escaped, strings.ReplaceAll(escaped, "/", `\/`))
	}
	return all
}

// inLiteral gives the value as a string or bytes literal with \x, \u and \U escapes, as in Python's repr
// and ascii, and Node's util.inspect. Whether ' is escaped depends on the text around the value.
func inLiteral(value string) []string {
	var octets []rune
	for _, b := range []byte(value) {
		octets = append(octets, rune(b))
	}
	var all []string
	for _, escaped := range []string{
		escape([]rune(value), literalEscapes, unicode.IsPrint, literalCode),
		escape([]rune(value), literalEscapes, printableASCII, literalCode),
		escape(octets, literalEscapes, printableASCII, literalCode),
		escape([]rune(value), inspectEscapes, notControl, inspectCode),
	} {
		all = append(all, escaped, strings.ReplaceAll(escaped, "'", `\'`))
	}
	return all
}

func escape(runes []rune, short map[rune]string, plain func(rune) bool, code func(rune) string) string {
	var out strings.Builder
	for _, r := range runes {
		switch {
		case short[r] != "":
			out.WriteString(short[r])
		case plain(r):
			out.WriteRune(r)
		default:
			out.WriteString(code(r))
		}
	}
	return out.String()
}

func printableASCII(r rune) bool { return ' ' <= r && r <= '~' }

func notControl(r rune) bool { return !unicode.IsControl(r) }

func inspectCode(r rune) string { return fmt.Sprintf(`\x%02X`, r) }

func jsonCode(r rune) string {
	if r > 0xffff {
		high, low := utf16.EncodeRune(r)
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func literalCode(r rune) string {
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02x`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}
