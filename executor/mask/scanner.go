package mask

import "bytes"

// Scanner looks for whole secrets, plainly or in a usual encoding, in a stream of any length.
type Scanner struct {
	forms []form
	// border is the end of the stream so far, in which a secret may have begun. keep is its most.
	border []byte
	keep   int
}

// NewScanner returns one that has seen nothing.
func (s Secrets) NewScanner() *Scanner {
	scanner := &Scanner{forms: s.forms}
	for _, f := range s.forms {
		scanner.keep = max(scanner.keep, len(f.text)-1)
	}
	return scanner
}

// Scan takes the next piece, and names a secret that ends in it.
func (s *Scanner) Scan(piece []byte) (name string, found bool) {
	s.border = append(s.border, piece[:min(len(piece), s.keep)]...)
	for _, f := range s.forms {
		if text := []byte(f.text); bytes.Contains(s.border, text) || bytes.Contains(piece, text) {
			return f.name, true
		}
	}
	last := s.border
	if len(piece) > s.keep {
		last = piece
	}
	s.border = append(s.border[:0], last[max(0, len(last)-s.keep):]...)
	return "", false
}
