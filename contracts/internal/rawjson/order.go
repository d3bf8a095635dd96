package rawjson

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical is RFC 8785, except that numbers stay as written. It returns text itself if that is canonical already.
func Canonical(text []byte) (_ []byte, ok bool) {
	s := newScanner(text)
	defer s.release()
	s.sorting = true
	switch {
	case !s.scan():
		return nil, false
	case s.Loose:
		compact, err := jsontext.AppendFormat(make([]byte, 0, len(text)), text, jsontext.AllowDuplicateNames(true))
		if err != nil {
			return nil, false
		}
		return Canonical(compact)
	case s.sorted == nil:
		return text, true
	}
	return s.sorted, true
}

// shape is the names of an object. Rows mostly have the same, which then need not be checked or sorted again.
type shape struct {
	// quoted are the names as they are written, and order lists their indexes, sorted by name.
	quoted [][]byte
	order  []int
	sorted bool
}

func (h *shape) reset() {
	clear(h.quoted)
	h.quoted, h.order = h.quoted[:0], h.order[:0]
}

// learn takes an object's names, and reports whether they all differ.
func (h *shape) learn(text []byte, members []Span) bool {
	h.reset()
	names := slices.Grow(h.quoted, len(members))
	h.order = slices.Grow(h.order, len(members))
	for i, m := range members {
		names, h.order = append(names, Unquote(text[m.Start:endOfString(text, m.Start)])), append(h.order, i)
	}
	slices.SortFunc(h.order, func(a, b int) int { return compareUTF16(names[a], names[b]) })
	for i := 1; i < len(h.order); i++ {
		if bytes.Equal(names[h.order[i-1]], names[h.order[i]]) {
			clear(names)
			return false
		}
	}
	for i, m := range members {
		names[i] = text[m.Start:endOfString(text, m.Start)]
	}
	h.quoted, h.sorted = names, slices.IsSorted(h.order)
	return true
}

// compareUTF16 orders UTF-8 texts by their UTF-16 code units. That is the order of
// their bytes, except that the characters past U+FFFF come before those from U+E000.
func compareUTF16(a, b []byte) int {
	const leadOfE000, leadOf10000 = 0xee, 0xf0
	for i := range min(len(a), len(b)) {
		switch x, y := a[i], b[i]; {
		case x == y:
		case min(x, y) >= leadOfE000 && (x >= leadOf10000) != (y >= leadOf10000):
			return cmp.Compare(y, x)
		default:
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// reorder leaves the longest member out of the scratch space, since it may be nearly the whole text.
func (s *scanner) reorder(members []Span, order []int) {
	if s.sorted == nil {
		s.sorted = bytes.Clone(s.text)
	}
	longest := members[0]
	for _, m := range members {
		if m.End-m.Start > longest.End-longest.Start {
			longest = m
		}
	}
	others, gap := s.scratch[:0], 0
	for _, index := range order {
		if m := members[index]; m == longest {
			gap = len(others)
		} else {
			others = append(others, s.sorted[m.Start:m.End]...)
		}
		others = append(others, ',')
	}
	body := s.sorted[members[0].Start:members[len(members)-1].End]
	moved := copy(body[gap:], s.sorted[longest.Start:longest.End])
	copy(body, others[:gap])
	copy(body[gap+moved:], others[gap:]) // which has no room for the last comma
	s.scratch = others
}
