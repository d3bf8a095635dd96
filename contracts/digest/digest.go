// Package digest names content by its SHA-256.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	jsonv1 "encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
)

// Prefix starts every digest.
const Prefix = "sha256:"

// Digest is Prefix and 64 lower-case hexadecimal digits.
type Digest string

// Bytes digests exactly these bytes.
func Bytes(content []byte) Digest {
	sum := sha256.Sum256(content)
	return Digest(Prefix + hex.EncodeToString(sum[:]))
}

// JSON digests a JSON value, ignoring key order, white space and the spelling
// of escapes. It is RFC 8785 except that numbers stay as written: as doubles,
// 9007199254740993 and 9007199254740992 would be one input, and so would 3 and
// 3.0 (I4).
func JSON(value []byte) (Digest, error) {
	text, err := canonical(value)
	if err != nil {
		return "", err
	}
	return Bytes(text), nil
}

func canonical(value []byte) ([]byte, error) {
	if text, ok := rawjson.Canonical(value); ok {
		return text, nil
	}
	text := jsontext.Value(value).Clone()
	err := text.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	return text, err
}

// Of digests the JSON form of a Go value.
func Of(value any) (Digest, error) {
	if raw, ok := value.(jsonv1.RawMessage); ok && raw != nil {
		return JSON(raw)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return JSON(encoded)
}

// WithMember digests a JSON value, and an object that holds it, in one pass over the value.
// The object is given with null under the value's name.
func WithMember(object any, name string, value []byte) (ofObject, ofValue Digest, err error) {
	envelope, err := json.Marshal(object)
	if err == nil {
		envelope, err = canonical(envelope)
	}
	if err == nil {
		value, err = canonical(value)
	}
	if err != nil {
		return "", "", err
	}
	cursor := rawjson.NewCursor(envelope)
	for cursor.Enter(); cursor.More(); {
		found := string(rawjson.Unquote(cursor.Next())) == name
		if null := cursor.Next(); found {
			end := cursor.Offset()
			return ofParts(envelope[:end-len(null)], value, envelope[end:]), Bytes(value), nil
		}
	}
	return "", "", fmt.Errorf("the object has no member %q", name)
}

func ofParts(parts ...[]byte) Digest {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return Digest(Prefix + hex.EncodeToString(hash.Sum(nil)))
}

// Valid reports whether d has the form of a digest.
func (d Digest) Valid() bool {
	digits, prefixed := strings.CutPrefix(string(d), Prefix)
	return prefixed && len(digits) == 2*sha256.Size && strings.Trim(digits, "0123456789abcdef") == ""
}

// Hex is the digest without its prefix.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), Prefix) }

// Short is enough of the digest for a person to read, and to type back.
func (d Digest) Short() string {
	digits := d.Hex()
	return digits[:min(12, len(digits))]
}
