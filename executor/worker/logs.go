package worker

import (
	"strings"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/mask"
)

// logs keeps the start of what a tool prints. It only ever appends, so a copy stays as it was.
type logs struct {
	kept      []byte
	truncated bool
}

// add reports whether it kept any of a piece.
func (l *logs) add(piece []byte) bool {
	room := min(len(piece), contracts.MaxLogBytes-len(l.kept))
	l.kept, l.truncated = append(l.kept, piece[:room]...), l.truncated || room < len(piece)
	return room > 0
}

// soFar is a start of what final will give, whatever is added.
func (l *logs) soFar() string {
	whole := l.kept
	for at := max(0, len(whole)-utf8.UTFMax+1); at < len(whole); at++ {
		if !utf8.FullRune(whole[at:]) {
			whole = whole[:at]
		}
	}
	return mask.Start(validText(string(whole)), contracts.MaxLogBytes)
}

func (l *logs) final() (text string, truncated bool) {
	text = validText(string(l.kept))
	if !l.truncated && len(text) <= contracts.MaxLogBytes {
		return text, false
	}
	note := "\n[logs cut at the limit of " + contracts.FormatBytes(contracts.MaxLogBytes) + "]\n"
	return mask.Start(text, contracts.MaxLogBytes) + note, true
}

func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }
