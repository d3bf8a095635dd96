package cli

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func inlineForm(t *testing.T, input, flag string) ([]byte, error) {
	files := newLocalFiles()
	arguments, err := files.readArguments([]string{flag}, nil)
	if err != nil {
		return nil, err
	}
	objects, err := files.completeInput([]byte(input), ".", arguments)
	if err != nil {
		return nil, err
	}
	return files.inline(t.Context(), objects, contracts.MaxPayloadBytes)
}

func TestAttachKeepsTheRestOfTheInput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a=b.bin")
	os.WriteFile(path, []byte("\xff\xfe\x00"), 0o600)
	const member = `"f":{"name":"a=b.bin","base64":"//4A"}`
	for input, want := range map[string]string{
		` { } `:                       ` { ` + member + `} `,
		`{"z": 1.10, "a": {"f":"}"}}`: `{"z": 1.10, "a": {"f":"}"},` + member + `}`,
	} {
		if got, err := inlineForm(t, input, "f="+path); string(got) != want {
			t.Errorf("%s gave %s, %v", input, got, err)
		}
	}
	for _, input := range []string{`{"\u0066": null}`, `[]`, `null`} {
		if _, err := inlineForm(t, input, "f="+path); !errors.Is(err, contracts.InvalidInput) {
			t.Errorf("%s gave %v", input, err)
		}
	}
	os.Truncate(path, 0)
	if got, err := inlineForm(t, `{}`, "f="+path); string(got) != `{"f":{"name":"a=b.bin","base64":""}}` {
		t.Errorf("an empty file gave %s, %v", got, err)
	}
	os.Truncate(path, contracts.MaxPayloadBytes*3/4)
	if _, err := inlineForm(t, `{}`, "f="+path); !errors.Is(err, errNotInline) {
		t.Errorf("a file that is too large in base64 gave %v", err)
	}
}
