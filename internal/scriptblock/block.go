// Package scriptblock reads the settings at the top of a source: TOML in comments, as in Python's PEP 723.
package scriptblock

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const (
	blockOpening = " /// script"
	blockClosing = " ///"
)

// Syntax is what differs between languages.
type Syntax struct {
	// Comment starts each line of a block.
	Comment string
	// CheckRequirement refuses a wrong one of the dependencies.
	CheckRequirement func(requirement string) error
}

// block is the TOML in a source's script block.
type block struct {
	// opening is the number of the source's line that opens it, from 1.
	opening int
	lines   []string
}

func (b block) text() []byte { return []byte(strings.Join(b.lines, "\n")) }

// decodeBlock finds a source's script block, and decodes its TOML.
func (s Syntax) decodeBlock(source string) (b block, document map[string]any, err error) {
	if b, err = s.findBlock(source); err != nil {
		return b, nil, err
	}
	if err = toml.Unmarshal(b.text(), &document); err == nil {
		return b, document, nil
	}
	row := 0
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		row, _ = syntax.Position()
	}
	const format = "the script block is not valid TOML (%s): check its quotes, commas and brackets"
	return b, nil, faultAt(b.opening+row, format, strings.TrimPrefix(err.Error(), "toml: "))
}

// findBlock follows PEP 723, but refuses an unclosed block where that would ignore it.
func (s Syntax) findBlock(source string) (found block, err error) {
	lines := strings.Split(strings.TrimPrefix(source, "\ufeff"), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " \t\r")
	}
	for i, line := range lines {
		if line != s.Comment+blockOpening {
			continue
		}
		if found.opening != 0 {
			const format = "this is a second script block: merge it into the one on line %d"
			return block{}, faultAt(i+1, format, found.opening)
		}
		content, closed := s.blockContent(lines[i+1:])
		if !closed {
			const format = `the script block is not closed: start each of its lines with %q, and end it with %q`
			return block{}, faultAt(i+1, format, s.Comment+" ", s.Comment+blockClosing)
		}
		found = block{opening: i + 1, lines: content}
	}
	return found, nil
}

// blockContent reads up to the last closing line in a run of comments, since a TOML string may hold one too.
func (s Syntax) blockContent(lines []string) (content []string, closed bool) {
	var uncommented []string
	for _, line := range lines {
		if line != s.Comment && !strings.HasPrefix(line, s.Comment+" ") {
			break
		}
		if line == s.Comment+blockClosing {
			content, closed = uncommented, true
		}
		uncommented = append(uncommented, strings.TrimPrefix(line[len(s.Comment):], " "))
	}
	return content, closed
}
