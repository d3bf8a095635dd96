// Package digest names content by its SHA-256.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Prefix starts every digest.
const Prefix = "sha256:"

// Digest is Prefix and 64 lower-case hexadecimal digits.
type Digest string

var pattern = regexp.MustCompile(`^` + Prefix + `[0-9a-f]{64}$`)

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
	canonical := jsontext.Value(value).Clone()
	err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false))
	if err != nil {
		return "", err
	}
	return Bytes(canonical), nil
}

// Of digests the JSON form of a Go value.
func Of(value any) (Digest, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return JSON(encoded)
}

// Valid reports whether d has the form of a digest.
func (d Digest) Valid() bool { return pattern.MatchString(string(d)) }

// Hex is the digest without its prefix.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), Prefix) }

// Short is enough of the digest for a person to read, and to type back.
func (d Digest) Short() string {
	digits := d.Hex()
	return digits[:min(12, len(digits))]
}
