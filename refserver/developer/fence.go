package developer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/qilbee/language"
)

var (
	openingFence = regexp.MustCompile("^( *)(`{3,}|~{3,}) *([^`\\s]*)[^`]*$")
	nameComment  = regexp.MustCompile(`(?i)^(#|//) *(file: *)?\S+ *\n`)
	backticks    = regexp.MustCompile("`+")
)

type codeBlock struct {
	// label is where a model may name the block's file: the line before it, its fence, and a comment that starts it.
	label, code string
}

// codeBlocks leaves out those that are blank, never closed, or marked as another
// language's. Those with no mark come first, since a later block is preferred.
func codeBlocks(l language.Language, reply string) []codeBlock {
	var marked, unmarked []codeBlock
	var opening []string
	var before string
	var body strings.Builder
	for line := range strings.Lines(reply) {
		trimmed := strings.TrimRight(line, " \t\n")
		switch {
		case opening == nil:
			opening = openingFence.FindStringSubmatch(trimmed)
			if opening == nil && trimmed != "" {
				before = trimmed
			}
			body.Reset()
		case !closes(trimmed, opening[1], opening[2]):
			body.WriteString(strings.TrimPrefix(line, opening[1]))
		case strings.TrimSpace(body.String()) == "":
			opening = nil
		default:
			code := body.String()
			block := codeBlock{before + " " + opening[0] + " " + nameComment.FindString(code), code}
			if mark, _, _ := strings.Cut(strings.ToLower(opening[3]), ":"); slices.Contains(l.FenceMarks, mark) {
				marked = append(marked, block)
			} else if mark == "" {
				unmarked = append(unmarked, block)
			}
			opening, before = nil, ""
		}
	}
	return slices.Concat(unmarked, marked)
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
