package pack

import (
	"encoding/binary"
	"math"
)

const (
	hashBits = 10
	// maxTries keeps the time to pack in proportion to a value's size.
	maxTries = 24
)

// index finds where some text has occurred before. Its positions count from 1, so that 0 is none.
type index struct {
	text []byte
	// latest has, for each hash of four bytes, the last position that starts with them.
	latest [1 << hashBits]int32
	// earlier has, for each position, the one before it with the same hash.
	earlier []int32
}

func hash(text []byte) uint32 {
	return binary.LittleEndian.Uint32(text) * 0x9e3779b1 >> (32 - hashBits)
}

func (x *index) extendTo(end int) {
	for at := len(x.earlier); at < end && at+minCopy <= len(x.text); at++ {
		latest := &x.latest[hash(x.text[at:])]
		x.earlier, *latest = append(x.earlier, *latest), int32(at+1) //nolint:gosec // a record is far smaller
	}
}

// longestMatch finds earlier text that equals what is at a position, and ends before it.
func (x *index) longestMatch(at int) (distance uint16, size int) {
	if at+minCopy > len(x.text) {
		return 0, 0
	}
	x.extendTo(at)
	rest := x.text[at:min(at+maxCopy, len(x.text))]
	next := x.latest[hash(rest)]
	for range maxTries {
		back := at - int(next-1)
		if next == 0 || back > math.MaxUint16 {
			break
		}
		n := 0
		for candidate := x.text[at-back : at]; n < min(len(rest), back) && candidate[n] == rest[n]; {
			n++
		}
		if n > size {
			distance, size = uint16(back), n //nolint:gosec // checked above
		}
		next = x.earlier[next-1]
	}
	return distance, size
}
