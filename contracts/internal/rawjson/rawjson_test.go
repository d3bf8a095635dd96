package rawjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
	"github.com/qilbee-tools/platform/internal/seeded"
)

var (
	// Some of these are one name in two spellings, and some sort differently in UTF-8 and UTF-16.
	names = []string{
		`""`,
		`"a"`,
		`"\u0061"`,
		`"b"`,
		`"ab"`,
		`"a\"b"`,
		`"a#"`,
		`"\n"`,
		`"\u000a"`,
		`"\u001f"`,
		`"\u001F"`,
		`"\\"`,
		`"/"`,
		`"\/"`,
		`"é"`,
		`"\u00e9"`,
		"\"\ue000\"",
		"\"\uffff\"",
		`"😀"`,
		`"\ud83d\ude00"`,
		`"]},:"`,
		"\"\x7f\u2028\"",
	}
	scalars = []string{`0`, `-0`, `12`, `-1.50`, `1e5`, `1E-400`, `0.1e+01`, `true`, `false`, `null`}
	faults  = []string{
		``, `,`, `:`, `"`, `\`, `]`, `}`, `0`, `.`, `e`, `-`, `+`, `x`, "\x00", "\x1f", "\xff", "\xed\xa0\x80", "\xc3",
		`\ud800`, `\udc00`, `\ud800\u0041`, `\u12`, `\x`, "\v",
	}
)

func drawValue(t *rapid.T, spaces []string, depth int) string {
	pick := func(from []string) string { return rapid.SampledFrom(from).Draw(t, "") }
	kind := rapid.IntRange(0, 4).Draw(t, "kind")
	if kind == 4 || depth == 0 {
		return pick(spaces) + pick(slices.Concat(names, scalars)) + pick(spaces)
	}
	parts := make([]string, rapid.IntRange(0, 4).Draw(t, "length"))
	for i := range parts {
		parts[i] = drawValue(t, spaces, depth-1)
		if kind < 3 {
			parts[i] = pick(spaces) + pick(names) + pick(spaces) + ":" + parts[i]
		}
	}
	if kind < 3 {
		return "{" + strings.Join(parts, ",") + pick(spaces) + "}"
	}
	return "[" + strings.Join(slices.Repeat(parts, 2), ",") + pick(spaces) + "]"
}

func TestItAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text := drawValue(t, rapid.SampledFrom([][]string{{""}, {"", " ", "\t\r\n"}}).Draw(t, "spaces"), 3)
			compare(t, []byte(text))
			start := rapid.IntRange(0, len(text)).Draw(t, "start")
			end := min(len(text), start+rapid.IntRange(0, 2).Draw(t, "removed"))
			compare(t, []byte(text[:start]+rapid.SampledFrom(faults).Draw(t, "fault")+text[end:]))
			compare(t, []byte(text[:start]))
		}
	})
}

func FuzzItAgreesWithTheLibrary(f *testing.F) {
	var seeds []string
	for _, value := range slices.Concat(names, scalars) {
		seeds = append(seeds, `[{"b":`+value+`,"a":{"y":1,"x":[]}},{"b":0,"a":`+value+`}]`)
	}
	for _, name := range names {
		seeds = append(seeds, `{"\uffff":0,`+name+`:1,"b":2}`)
	}
	for _, fault := range faults {
		seeds = append(seeds, `["`+fault+`"]`)
	}
	seeded.Fuzz(f, 3000, seeds, func(t testing.TB, text string) {
		if strings.Count(text, "[")+strings.Count(text, "{") <= 160 {
			compare(t, []byte(text))
		}
	})
}

func compare(t interface{ Fatalf(string, ...any) }, text []byte) {
	original := bytes.Clone(text)
	compact, err := jsontext.AppendFormat(nil, text)
	summary, valid := rawjson.Scan(text)
	canonical, ok := rawjson.Canonical(text)
	if valid != (err == nil) || ok != valid || !bytes.Equal(text, original) {
		t.Fatalf("%q is valid: %v and %v, but the library says %v", original, valid, ok, err)
	}
	if !valid {
		return
	}
	want := jsontext.Value(text).Clone()
	err = want.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	if err != nil || !bytes.Equal(canonical, want) || summary.Loose == bytes.Equal(text, compact) {
		t.Fatalf("%q: %+v, %s, want %s (%v)", text, summary, canonical, want, err)
	}
	var decoded any
	decoder, cursor, skipper := json.NewDecoder(bytes.NewReader(text)), rawjson.NewCursor(text), rawjson.NewCursor(text)
	decoder.UseNumber()
	err = decoder.Decode(&decoded)
	if got := cursor.Decode(); err != nil || !reflect.DeepEqual(got, decoded) {
		t.Fatalf("%q decodes as %v, want %v (%v)", text, got, decoded, err)
	}
	values, depth := measure(decoded)
	if whole := skipper.Next(); !bytes.Equal(whole, bytes.TrimSpace(text)) || summary.Values != values ||
		summary.Depth != depth {
		t.Fatalf("%q is read as %q, with %+v; want %d values at depth %d", text, whole, summary, values, depth)
	}
}

func measure(value any) (values, depth int) {
	var within []any
	switch value := value.(type) {
	case []any:
		within = value
	case map[string]any:
		for _, member := range value {
			within = append(within, member)
		}
	default:
		return 1, 0
	}
	for _, item := range within {
		count, levels := measure(item)
		values, depth = values+count, max(depth, levels)
	}
	return values + 1, depth + 1
}

func TestDeepNestingIsDeclined(t *testing.T) {
	for _, open := range []string{`[`, `{"a":`} {
		if _, ok := rawjson.Scan([]byte(strings.Repeat(open, 1<<20))); ok {
			t.Errorf("%s without end is valid", open)
		}
	}
}
