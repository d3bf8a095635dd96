// Package strictjson reads, bounds and compares JSON without changing what it
// says: numbers keep their digits and objects their order. Duplicate keys and
// broken Unicode, which parsers disagree about, are refused.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
)

// Marshal encodes a value compactly, and the same way every time.
func Marshal(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true))
}

// Unmarshal decodes a record or a reply, which may come from a newer program
// and so have more fields.
func Unmarshal(data []byte, into any) error {
	return explain(json.Unmarshal(data, into))
}

// UnmarshalRequest decodes what a user wrote, where an unknown field is a mistake.
func UnmarshalRequest(data []byte, into any) error {
	return explain(json.Unmarshal(data, into, json.RejectUnknownMembers(true)))
}

// Check refuses anything but one JSON value within the limits on nesting and
// numbers. The message starts with what.
func Check(what string, value []byte) error {
	_, err := Count(what, value)
	return err
}

// Count is Check, and counts the value and all those within it.
func Count(what string, value []byte) (int, error) {
	summary, ok := rawjson.Scan(value)
	if ok && summary.Depth <= contracts.MaxNesting && !summary.ExtremeNumbers {
		return summary.Values, nil
	}
	return summary.Values, findFault(what, value)
}

func findFault(what string, value []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return contracts.InvalidInput.Errorf("%s is not valid JSON: %v", what, explain(err))
		}
		if decoder.StackDepth() > contracts.MaxNesting {
			return contracts.LimitExceeded.Errorf(
				"%s is nested past the limit of %d levels", what, contracts.MaxNesting,
			)
		}
		if token.Kind() == '0' {
			if err := checkNumber(token.String()); err != nil {
				place := at(decoder.StackPointer())
				return contracts.LimitExceeded.Errorf("%s has a number%s that %v", what, place, err)
			}
		}
		if decoder.StackDepth() == 0 {
			break
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return contracts.InvalidInput.Errorf("%s is not valid JSON: more follows the first value", what)
	}
	return nil
}

func checkNumber(literal string) error {
	if len(literal) > contracts.MaxNumberLength {
		return fmt.Errorf("is over the limit of %d characters", contracts.MaxNumberLength)
	}
	text := []byte(literal)
	if !bytes.ContainsAny(text, ".eE") {
		return nil
	}
	// A tool would get infinity or zero in place of such a number, and exact
	// arithmetic on it takes time in proportion to its exponent.
	errRange := errors.New("is outside the range of a 64-bit float")
	if mark := bytes.IndexAny(text, "eE"); mark >= 0 {
		if exponent, err := strconv.Atoi(literal[mark+1:]); err != nil || exponent < -324 || exponent > 324 {
			return errRange
		}
	}
	if number, _ := strconv.ParseFloat(literal, 64); math.IsInf(number, 0) {
		return errRange
	}
	return nil
}

// explain restates a decoding error without Go's type names.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%w%s", syntax.Err, at(syntax.JSONPointer))
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		pointer := semantic.JSONPointer
		if errors.Is(semantic.Err, json.ErrUnknownName) {
			return fmt.Errorf("unknown field %.80q%s", pointer.LastToken(), at(pointer.Parent()))
		}
		return fmt.Errorf("the value%s has the wrong type or form", at(pointer))
	}
	if errors.Is(err, io.EOF) {
		return errors.New("it is empty")
	}
	return err
}

func at(pointer jsontext.Pointer) string {
	if pointer == "" {
		return ""
	}
	return fmt.Sprintf(" at %.200q", string(pointer))
}
