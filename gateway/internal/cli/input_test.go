package cli

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAttachKeepsTheRestOfTheInput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a=b.bin")
	os.WriteFile(path, []byte("\xff\xfe\x00"), 0o600)
	const member = `"f":{"name":"a=b.bin","base64":"//4A"}`
	for input, want := range map[string]string{
		` { } `:                       ` { ` + member + `} `,
		`{"z": 1.10, "a": {"f":"}"}}`: `{"z": 1.10, "a": {"f":"}"},` + member + `}`,
	} {
		if got, err := attach([]byte(input), "f="+path); string(got) != want {
			t.Errorf("%s gave %s, %v", input, got, err)
		}
	}
	for _, input := range []string{`{"\u0066": null}`, `[]`, `null`} {
		if _, err := attach([]byte(input), "f="+path); !errors.Is(err, contracts.InvalidInput) {
			t.Errorf("%s gave %v", input, err)
		}
	}
	os.Truncate(path, contracts.MaxPayloadBytes*3/4)
	if _, err := attach([]byte(`{}`), "f="+path); !errors.Is(err, contracts.LimitExceeded) {
		t.Errorf("a file that is too large in base64 gave %v", err)
	}
}
