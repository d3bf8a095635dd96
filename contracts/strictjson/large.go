package strictjson

import (
	"bytes"
	jsonv1 "encoding/json"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// LargeBytes is the default limit on an input and on an output. Only larger ones take extra steps.
	LargeBytes = 1 << 20
	// maxItems is the longest list that any request needs.
	maxItems = contracts.MaxSuiteCases
)

// bounded looks at each value before it is decoded. It does not look inside a json.RawMessage.
var bounded = json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ any) error {
	kind, before := decoder.StackIndex(decoder.StackDepth())
	if kind == '{' {
		before /= 2 // names count too
	}
	if before >= maxItems {
		place := at(decoder.StackPointer().Parent())
		return contracts.LimitExceeded.Errorf("the list%s is over the limit of %d items", place, maxItems)
	}
	return errors.ErrUnsupported
})

// UnmarshalBounded is UnmarshalRequest for a request from the network. It refuses a list of over 10,000
// items as contracts.LimitExceeded, since three bytes of text can take hundreds in memory.
func UnmarshalBounded(data []byte, into any) error {
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true), json.WithUnmarshalers(bounded))
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return refusal
	}
	return explain(err)
}

// UnmarshalWithInput is UnmarshalBounded for an object whose member "input" goes in the field given, and may then
// be part of data. Over LargeBytes it is not checked, since its tool's limit may refuse it.
func UnmarshalWithInput(data []byte, into any, field *jsonv1.RawMessage) error {
	if len(data) <= LargeBytes && unmarshalAround(data, into, bounded, json.RejectUnknownMembers(true)) {
		return nil
	}
	var input []byte
	if len(data) > LargeBytes {
		data, input = cut(data, "input")
	}
	err := UnmarshalBounded(data, into)
	if input != nil {
		*field = input
	}
	return err
}

// MinSize is a lower bound on the size of any spelling of a value. It takes no memory.
func MinSize(value []byte) (size int) {
	for i := 0; i < len(value); i++ {
		switch {
		case value[i] <= ' ':
			continue
		case bytes.HasPrefix(value[i:], []byte(`\u`)):
			i += len(`u0000`)
		case value[i] == '\\':
			i++
		}
		size++
	}
	return size
}

// cut takes a member's value out of an object, and leaves null in its place. The value is part of object, and
// is not checked for duplicate keys, which takes memory. If it finds no such member, rest is object.
func cut(object []byte, name string) (rest, value []byte) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return object, nil
	}
	for {
		key, err := decoder.ReadToken()
		if err != nil || key.Kind() != '"' {
			return object, nil
		}
		wanted := key.String() == name
		member, err := decoder.ReadValue()
		if err != nil {
			return object, nil
		}
		if wanted {
			end := int(decoder.InputOffset())
			start := end - len(member)
			return slices.Concat(object[:start], []byte("null"), object[end:]), object[start:end:end]
		}
	}
}
