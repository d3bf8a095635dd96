package plaintext

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:=+-]+$`)

// ShellWord quotes a text that others wrote, so that a POSIX shell reads it as one word and runs none of it.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
