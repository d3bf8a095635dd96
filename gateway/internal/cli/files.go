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

// openText opens a file, or standard input for "-", as UTF-8 with no byte-order mark.
func (a *app) openText(path string) (io.ReadCloser, error) {
	source := io.NopCloser(a.stdin)
	if path != "-" {
		var err error
		if source, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(source, unicode.BOMOverride(transform.Nop)), source}, nil
}

// readText reads all that openText gives.
func (a *app) readText(path string, limit int) ([]byte, error) {
	source, err := a.openText(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := readAtMost(source, path, limit)
	if err != nil {
		return nil, err
	}
	return text, checkUTF8(path, text)
}

func readAtMost(reader io.Reader, name string, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(content) > limit {
		return nil, contracts.LimitExceeded.Errorf("%s is over the limit of %s",
			name, contracts.FormatBytes(int64(limit)))
	}
	return content, nil
}

func checkUTF8(path string, text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return fmt.Errorf("%s: line %d is not UTF-8: save the file as UTF-8", path, number)
		}
	}
	return nil
}
