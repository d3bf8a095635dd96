package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// A difference is the first place at which two JSON values part.
type difference struct {
	// Path is a JSON pointer. Character counts from 1, where both values are strings.
	Path        string
	Character   int
	Left, Right excerpt
}

// An excerpt is one side of a difference, with the part that differs set apart.
type excerpt struct{ Before, Marked, After string }

// sameJSON is the rule by which two values were found to differ.
type sameJSON func(left, right []byte) bool

// absent stands for a member or an item that only the other value has.
type absent struct{}

// hiddenDifference is differenceOf, unless both values are so short and plain that a glance finds it.
func hiddenDifference(left, right json.RawMessage, same sameJSON) *difference {
	plain := func(value []byte) bool {
		return len(value) <= 40 && !bytes.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII })
	}
	if plain(left) && plain(right) {
		return nil
	}
	return differenceOf(left, right, same)
}

// differenceOf is nil for values that are the same, or where one is missing.
func differenceOf(left, right json.RawMessage, same sameJSON) *difference {
	a, errLeft := strictjson.Decode(left)
	b, errRight := strictjson.Decode(right)
	if errLeft != nil || errRight != nil {
		return nil
	}
	return same.firstDifference(a, b)
}

func (same sameJSON) firstDifference(a, b any) *difference {
	switch a := a.(type) {
	case map[string]any:
		if b, ok := b.(map[string]any); ok && a[strictjson.FileKey] == nil {
			return same.inObjects(a, b)
		}
	case []any:
		if b, ok := b.([]any); ok {
			return same.inArrays(a, b)
		}
	case string:
		if b, ok := b.(string); ok {
			return inStrings(a, b)
		}
	default:
		if a == b {
			return nil
		}
	}
	left, right := encodeSide(a), encodeSide(b)
	if left != nil && right != nil && same(left, right) {
		return nil
	}
	return &difference{Left: wholeSide(left), Right: wholeSide(right)}
}

func (same sameJSON) inObjects(a, b map[string]any) *difference {
	member := func(object map[string]any, name string) any {
		if value, found := object[name]; found {
			return value
		}
		return absent{}
	}
	for _, name := range contracts.Union(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
		if found := same.firstDifference(member(a, name), member(b, name)); found != nil {
			found.Path = "/" + spellOut(fmt.Sprintf("%.80s", name)) + found.Path
			return found
		}
	}
	return nil
}

func (same sameJSON) inArrays(a, b []any) *difference {
	item := func(array []any, i int) any {
		if i < len(array) {
			return array[i]
		}
		return absent{}
	}
	for i := range max(len(a), len(b)) {
		if found := same.firstDifference(item(a, i), item(b, i)); found != nil {
			found.Path = "/" + strconv.Itoa(i) + found.Path
			return found
		}
	}
	return nil
}

func inStrings(left, right string) *difference {
	if left == right {
		return nil
	}
	a, b := []rune(left), []rune(right)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return &difference{
		Character: start + 1, Left: excerptOf(a, start, len(a)-end), Right: excerptOf(b, start, len(b)-end),
	}
}

// excerptOf marks a stretch of text. A short one is written in ASCII, since letters of two alphabets can look alike.
func excerptOf(text []rune, start, end int) excerpt {
	const around, short = 30, 3
	quote := func(how func(string) string, part []rune) string {
		quoted := how(string(part))
		return spellOut(quoted[1 : len(quoted)-1])
	}
	mark := strconv.Quote
	if end-start <= short {
		mark = strconv.QuoteToASCII
	}
	from, cut := max(start-around, 0), min(end, start+2*around)
	to := min(cut+around, len(text))
	e := excerpt{
		quote(strconv.Quote, text[from:start]), quote(mark, text[start:cut]), quote(strconv.Quote, text[cut:to]),
	}
	opening, closing := `"`, `"`
	if from > 0 {
		opening = "…"
	}
	if to < len(text) {
		closing = "…"
	}
	e.Before, e.After = opening+e.Before, e.After+closing
	return e
}

func encodeSide(value any) []byte {
	if value == (absent{}) {
		return nil
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	return bytes.TrimSpace(encoded.Bytes())
}

func wholeSide(encoded []byte) excerpt {
	if encoded == nil {
		return excerpt{Before: "(absent)"}
	}
	return excerpt{Marked: spellOut(compactJSON(encoded))}
}

// spellOut writes each character that shows as nothing, or as a plain space, as JSON would escape it.
func spellOut(text string) string {
	var spelled strings.Builder
	for _, r := range text {
		blank := r > unicode.MaxASCII &&
			(!unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
		if !blank {
			spelled.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&spelled, `\u%04x`, unit)
		}
	}
	return spelled.String()
}
