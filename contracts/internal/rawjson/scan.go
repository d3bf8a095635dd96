// Package rawjson passes over encoded JSON without decoding it, and checks the names of like objects only once. It
// explains nothing: a caller hands whatever it declines to package jsontext, which the tests hold it equal to.
package rawjson

import (
	"bytes"
	"sync"
)

// maxDepth leaves room for an envelope around the deepest payload.
const maxDepth = 160

// declined stands for an offset once the text is known to be invalid, or nested past maxDepth.
const declined = -1

// Summary describes a valid JSON value.
type Summary struct {
	// Values counts it and all within it. Depth is its levels of nesting.
	Values, Depth int
	// Loose is whether it has white space, or an escape that jsontext would write another way.
	Loose bool
	// ExtremeNumbers is whether some number may be very long, or outside the range of a 64-bit float.
	ExtremeNumbers bool
}

// Span is where a value lies in a text.
type Span struct{ Start, End int }

// Scan reports whether text is one JSON value, with no duplicate key and no broken Unicode.
func Scan(text []byte) (_ Summary, ok bool) {
	s := newScanner(text)
	defer s.release()
	ok = s.scan()
	return s.Summary, ok
}

// FindLarge is Scan, and finds the outermost values of over size bytes that members with one of the names have.
func FindLarge(text []byte, size int, names ...string) (found []Span, ok bool) {
	s := newScanner(text)
	defer s.release()
	s.largeBytes, s.largeNames = size, names
	ok = s.scan()
	return s.large, ok
}

// scanner's methods take the offset at which something starts, and return the one after it, or declined.
type scanner struct {
	Summary
	text []byte
	// members are those of the objects that are open, outermost first. Each spans a name and its value.
	members []Span
	// shapes has that of the last object at each depth.
	shapes [maxDepth]shape

	largeBytes int
	largeNames []string
	large      []Span

	// sorted, if sorting is set, is nil or a copy of text in which the members of each closed object are in order.
	sorting         bool
	sorted, scratch []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(text []byte) *scanner {
	s, _ := scanners.Get().(*scanner)
	s.text, s.largeBytes = text, len(text)
	return s
}

// release keeps the scanner's stacks for the next text, unless they have grown large.
func (s *scanner) release() {
	if cap(s.members) > 256 || cap(s.scratch) > 4<<10 {
		return
	}
	for depth := range s.Depth {
		s.shapes[depth].reset()
	}
	s.Summary, s.members, s.sorting = Summary{}, s.members[:0], false
	s.text, s.large, s.sorted = nil, nil, nil
	scanners.Put(s)
}

func (s *scanner) scan() bool {
	end := s.value(s.text, 0, 0)
	return end != declined && s.space(s.text, end) == len(s.text)
}

// at is 0 past the end, which starts and continues nothing.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func (s *scanner) space(text []byte, i int) int {
	for ; uint(i) < uint(len(text)) && isSpace[text[i]]; i++ {
		s.Loose = true
	}
	return i
}

var isSpace = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}

func (s *scanner) value(text []byte, i, depth int) int {
	s.Values++
	i = s.space(text, i)
	switch c := at(text, i); {
	case c == '"':
		if end := endOfVerbatim(text, i+1); at(text, end) == '"' {
			return end + 1
		}
		return s.quoted(text, i)
	case c <= '9':
		return s.number(text, i)
	case c == '{' && depth < maxDepth:
		return s.object(text, i, depth+1)
	case c == '[' && depth < maxDepth:
		return s.array(text, i, depth+1)
	case c == 't' && hasAt(text, i, "true"), c == 'n' && hasAt(text, i, "null"):
		return i + len("true")
	case hasAt(text, i, "false"):
		return i + len("false")
	}
	return declined
}

func hasAt(text []byte, i int, word string) bool {
	return i+len(word) <= len(text) && string(text[i:i+len(word)]) == word
}

func (s *scanner) array(text []byte, i, depth int) int {
	s.Depth = max(s.Depth, depth)
	i = s.space(text, i+1)
	if at(text, i) == ']' {
		return i + 1
	}
	for {
		i = s.space(text, s.value(text, i, depth))
		switch at(text, i) {
		case ',':
			i++
		case ']':
			return i + 1
		default:
			return declined
		}
	}
}

func (s *scanner) object(text []byte, i, depth int) int {
	s.Depth = max(s.Depth, depth)
	i = s.space(text, i+1)
	if at(text, i) == '}' {
		return i + 1
	}
	last, first := &s.shapes[depth-1], len(s.members)
	expected, same := last.quoted, true
	for {
		start := i
		switch {
		case len(expected) > 0 && bytes.HasPrefix(text[i:], expected[0]):
			i, expected = i+len(expected[0]), expected[1:]
		case at(text, i) == '"':
			i, expected, same = s.quoted(text, i), nil, false
		default:
			return declined
		}
		colon := s.space(text, i)
		if at(text, colon) != ':' {
			return declined
		}
		value := s.space(text, colon+1)
		end := s.value(text, value, depth)
		if end-value > s.largeBytes {
			s.noteLarge(Unquote(text[start:i]), Span{value, end})
		}
		s.members = append(s.members, Span{start, end})
		i = s.space(text, end)
		if at(text, i) != ',' {
			break
		}
		i = s.space(text, i+1)
	}
	members, same := s.members[first:], same && len(expected) == 0
	if at(text, i) != '}' || (!same && !last.learn(text, members)) {
		return declined
	}
	if s.sorting && !last.sorted && !s.Loose {
		s.reorder(members, last.order)
	}
	s.members = s.members[:first]
	return i + 1
}

func (s *scanner) noteLarge(name []byte, value Span) {
	for _, wanted := range s.largeNames {
		if !bytes.Equal(name, []byte(wanted)) {
			continue
		}
		for len(s.large) > 0 && s.large[len(s.large)-1].Start > value.Start {
			s.large = s.large[:len(s.large)-1]
		}
		s.large = append(s.large, value)
	}
}
