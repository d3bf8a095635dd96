// Package pack compresses one small record at a time. Most of such a record is field names, digests in hex and
// a signature in base64, of which a general compressor can remove little. The format is also simple enough for
// a function in SQL to read, so that people can still query what is packed.
//
// A packed value is a list of steps, each of which adds to a text. A step's first byte says what it is:
//
//	00nnnnnn  n+1 bytes follow, and are added as they are
//	010nnnnn  n+1 bytes follow, and are added in lower-case hex
//	011nnnnn  3(n+1) bytes follow, and are added in base64
//	1nnnnnnn  a distance of two bytes follows, and n+4 bytes from that far back in the text are added
//
// The text starts as a dictionary and the record's name, which are not part of the value.
package pack

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// These are the lowest first bytes of each kind of step.
const plainStep, hexStep, base64Step, copyStep = 0x00, 0x40, 0x60, 0x80

// These are how much text one step can add.
const (
	maxPlain, maxHex, maxBase64 = 64, 64, 128
	minCopy, maxCopy            = 4, 131
)

// Dictionary is text that values are likely to repeat. It is safe for concurrent use.
type Dictionary struct{ index index }

// NewDictionary prepares a text.
func NewDictionary(text []byte) *Dictionary {
	d := &Dictionary{index{text: slices.Clone(text)}}
	d.index.extendTo(len(text))
	return d
}

// Pack returns a value's steps, which are never nil.
func (d *Dictionary) Pack(name string, value []byte) []byte {
	x := d.index
	x.text = slices.Concat(x.text, []byte(name), value)
	x.earlier = append(make([]int32, 0, len(x.text)), x.earlier...)
	packed := make([]byte, 0, len(value)/2)
	plainFrom := len(x.text) - len(value)
	var room [maxBase64]byte
	for at := plainFrom; at < len(x.text); {
		step, size := x.bestStep(room[:0], at)
		if size == 0 {
			at++
			continue
		}
		packed = append(appendPlain(packed, x.text[plainFrom:at]), step...)
		at += size
		plainFrom = at
	}
	return appendPlain(packed, x.text[plainFrom:])
}

func appendPlain(packed, text []byte) []byte {
	for part := range slices.Chunk(text, maxPlain) {
		packed = append(append(packed, firstByte(plainStep, len(part)-1)), part...)
	}
	return packed
}

func firstByte(step byte, n int) byte { return step | byte(n&0x7f) }

// bestStep appends the step that saves most at a position, and says how much text it adds. That is 0 if none saves any.
func (x *index) bestStep(step []byte, at int) (_ []byte, size int) {
	// A shorter run is likely to be a word, or to start a longer copy.
	const minHex, minBase64 = 8, 44
	rest := x.text[at:]
	distance, copied := x.longestMatch(at)
	digits := run(rest, maxHex, isHex) / 2 * 2
	if digits >= minHex && digits/2-1 > copied-3 {
		step, _ = hex.AppendDecode(append(step, firstByte(hexStep, digits/2-1)), rest[:digits])
		return step, digits
	}
	if letters := run(rest, maxBase64, isBase64) / 4 * 4; letters >= minBase64 && letters/4-1 > copied-3 {
		step, _ = base64.StdEncoding.AppendDecode(append(step, firstByte(base64Step, letters/4-1)), rest[:letters])
		return step, letters
	}
	if copied > minCopy {
		return binary.BigEndian.AppendUint16(append(step, firstByte(copyStep, copied-minCopy)), distance), copied
	}
	return step, 0
}

func run(text []byte, most int, belongs func(byte) bool) (n int) {
	for n < min(len(text), most) && belongs(text[n]) {
		n++
	}
	return n
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'f' }

func isBase64(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '+' || c == '/'
}

// Unpack returns the value that steps make. Steps that are damaged are returned
// as they are, so that their reader finds one damaged record, and goes on to the next.
func (d *Dictionary) Unpack(name string, packed []byte) []byte {
	start := len(d.index.text) + len(name)
	text := append(append(make([]byte, 0, start+4*len(packed)), d.index.text...), name...)
	for rest := packed; len(rest) > 0; {
		first := int(rest[0])
		size := operandSize(first)
		if size >= len(rest) {
			return packed
		}
		switch operand := rest[1 : 1+size]; {
		case first >= copyStep:
			distance, n := int(binary.BigEndian.Uint16(operand)), first-copyStep+minCopy
			if distance < n || distance > len(text) {
				return packed
			}
			text = append(text, text[len(text)-distance:][:n]...)
		case first >= base64Step:
			text = base64.StdEncoding.AppendEncode(text, operand)
		case first >= hexStep:
			text = hex.AppendEncode(text, operand)
		default:
			text = append(text, operand...)
		}
		rest = rest[1+size:]
	}
	return text[start:]
}

func operandSize(first int) int {
	switch {
	case first >= copyStep:
		return 2
	case first >= base64Step:
		return 3 * (first - base64Step + 1)
	case first >= hexStep:
		return first - hexStep + 1
	}
	return first + 1
}
