package digest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxExactInteger = 1<<53 - 1
	maxDepth        = 128
)

// RFC8785 digests a JSON value exactly as that standard says, with each number
// as a double. It refuses one that a double would change into another.
func RFC8785(value []byte) (Digest, error) {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			canonical := jsontext.Value(value).Clone()
			err = canonical.Canonicalize()
			return Bytes(canonical), err
		case err != nil:
			return "", err
		case decoder.StackDepth() > maxDepth:
			return "", fmt.Errorf("it is nested past %d levels", maxDepth)
		case token.Kind() == '0' && !fitsDouble(token.String()):
			return "", fmt.Errorf("the number %.40s does not fit a double", token.String())
		}
	}
}

func fitsDouble(literal string) bool {
	number, err := strconv.ParseFloat(literal, 64)
	return err == nil && (strings.ContainsAny(literal, ".eE") || math.Abs(number) <= maxExactInteger)
}
