package exchange

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// newBody writes content in the most readable form that keeps it.
func newBody(content []byte, mayBeJSON bool) contracts.Body {
	switch {
	case len(content) == 0:
		return contracts.Body{}
	case mayBeJSON && isJSON(content):
		compact := jsontext.Value(content).Clone()
		_ = compact.Compact() // it is valid
		return contracts.Body{JSON: []byte(compact)}
	case isText(content):
		return contracts.Body{Text: string(content)}
	}
	return contracts.Body{Base64: content}
}

func isJSON(content []byte) bool { return strictjson.Check("the body", content) == nil }

func isText(content []byte) bool { return utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 }

func mediaType(header http.Header) string {
	name, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return name
}

// decompress undoes a body's Content-Encoding. It stops one byte past the limit, or where the content breaks off.
func decompress(header http.Header, content []byte, limit int) ([]byte, error) {
	var reader io.Reader
	var err error
	switch encoding := strings.ToLower(header.Get("Content-Encoding")); {
	case len(content) == 0 || encoding == "" || encoding == "identity":
		return content, nil
	case encoding == "gzip":
		reader, err = gzip.NewReader(bytes.NewReader(content))
	case encoding == "deflate":
		if reader, err = zlib.NewReader(bytes.NewReader(content)); err != nil { // some servers leave out the header
			reader, err = flate.NewReader(bytes.NewReader(content)), nil
		}
	default:
		err = fmt.Errorf("the encoding %.40q is not supported", encoding)
	}
	if err != nil {
		return nil, err
	}
	decoded, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return decoded, nil
	}
	return decoded, err
}

func parseJSON(content []byte) (any, bool) {
	if !isJSON(content) {
		return nil, false
	}
	value, err := strictjson.Decode(content)
	return value, err == nil
}

// parseFields reads a form or a multipart body as a JSON object, so that all are compared in one way.
func parseFields(mediaType string, content []byte) (any, bool) {
	switch {
	case mediaType == formType:
		return parseForm(string(content)), true
	case strings.HasPrefix(mediaType, "multipart/"):
		return parseMultipart(content)
	}
	return nil, false
}

// parseForm drops nothing, whereas url.ParseQuery drops a pair with a semicolon or a bad escape.
func parseForm(form string) map[string]any {
	fields := map[string]any{}
	for pair := range strings.SplitSeq(form, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			addField(fields, unescape(name), unescape(value))
		}
	}
	return fields
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// parseMultipart takes the boundary from the first line, since a case need not have the header.
func parseMultipart(content []byte) (map[string]any, bool) {
	first, _, _ := bytes.Cut(bytes.TrimLeft(content, "\r\n"), []byte("\n"))
	boundary, found := strings.CutPrefix(strings.TrimSpace(string(first)), "--")
	if !found {
		return nil, false
	}
	fields := map[string]any{}
	for parts := multipart.NewReader(bytes.NewReader(content), boundary); ; {
		part, err := parts.NextRawPart()
		if err != nil {
			return fields, err == io.EOF //nolint:errorlint // a wrapped EOF means that the body broke off
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil, false
		}
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if name, isFile := disposition["filename"]; isFile {
			addField(fields, disposition["name"], map[string]any{"filename": name, "content": string(value)})
		} else {
			addField(fields, disposition["name"], string(value))
		}
	}
}

// addField makes a list of the values of a name that repeats.
func addField(fields map[string]any, name string, value any) {
	switch earlier := fields[name].(type) {
	case nil:
		fields[name] = value
	case []any:
		fields[name] = append(earlier, value)
	default:
		fields[name] = []any{earlier, value}
	}
}
