package mask_test

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/mask"
)

func TestAStreamIsMaskedHoweverItIsCut(t *testing.T) {
	const value = "sk-quartz vortex"
	overwriter := secret(value).NewOverwriter()
	parts := []string{value, "sk-quartz+vortex", base64.StdEncoding.EncodeToString([]byte(value)), "sk-", "\n", "x"}
	rapid.Check(t, func(t *rapid.T) {
		var text, want string
		for _, i := range rapid.SliceOf(rapid.IntRange(0, len(parts)-1)).Draw(t, "parts") {
			part := parts[i]
			if text += part; i < 3 {
				part = strings.Repeat("*", len(part))
			}
			want += part
		}
		var pieces []io.Reader
		for rest := text; rest != ""; {
			size := rapid.IntRange(1, len(rest)).Draw(t, "size")
			pieces, rest = append(pieces, strings.NewReader(rest[:size])), rest[size:]
		}
		got, err := io.ReadAll(overwriter.Reader(io.MultiReader(pieces...)))
		if string(got) != want || overwriter.String(text) != want || err != nil {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestWhatAStreamHoldsBackSaysNothingOfTheSecret(t *testing.T) {
	for _, guess := range []string{"sk-q", "sk-z"} {
		broken := io.MultiReader(strings.NewReader("data: 1\n"+guess), iotest.ErrReader(io.ErrUnexpectedEOF))
		got, err := io.ReadAll(secret("sk-quartz-vortex").NewOverwriter().Reader(broken))
		if string(got) != "data: 1\n" || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestABoundSecretIsMaskedOnlyWhole(t *testing.T) {
	secrets := mask.Secrets{}.WithBound(map[string]string{"KEY": "sk-quartz-vortex"})
	got := secrets.Result(contracts.Result{Logs: "sk-quartz-v sk-quartz-vortex"}).Logs
	if got != "sk-quartz-v [secret KEY]" {
		t.Errorf("got %q", got)
	}
}
