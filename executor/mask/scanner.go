package mask

import (
	"bytes"
	"encoding/binary"
)

// Each secret has many forms, and a pass over a large file for each would take much of a call's time. So one pass
// looks at the 8 bytes at every ninth place. Those fall within the first 16 of a form wherever it begins.
const (
	wordBytes   = 8
	stride      = 9
	longFormLen = stride - 1 + wordBytes
)

// Scanner looks for whole secrets, plainly or in a usual encoding, in a stream of any length.
type Scanner struct {
	short []form
	// starts has the long forms by the words that begin in their first stride. filter has a bit set for each word.
	starts map[uint64][]wordOf
	filter [1 << 10]uint64
	// border is the end of the stream so far, in which a secret may have begun. keep is its most.
	border []byte
	keep   int
}

type wordOf struct {
	form
	offset int
}

// NewScanner returns one that has seen nothing.
func (s Secrets) NewScanner() *Scanner {
	scanner := &Scanner{starts: map[uint64][]wordOf{}}
	for _, f := range s.forms {
		scanner.keep = max(scanner.keep, len(f.text)-1)
		if len(f.text) < longFormLen {
			scanner.short = append(scanner.short, f)
			continue
		}
		for offset := range stride {
			word := binary.LittleEndian.Uint64([]byte(f.text[offset : offset+wordBytes]))
			scanner.starts[word] = append(scanner.starts[word], wordOf{f, offset})
			slot, bit := filterBit(word)
			scanner.filter[slot] |= bit
		}
	}
	return scanner
}

func filterBit(word uint64) (slot, bit uint64) {
	hash := word * 0x9e3779b97f4a7c15 >> 48
	return hash >> 6, 1 << (hash & 63)
}

// Scan takes the next piece, and names a secret that ends in it.
func (s *Scanner) Scan(piece []byte) (name string, found bool) {
	s.border = append(s.border, piece[:min(len(piece), s.keep)]...)
	for _, text := range [][]byte{s.border, piece} {
		if name, found := s.search(text); found {
			return name, true
		}
	}
	last := s.border
	if len(piece) > s.keep {
		last = piece
	}
	s.border = append(s.border[:0], last[max(0, len(last)-s.keep):]...)
	return "", false
}

func (s *Scanner) search(text []byte) (name string, found bool) {
	for _, f := range s.short {
		if bytes.Contains(text, []byte(f.text)) {
			return f.name, true
		}
	}
	for at := 0; len(s.starts) > 0 && at+wordBytes <= len(text); at += stride {
		word := binary.LittleEndian.Uint64(text[at:])
		if slot, bit := filterBit(word); s.filter[slot]&bit == 0 {
			continue
		}
		for _, f := range s.starts[word] {
			start := at - f.offset
			if end := start + len(f.text); start >= 0 && end <= len(text) && string(text[start:end]) == f.text {
				return f.name, true
			}
		}
	}
	return "", false
}
