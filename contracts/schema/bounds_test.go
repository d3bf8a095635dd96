package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts/schema"
)

func TestAnExclusiveBoundSaysWhichSideItWants(t *testing.T) {
	compiled, err := schema.Compile("it", []byte(`{"exclusiveMinimum": 0, "exclusiveMaximum": 5}`))
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{"0": "want more than 0", "5": "want less than 5"} {
		if got := fmt.Sprint(compiled.Validate("it", []byte(value))); !strings.Contains(got, want) {
			t.Errorf("%s: %s", value, got)
		}
	}
}
