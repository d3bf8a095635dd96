package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qilbee-tools/platform/contracts"
)

// readText reads a file, or standard input for "-", as UTF-8 with no byte-order mark.
func (a *app) readText(path string, limit int) ([]byte, error) {
	reader := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		reader = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(reader, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(text) > limit {
		return nil, contracts.LimitExceeded.Errorf("%s is over the limit of %s", path, contracts.FormatBytes(int64(limit)))
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return nil, fmt.Errorf("%s: line %d is not UTF-8: save the file as UTF-8", path, number)
		}
	}
	return text, nil
}
