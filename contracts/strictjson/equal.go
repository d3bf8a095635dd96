package strictjson

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Decode parses a value that has passed Check, with numbers as json.Number.
func Decode(value []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	err := decoder.Decode(&decoded)
	return decoded, err
}

// Equal compares two values that have passed Check. Key order is ignored, 1
// equals 1.0 but not true, and numbers may differ by tolerance.
func Equal(a, b []byte, tolerance float64) bool { return compare(a, b, tolerance, false) }

// Close is Equal for values whose floats may differ by a share of their size. Two integers must be the same.
func Close(a, b []byte, relative float64) bool {
	if bytes.Equal(a, b) {
		return true
	}
	left, errLeft := Decode(a)
	right, errRight := Decode(b)
	return errLeft == nil && errRight == nil && comparison{slack: new(big.Rat), relative: relative}.equal(left, right)
}

// FileKey is the one key of an object that stands for a file in a case.
const FileKey = "$file"

// Expected is Equal for what a case expects and an output. In the first, an object
// like {"$file": {"media_type": "image/png"}} stands for any file that has those members.
func Expected(expected, output []byte, tolerance float64) bool {
	return compare(expected, output, tolerance, true)
}

func compare(a, b []byte, tolerance float64, filePatterns bool) bool {
	left, errLeft := Decode(a)
	right, errRight := Decode(b)
	// The decimal that the user wrote, not its nearest double.
	slack, ok := new(big.Rat).SetString(strconv.FormatFloat(tolerance, 'g', -1, 64))
	return errLeft == nil && errRight == nil && ok &&
		comparison{slack: slack, filePatterns: filePatterns}.equal(left, right)
}

// Normal rewrites a value that has passed Check, so that those which are Equal with no tolerance have the same bytes.
func Normal(value []byte) []byte {
	decoded, _ := Decode(value)
	normal, _ := json.Marshal(normalize(decoded))
	return normal
}

func normalize(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = normalize(member)
		}
	case []any:
		for i, item := range value {
			value[i] = normalize(item)
		}
	case json.Number:
		if number, ok := exact(value); ok && number.IsInt() {
			return json.Number(number.RatString())
		}
		double, _ := value.Float64()
		return double
	}
	return value
}

type comparison struct {
	slack        *big.Rat
	relative     float64
	filePatterns bool
}

func (c comparison) equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && (maps.EqualFunc(a, b, c.equal) || (c.filePatterns && fitsFile(a, b)))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, c.equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || near(a, b, c.slack) || nearFloats(a, b, c.relative))
	default:
		return a == b
	}
}

func fitsFile(pattern, file map[string]any) bool {
	wanted, isPattern := pattern[FileKey].(map[string]any)
	if !isPattern || len(pattern) != 1 || len(file) != 4 {
		return false
	}
	for _, name := range []string{"name", "media_type", "size", "digest"} {
		if file[name] == nil {
			return false
		}
	}
	for name, member := range wanted {
		if !(comparison{slack: new(big.Rat)}).equal(member, file[name]) {
			return false
		}
	}
	return true
}

func near(a, b json.Number, slack *big.Rat) bool {
	x, okX := exact(a)
	y, okY := exact(b)
	return okX && okY && x.Abs(x.Sub(x, y)).Cmp(slack) <= 0
}

func nearFloats(a, b json.Number, relative float64) bool {
	if relative == 0 || !strings.ContainsAny(string(a+b), ".eE") {
		return false
	}
	x, errX := a.Float64()
	y, errY := b.Float64()
	return errX == nil && errY == nil && math.Abs(x-y) <= relative*max(math.Abs(x), math.Abs(y))
}

// exact reads an integer digit for digit. Anything else is a double to a tool,
// so 0.1 and 0.10000000000000001 are one number.
func exact(number json.Number) (*big.Rat, bool) {
	if integer, ok := new(big.Int).SetString(number.String(), 10); ok {
		return new(big.Rat).SetInt(integer), true
	}
	double, err := number.Float64()
	if err != nil {
		return nil, false
	}
	return new(big.Rat).SetString(strconv.FormatFloat(double, 'g', -1, 64))
}
