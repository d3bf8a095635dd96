package mask

import (
	"strings"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
)

// Live masks logs that are still growing. What it gives is a start of
// what Secrets.Result will make of them, however they go on.
type Live struct {
	forms  []form
	masked strings.Builder
	// settled is how much of the logs has been masked.
	settled int
}

// NewLive returns one that has seen nothing.
func (s Secrets) NewLive() *Live { return &Live{forms: s.forms} }

// Mask takes all the logs so far, in valid UTF-8. It returns them masked,
// but for an end that could still turn out to be part of a secret.
func (l *Live) Mask(logs string) string {
	if len(l.forms) == 0 {
		return Start(logs, contracts.MaxLogBytes)
	}
	if end := len(Start(logs, len(logs)-l.undecided(logs))); end > l.settled {
		// Whether a mask begins here depends on the character before, and that on the runs which cover it.
		from := len(Start(logs, max(0, l.settled-utf8.UTFMax-textRun)))
		text := logs[from:]
		covered := cover(text, l.forms, textRun, runOwners(l.forms, textRun, []string{text}))
		known := len(replace(text[:l.settled-from], covered))
		l.masked.WriteString(replace(text[:end-from], covered)[known:])
		l.settled = end
	}
	return Start(l.masked.String(), contracts.MaxLogBytes)
}

// undecided is the length of the longest end of text that more text could make into something to mask.
func (l *Live) undecided(text string) int {
	for length := min(len(text), textRun-1); length > 0; length-- {
		end := text[len(text)-length:]
		for _, f := range l.forms {
			// A run can begin only where enough of the form is left.
			lastStart := max(0, len(f.text)-textRun)
			if length < len(f.text) && strings.Contains(f.text[:lastStart+length], end) {
				return length
			}
		}
	}
	return 0
}

// Message masks a short text, and cuts it to a limit.
func (s Secrets) Message(text string, limit int) string {
	if len(s.forms) > 0 {
		text = maskRuns(s.forms, textRun, []string{text})[0]
	}
	return Start(text, limit)
}

// Start is the longest start of a valid text that is within a limit, and ends with a whole character.
func Start(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
