package mask

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Within reports whether any string, key or number of a JSON value holds a
// whole secret, plainly or in a usual encoding, and names the first that does.
func (s Secrets) Within(value json.RawMessage) (name string, found bool) {
	if len(s.forms) == 0 {
		return "", false
	}
	text := scalars(value)
	for _, f := range s.forms {
		if strings.Contains(text, f.text) {
			return f.name, true
		}
	}
	return "", false
}

// scalars joins the strings, keys and numbers of value with NUL, which no secret holds.
func scalars(value json.RawMessage) string {
	var text strings.Builder
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	decoder := jsontext.NewDecoder(bytes.NewReader(value), lenient...)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				text.Write(value) // what cannot be parsed is searched as it is
			}
			return text.String()
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			text.WriteString(token.String())
			text.WriteByte(0)
		}
	}
}
