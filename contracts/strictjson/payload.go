package strictjson

import (
	"bytes"
	jsonv1 "encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts/internal/rawjson"
)

// payloadBytes is the size past which a json.RawMessage is worth keeping away from the encoder and the decoder.
const payloadBytes = 4 << 10

// Parts is an encoded value, in pieces.
type Parts [][]byte

// Len is the length of the whole.
func (p Parts) Len() (total int) {
	for _, part := range p {
		total += len(part)
	}
	return total
}

// Bytes returns the whole, which it copies only if there are several parts.
func (p Parts) Bytes() []byte {
	if len(p) == 1 {
		return p[0]
	}
	return bytes.Join(p, nil)
}

// Reader reads the whole.
func (p Parts) Reader() io.Reader {
	if len(p) == 1 {
		return bytes.NewReader(p[0]) // which net/http sends in one packet with the headers
	}
	readers := make([]io.Reader, len(p))
	for i, part := range p {
		readers[i] = bytes.NewReader(part)
	}
	return io.MultiReader(readers...)
}

// MarshalParts is Marshal for a value in which every json.RawMessage has been checked or decoded before.
// A large one is then one of the parts, as it is written, and is neither copied nor checked again.
func MarshalParts(value any) (Parts, error) {
	s, _ := splicers.Get().(*splicer)
	defer func() {
		s.payloads, s.ends = nil, nil
		splicers.Put(s)
	}()
	envelope, err := json.Marshal(value, s.options)
	if err != nil {
		return nil, err
	}
	var parts Parts
	start := 0
	for i, end := range s.ends {
		parts, start = append(parts, envelope[start:end-1], s.payloads[i]), end
	}
	parts = append(parts, envelope[start:])
	return slices.DeleteFunc(parts, func(part []byte) bool { return len(part) == 0 }), nil
}

// splicer has the encoder write a one-byte placeholder for each payload, and notes where.
type splicer struct {
	options  json.Options
	payloads [][]byte
	ends     []int
}

var splicers = sync.Pool{New: func() any {
	s := new(splicer)
	s.options = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.MarshalToFunc(s.setAside)))
	return s
}}

func (s *splicer) setAside(encoder *jsontext.Encoder, raw jsonv1.RawMessage) error {
	if len(raw) <= payloadBytes {
		return errors.ErrUnsupported
	}
	err := encoder.WriteToken(jsontext.Int(0))
	s.payloads, s.ends = append(s.payloads, slices.Clip(raw)), append(s.ends, int(encoder.OutputOffset()))
	return err
}

// UnmarshalInPlace is Unmarshal without the copying: a large input or output in the result may be part of data.
// Neither may be changed afterwards, and into must point to a zero value.
func UnmarshalInPlace(data []byte, into any) error {
	if unmarshalAround(data, into, nil) {
		return nil
	}
	return Unmarshal(data, into)
}

// UnmarshalKnown is UnmarshalInPlace for a reader that must look closer at a message with an unknown
// field. It reports false for such a message, and on any error, and leaves into as it was.
func UnmarshalKnown(data []byte, into any) bool {
	closed := json.RejectUnknownMembers(true)
	if unmarshalAround(data, into, nil, closed) || json.Unmarshal(data, into, closed) == nil {
		return true
	}
	reflect.ValueOf(into).Elem().SetZero()
	return false
}

// CutLarge slices valid JSON around the first large value of a member with some name, at any depth.
func CutLarge(data []byte, name string) (before, value, after []byte, found bool) {
	spans, ok := rawjson.FindLarge(data, payloadBytes, name)
	if !ok || len(spans) == 0 {
		return data, nil, nil, false
	}
	start, end := spans[0].Start, spans[0].End
	return data[:start:start], data[start:end:end], data[end:], true
}

// unmarshalAround decodes data with null in the place of each large input and output, whose fields get
// parts of data. It reports false if there is none, if one is not for a json.RawMessage, or on any error.
func unmarshalAround(data []byte, into any, first *json.Unmarshalers, options ...json.Options) bool {
	if len(data) <= payloadBytes {
		return false
	}
	spans, ok := rawjson.FindLarge(data, payloadBytes, "input", "output")
	if whole, isRaw := into.(*jsonv1.RawMessage); ok && isRaw {
		*whole = slices.Clip(bytes.TrimSpace(data))
		return true
	}
	if !ok || len(spans) == 0 {
		return false
	}
	var envelope []byte
	byEnd, start := map[int64][]byte{}, 0
	for _, span := range spans {
		envelope, start = append(append(envelope, data[start:span.Start]...), "null"...), span.End
		byEnd[int64(len(envelope))] = data[span.Start:span.End:span.End]
	}
	envelope = append(envelope, data[start:]...)

	filled := 0
	putBack := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, field *jsonv1.RawMessage) error {
		value, err := decoder.ReadValue()
		if payload, found := byEnd[decoder.InputOffset()]; found {
			*field, filled = payload, filled+1
		} else {
			*field = bytes.Clone(value)
		}
		return err
	})
	options = append(options, json.WithUnmarshalers(json.JoinUnmarshalers(first, putBack)))
	if json.Unmarshal(envelope, into, options...) == nil && filled == len(spans) {
		return true
	}
	reflect.ValueOf(into).Elem().SetZero() // or the next decoding would write over data
	return false
}
