package developer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/qilbee/language"
)

var (
	openingFence = regexp.MustCompile("^( *)(`{3,}|~{3,}) *([^`\\s]*)[^`]*$")
	backticks    = regexp.MustCompile("`+")
)

// candidateIn finds a reply's last code block that defines the function, since an example of its use often
// follows, or else its last one. A block with no mark ranks below one that is marked as the language's.
func candidateIn(l language.Language, reply, function string) (source string, found bool) {
	marked, unmarked := codeBlocks(l, withoutThinking(reply))
	blocks := slices.Concat(unmarked, marked)
	if len(blocks) == 0 {
		return "", false
	}
	for _, block := range slices.Backward(blocks) {
		if l.Defines(block, function) {
			return block, true
		}
	}
	return blocks[len(blocks)-1], true
}

// codeBlocks leaves out those that are blank, never closed, or marked as another language's.
func codeBlocks(l language.Language, reply string) (marked, unmarked []string) {
	var opening []string
	var body strings.Builder
	for line := range strings.Lines(reply) {
		trimmed := strings.TrimRight(line, " \t\n")
		switch {
		case opening == nil:
			opening = openingFence.FindStringSubmatch(trimmed)
			body.Reset()
		case !closes(trimmed, opening[1], opening[2]):
			body.WriteString(strings.TrimPrefix(line, opening[1]))
		case strings.TrimSpace(body.String()) == "":
			opening = nil
		default:
			if mark := strings.ToLower(opening[3]); slices.Contains(l.FenceMarks, mark) {
				marked = append(marked, body.String())
			} else if mark == "" {
				unmarked = append(unmarked, body.String())
			}
			opening = nil
		}
	}
	return marked, unmarked
}

// closes reports whether a line ends a block. A fence that is indented as code, as in a docstring, does not.
func closes(line, indent, fence string) bool {
	run := strings.TrimLeft(line, " ")
	return len(line)-len(run) < len(indent)+4 && strings.HasPrefix(run, fence) && strings.Trim(run, fence[:1]) == ""
}

// fenced quotes a source in a fence that nothing in it can close.
func fenced(l language.Language, source string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(source, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + l.FenceMarks[0] + "\n" + strings.TrimRight(source, "\n") + "\n" + fence + "\n"
}
