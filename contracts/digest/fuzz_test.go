package digest_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/seeded"
)

var shortEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// canonicalForm writes what encoding/json decoded by the rules of RFC 8785, with numbers as they were written.
func canonicalForm(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		byUTF16 := func(a, b string) int { return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))) }
		for _, name := range slices.SortedFunc(maps.Keys(value), byUTF16) {
			parts = append(parts, canonicalForm(name)+":"+canonicalForm(value[name]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, canonicalForm(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case string:
		for _, r := range value {
			switch {
			case shortEscapes[r] != "":
				parts = append(parts, shortEscapes[r])
			case r < ' ':
				parts = append(parts, fmt.Sprintf(`\u%04x`, r))
			default:
				parts = append(parts, string(r))
			}
		}
		return `"` + strings.Join(parts, "") + `"`
	case nil:
		return "null"
	}
	return fmt.Sprint(value)
}

func FuzzCanonicalForm(f *testing.F) {
	seeds := []string{
		`{"b":[1,-0,3.0,1E+2,9007199254740993],"a":{"z":null,"y":true},"":"x"}`,
		"{\"\ue000\":1,\"😀\":2,\"é\":3,\"e\":[{\"b\":1,\"a\":2},{\"b\":3,\"a\":4}]}",
		` { "\u0062" : "\u001F\u000a\/\ud83d\ude00<" , "a\"" : [ ] } `,
		strings.Repeat("[", 160) + `{"b":-0,"a":"\u0061"}` + strings.Repeat("]", 160),
	}
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, text string) {
		value := []byte(text)
		got, err := digest.JSON(value)
		if valid := strictjson.Unmarshal(value, new(json.RawMessage)) == nil; valid != (err == nil) {
			t.Fatalf("it is valid: %t, but its digest gives %v", valid, err)
		}
		if err != nil {
			return
		}
		decoded, err := strictjson.Decode(value)
		want := canonicalForm(decoded)
		if err != nil || got != digest.Bytes([]byte(want)) || string(value) != text {
			t.Fatalf("its digest is not that of %s (%v)", want, err)
		}
		ofObject, ofValue, err := digest.WithMember(map[string]any{"a": "m", "m": nil, "z": nil}, "m", value)
		if err != nil || ofValue != got || ofObject != digest.Bytes([]byte(`{"a":"m","m":`+want+`,"z":null}`)) {
			t.Errorf("it has another digest as a member (%v)", err)
		}
	})
}
