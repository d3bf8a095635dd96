package casefile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/seeded"
)

// readLoosely reads a file of cases with encoding/json, and gives the line on which each starts.
func readLoosely(text string) (entries []casefile.Entry, lines []int, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		if !json.Valid([]byte(text)) {
			return nil, nil, errors.New("the array is not valid")
		}
		decoder.Token()
	}
	for decoder.More() {
		var value json.RawMessage
		var entry casefile.Entry
		if err := errors.Join(decoder.Decode(&value), json.Unmarshal(value, &entry)); err != nil {
			return nil, nil, err
		}
		start := int(decoder.InputOffset()) - len(value)
		entries, lines = append(entries, entry), append(lines, 1+strings.Count(text[:start], "\n"))
	}
	return entries, lines, nil
}

func FuzzParse(f *testing.F) {
	seeds := []string{
		first + "\r\n\n" + second + "\n",
		"[\n  " + first + ",\n  " + second + "\n]\n",
		`{"tool": "a", "input": {}, "expected": 1.5, "tolerance": 0.1}` + "\n" +
			`{"tool": "b", "input": {"a": []}, "matches": {"type": "string"}, "hidden": true}`,
		`{"input": {}, "succeeds": true, "now": "2027-01-15T09:00:00Z", "http": [` + "\n" +
			`{"request": {"method": "GET", "url": "https://api.test/a?b=1"}, "response": {"status": 200, "json": {}}},` +
			"\n" + `{"request": {"method": "PUT", "url": "https://api.test/"}, "response": {"error": "reset"}}]}`,
	}
	seeded.Fuzz(f, 1200, seeds, func(t testing.TB, text string) {
		file, err := casefile.ParseShared([]byte(text))
		if err != nil {
			line := 1
			fmt.Sscanf(err.Error(), "line %d:", &line)
			isRefusal := errors.Is(err, contracts.InvalidCases) || errors.Is(err, contracts.LimitExceeded)
			if !isRefusal || line < 1 || line > 1+strings.Count(text, "\n") {
				t.Errorf("got %v, want a refusal of one of its lines", err)
			}
			return
		}
		entries, lines, err := readLoosely(text)
		if err != nil || !reflect.DeepEqual(file.Lines, lines) {
			t.Fatalf("the cases are on lines %v; encoding/json gives %v, %v", file.Lines, lines, err)
		}
		for i, entry := range entries {
			got, _ := strictjson.Marshal(file.Cases[i])
			want, _ := strictjson.Marshal(entry.Case)
			if string(got) != string(want) || (entry.Tool != "" && entry.Tool != file.Tools[i]) {
				t.Fatalf("got %s; encoding/json gives %s", got, want)
			}
			again, err := casefile.Parse(got)
			if rewritten, _ := strictjson.Marshal(again); err != nil || string(rewritten) != "["+string(got)+"]" {
				t.Errorf("%s is read back as %s, %v", got, rewritten, err)
			}
		}
	})
}

// withPaths puts its path in place of each reference in a decoded value.
func withPaths(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = withPaths(item)
		}
	case map[string]any:
		path, _ := value["$file"].(string)
		for name, member := range value {
			_, isText := member.(string)
			if name != "$file" && ((name != "name" && name != "media_type") || (!isText && member != nil)) {
				path = ""
			}
			value[name] = withPaths(member)
		}
		if path != "" {
			return path
		}
	}
	return value
}

func FuzzReplaceReferences(f *testing.F) {
	seeds := []string{
		`{"a": {"$file": "a.csv"}, "b": [1.0, {"$file": "b", "name": "c", "media_type": null}, "$file"]}`,
		`[{"\u0024file": "a"}, {"$file": {"$file": "b"}}, {"$file": "c", "other": "}"}, {}]`,
	}
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, text string) {
		replaced, err := casefile.ReplaceReferences([]byte(text), func(r casefile.Reference) (any, error) {
			return r.Path, nil
		})
		if strictjson.Check("it", []byte(text)) != nil {
			return
		}
		got, _ := strictjson.Decode(replaced)
		original, _ := strictjson.Decode([]byte(text))
		if want := withPaths(original); err != nil || !json.Valid(replaced) || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, %v; want %v", replaced, err, want)
		}
	})
}
