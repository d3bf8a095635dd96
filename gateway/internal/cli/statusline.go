package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/qilbee-tools/platform/internal/plaintext"
)

// redrawInterval is how often a status line may change.
const redrawInterval = 100 * time.Millisecond

// statusLine is a last line of a terminal that is written over. Anywhere else it shows nothing.
// It needs only carriage returns, which every terminal knows.
type statusLine struct {
	to         io.Writer
	descriptor int
	onTerminal bool
	shown      string
	columns    int
}

func newStatusLine(to io.Writer) *statusLine {
	descriptor, is := terminal(to)
	return &statusLine{to: to, descriptor: descriptor, onTerminal: is}
}

// show escapes a text, and cuts it so that it cannot wrap.
func (s *statusLine) show(text string) {
	if !s.onTerminal || text == s.shown {
		return
	}
	room, _, err := term.GetSize(s.descriptor)
	if err != nil || room == 0 {
		room = 80
	}
	line, columns := fit(plaintext.Escape(strings.NewReplacer("\n", " ", "\t", " ").Replace(text)), room-1)
	blank := strings.Repeat(" ", max(0, min(s.columns, room-1)-columns))
	if text == "" {
		blank += "\r"
	}
	fmt.Fprint(s.to, "\r"+line+blank)
	s.shown, s.columns = text, columns
}

// clear makes way for other output.
func (s *statusLine) clear() { s.show("") }

// fit returns as much of a text as some columns hold, and how many it takes.
func fit(text string, room int) (_ string, columns int) {
	for at, r := range text {
		next := 1
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			next = 2
		}
		if columns+next > room {
			return text[:at], columns
		}
		columns += next
	}
	return text, columns
}

// progressBar draws a fraction, which a tool may have given out of range.
func progressBar(fraction float64) string {
	const length = 20
	fraction = min(max(fraction, 0), 1)
	filled := int(fraction * length)
	return fmt.Sprintf(
		"[%s%s] %3d%%",
		strings.Repeat("#", filled),
		strings.Repeat(".", length-filled),
		int(100*fraction),
	)
}
