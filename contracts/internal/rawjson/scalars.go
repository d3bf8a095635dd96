package rawjson

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// verbatim has the ASCII characters that stand for themselves in a string.
var verbatim = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

func endOfVerbatim(text []byte, i int) int {
	for uint(i) < uint(len(text)) && verbatim[text[i]] {
		i++
	}
	return i
}

func (s *scanner) quoted(text []byte, start int) int {
	for i, ascii := start+1, true; ; {
		i = endOfVerbatim(text, i)
		switch c := at(text, i); {
		case c == '"' && (ascii || utf8.Valid(text[start:i])):
			return i + 1
		case c >= utf8.RuneSelf:
			i, ascii = i+1, false
		case c == '\\':
			i = s.escape(i)
		default:
			return declined
		}
	}
}

func (s *scanner) escape(i int) int {
	const length = len(`\u0000`)
	switch at(s.text, i+1) {
	case '"', '\\', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case '/':
		s.Loose = true
		return i + 2
	}
	unit := codeUnit(s.text[i:])
	switch {
	case unit < 0:
		return declined
	case !utf16.IsSurrogate(unit):
		upperCase := 'A' <= s.text[i+length-1] && s.text[i+length-1] <= 'F'
		s.Loose = s.Loose || unit >= ' ' || upperCase || strings.ContainsRune("\b\f\n\r\t", unit)
		return i + length
	case utf16.DecodeRune(unit, codeUnit(s.text[i+length:])) == utf8.RuneError:
		return declined
	}
	s.Loose = true
	return i + 2*length
}

// codeUnit reads the \u escape that text starts with. It is negative if there is none.
func codeUnit(text []byte) rune {
	var unit [2]byte
	if len(text) < len(`\u0000`) || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], text[2:6]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// Unquote returns the content of a valid JSON string, which is part of quoted unless that has an escape.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	content, _ := jsontext.AppendUnquote(nil, quoted)
	return content
}

func (s *scanner) number(text []byte, start int) int {
	// Within these, a number is between 1e-299 and 1e299.
	const usualLength, usualExponentDigits = 200, 2
	i := start
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else {
		i = digits(text, i)
	}
	if at(text, i) == '.' {
		i = digits(text, i+1)
	}
	if c := at(text, i); c == 'e' || c == 'E' {
		exponent := i + 1
		if sign := at(text, exponent); sign == '+' || sign == '-' {
			exponent++
		}
		i = digits(text, exponent)
		s.ExtremeNumbers = s.ExtremeNumbers || i-exponent > usualExponentDigits
	}
	if i-start > usualLength {
		s.ExtremeNumbers = true
	}
	return i
}

// digits passes over one or more.
func digits(text []byte, start int) int {
	i := start
	for uint(i) < uint(len(text)) && text[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return declined
	}
	return i
}
