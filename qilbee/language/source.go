package language

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// declaredIn reads the TOML of a script block, as far as it is right.
func declaredIn(block string) Declared {
	var document struct {
		Dependencies []string
		Tool         struct {
			Qilbee struct {
				Calls   []string
				Files   []string
				Command bool
			}
		}
	}
	_ = toml.Unmarshal([]byte(block), &document) // the server names a fault
	settings := document.Tool.Qilbee
	return Declared{
		Packages: document.Dependencies,
		Calls:    settings.Calls,
		Files:    settings.Files,
		Command:  settings.Command,
	}
}

func anyHasWord(files map[string]string, word string) bool {
	for _, source := range files {
		if hasWord(source, word) {
			return true
		}
	}
	return false
}

// hasWord reports whether a text has a word, other than as part of a longer name.
func hasWord(text, word string) bool {
	inName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	for word != "" {
		before, after, found := strings.Cut(text, word)
		if !found {
			break
		}
		previous, _ := utf8.DecodeLastRuneInString(before)
		next, _ := utf8.DecodeRuneInString(after)
		if !inName(previous) && !inName(next) {
			return true
		}
		text = strings.TrimLeftFunc(after, inName)
	}
	return false
}
