package mask_test

import (
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/seeded"
)

// An input is a secret, "|", and a text. In the text, @ and a digit stand for one of the secret's encodings,
// and each further "|" is where a stream of it is cut.
func FuzzMasking(f *testing.F) {
	seeds := []string{
		"vx-quartz/9 +?>|a @0 b|@1@2 vx-quar|tz/9 +?> @3|\n@4 é",
		"zq\"é\\😀<\n7|{@4}|@2|@0@0|zq\"é",
		"zzzz|zz|zzz|z @1 z|z",
		"0123456789abcdefghijklmnopqrstuvwxyz|01234567|89 0123456789abcdefgh|ijklmnopqrstuvwxyz. @3",
	}
	seeded.Fuzz(f, 400, seeds, func(t testing.TB, input string) {
		value, template, _ := strings.Cut(input, "|")
		if len(value) < contracts.MinSecretBytes || len(input) > 500 || !utf8.ValidString(input) ||
			strings.ContainsAny(value, "\x00*") {
			return
		}
		quoted := string(marshal(value))
		encodings := []string{
			value, hex.EncodeToString([]byte(value)), base64.StdEncoding.EncodeToString([]byte(value)),
			url.QueryEscape(value), quoted[1 : len(quoted)-1],
		}
		template = strings.NewReplacer(
			"@0", encodings[0], "@1", encodings[1], "@2", encodings[2], "@3", encodings[3], "@4", encodings[4],
		).Replace(template)
		pieces := strings.Split(template, "|")
		s, text := secret(value), strings.Join(pieces, "")
		holds := func(text string) bool {
			return slices.ContainsFunc(encodings, func(encoded string) bool { return strings.Contains(text, encoded) })
		}

		overwriter := s.NewOverwriter()
		overwritten, logs := overwriter.String(text), s.Result(contracts.Result{Logs: text}).Logs
		if holds(overwritten) || len(overwritten) != len(text) ||
			slices.ContainsFunc(strings.Split(logs, "[secret KEY]"), holds) || !utf8.ValidString(logs) {
			t.Fatalf("%q is masked as %q, and in logs as %q", text, overwritten, logs)
		}

		// However it is cut, a stream is treated as its whole text is.
		var readers []io.Reader
		scanner, live, soFar, scanned := s.NewScanner(), s.NewLive(), "", false
		for _, piece := range pieces {
			readers, soFar = append(readers, strings.NewReader(piece)), soFar+piece
			if !scanned {
				_, scanned = scanner.Scan([]byte(piece))
			}
			if shown := live.Mask(soFar); !strings.HasPrefix(logs, shown) {
				t.Fatalf("live logs showed %q, and the final ones are %q", shown, logs)
			}
		}
		streamed, _ := io.ReadAll(overwriter.Reader(io.MultiReader(readers...)))
		_, within := s.Within(marshal([]string{text}))
		if found := overwritten != text; string(streamed) != overwritten || scanned != found || within != found {
			t.Errorf("%q is masked as %q, and as a stream as %q; found by a scan: %t, and in JSON: %t",
				text, overwritten, streamed, scanned, within)
		}
	})
}
