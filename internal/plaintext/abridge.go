package plaintext

import "strings"

// Abridge cuts the middle out of a text of more than most bytes. An error's cause is often at its end.
func Abridge(text string, most int) string {
	const gap = " … "
	if len(text) <= most {
		return text
	}
	head := (most - len(gap)) / 3
	tail := most - len(gap) - head
	return strings.ToValidUTF8(text[:head], "") + gap + strings.ToValidUTF8(text[len(text)-tail:], "")
}

// Summary is an error's message on one short line, without the frames of any traceback.
func Summary(message string) string {
	var kept []string
	for line := range strings.Lines(message) {
		frame := strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "Traceback (")
		if !frame || len(kept) == 0 {
			kept = append(kept, strings.Fields(line)...)
		}
	}
	return Abridge(strings.Join(kept, " "), 300)
}
