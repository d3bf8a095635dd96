package casefile_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts/casefile"
)

func TestOnlyReferencesAreReplaced(t *testing.T) {
	for value, want := range map[string]string{
		`{"$file": "a"}`: `"a"`,
		`{"z": 1.10, "a": [ {"\u0024file": "x"}, {"b": {"$file": "y", "name": "n"}} ]}`:   `{"z": 1.10, "a": [ "x", {"b": "y"} ]}`,
		`{"$file": {"media_type": "image/png"}}`:                                          "",
		`[{"$file": "a", "b": 1}, {"$file": 1}, {"name": "n"}, {}, "{\"$file\": \"a\"}"]`: "",
		`{"$file": "cut`: "",
	} {
		if want == "" {
			want = value
		}
		got, err := casefile.ReplaceReferences(
			[]byte(value),
			func(r casefile.Reference) (any, error) { return r.Path, nil },
		)
		if string(got) != want || err != nil {
			t.Errorf("%s gave %s, %v", value, got, err)
		}
	}
}
