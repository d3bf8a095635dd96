package strictjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/seeded"
)

var stringEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]|\\.`)

// countStrictly is strictjson.Count, written with encoding/json.
func countStrictly(text string) (values int, ok bool) {
	ok = json.Valid([]byte(text)) && utf8.ValidString(text)
	for _, escape := range stringEscape.FindAllString(text, -1) {
		ok = ok && len(escape) != len(`\ud8`) // half of a surrogate pair
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var read func(depth int)
	read = func(depth int) {
		values++
		switch token, _ := decoder.Token(); token := token.(type) {
		case json.Number:
			ok = ok && inRange(token)
		case json.Delim:
			ok = ok && depth < contracts.MaxNesting
			for names := map[any]bool{}; ok && decoder.More(); read(depth + 1) {
				if token == '{' {
					name, _ := decoder.Token()
					ok, names[name] = !names[name], true
				}
			}
			decoder.Token()
		}
	}
	if ok {
		read(0)
	}
	return values, ok
}

func inRange(number json.Number) bool {
	_, power, hasPower := strings.Cut(strings.ToLower(number.String()), "e")
	exponent, _ := strconv.Atoi(power)
	_, err := number.Float64()
	isInteger := !hasPower && !strings.Contains(number.String(), ".")
	return len(number) <= contracts.MaxNumberLength &&
		(isInteger || (err == nil && -324 <= exponent && exponent <= 324))
}

func FuzzCheck(f *testing.F) {
	seeds := []string{
		`{"a": [1, -0, 2.50, 1e3, 9007199254740993], "b": {"a": null, "\u0062": true}}`,
		`["\ud83d\ude00 é \n \/ \\ud800", "\u0000", {}, [], false]`,
		`[1e308, 1.8e308, 1e-324, 1E-325, 0e+400, 0.10000000000000001]`,
		`[1e99, 5e-324, 123456789012345678901234567890.0]`,
		`{"a": 1, "\u0061": 2}`, `"\ud800"`, `1 2`,
		strings.Repeat("[", contracts.MaxNesting) + strings.Repeat("]", contracts.MaxNesting),
	}
	seeded.Fuzz(f, 1500, seeds, func(t testing.TB, text string) {
		value := []byte(text)
		got, err := strictjson.Count("it", value)
		want, ok := countStrictly(text)
		if ok != (err == nil) || (ok && got != want) {
			t.Fatalf("got %d values and %v; encoding/json gives %d and %t", got, err, want, ok)
		}
		if !ok {
			return
		}
		normal := strictjson.Normal(value)
		if !strictjson.Equal(value, normal, 0) || !bytes.Equal(strictjson.Normal(normal), normal) {
			t.Errorf("its normal form %s is another value, or is not normal", normal)
		}
		decoded, _ := strictjson.Decode(value)
		if respelled, _ := json.Marshal(decoded); strictjson.MinSize(value) > min(len(value), len(respelled)) {
			t.Errorf("its least size is %d, but it can be written as %s", strictjson.MinSize(value), respelled)
		}
	})
}

type envelope struct {
	Name   string          `json:"name"`
	Input  json.RawMessage `json:"input,omitzero"`
	Output string          `json:"output,omitzero"`
	Other  json.RawMessage `json:"other,omitzero"`
	Calls  []envelope      `json:"calls,omitzero"`
}

// The ways around large payloads must give what the plain ways do.
func FuzzLargePayloads(f *testing.F) {
	seeds := []string{
		`{"name": "a", "input": {"text": "LARGE", "output": 1}, "other": null}`,
		`{"calls": [{"input": ["LARGE"]}, {"name": "b", "\u0069nput" : "LARGE" }], "input": null}`,
		`{"output": "LARGE", "input": 1}`,
		`{"other": {"input": "LARGE"}, "unknown": {"output": "LARGE"}}`,
	}
	large := strings.Repeat("x", 4<<10)
	seeded.Fuzz(f, 400, seeds, func(t testing.TB, text string) {
		text = strings.Replace(text, "LARGE", large, 4)
		data := []byte(text)
		var open, closed, inPlace, known, withInput envelope
		isOpen, isClosed := strictjson.Unmarshal(data, &open) == nil, strictjson.UnmarshalRequest(data, &closed) == nil
		compare := func(name string, ok, wantOK bool, got *envelope) {
			if ok != wantOK || (ok && !reflect.DeepEqual(*got, open)) || string(data) != text {
				t.Fatalf("%s gave %t and %.40q, want %t and %.40q", name, ok, *got, wantOK, open)
			}
		}
		compare("UnmarshalInPlace", strictjson.UnmarshalInPlace(data, &inPlace) == nil, isOpen, &inPlace)
		compare("UnmarshalKnown", strictjson.UnmarshalKnown(data, &known), isClosed, &known)
		err := strictjson.UnmarshalWithInput(data, &withInput, &withInput.Input)
		compare("UnmarshalWithInput", err == nil, isClosed, &withInput)
		if !isOpen {
			return
		}
		parts, err := strictjson.MarshalParts(open)
		whole, _ := strictjson.Marshal(open)
		got, _ := strictjson.Decode(parts.Bytes())
		if want, _ := strictjson.Decode(whole); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("MarshalParts gave %.40q, %v", parts, err)
		}
	})
}
