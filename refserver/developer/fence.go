package developer

import (
	"regexp"
	"slices"
	"strings"
)

var (
	openingFence = regexp.MustCompile("^( *)(`{3,}|~{3,}) *([^`\\s]*)[^`]*$")
	backticks    = regexp.MustCompile("`+")
)

// candidateIn finds a reply's last Python block that defines the function, since an example of its
// use often follows, or else its last one. A block with no mark ranks below one that is marked as Python.
func candidateIn(reply, function string) (source string, found bool) {
	marked, unmarked := pythonBlocks(withoutThinking(reply))
	blocks := slices.Concat(unmarked, marked)
	if len(blocks) == 0 {
		return "", false
	}
	definition := regexp.MustCompile(`(?m)^(async +)?def +` + regexp.QuoteMeta(function) + ` *[(\[]`)
	for _, block := range slices.Backward(blocks) {
		if definition.MatchString(block) {
			return block, true
		}
	}
	return blocks[len(blocks)-1], true
}

// pythonBlocks leaves out those that are blank, or never closed.
func pythonBlocks(reply string) (marked, unmarked []string) {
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
			if language := strings.ToLower(opening[3]); slices.Contains([]string{"python", "python3", "py"}, language) {
				marked = append(marked, body.String())
			} else if language == "" {
				unmarked = append(unmarked, body.String())
			}
			opening = nil
		}
	}
	return marked, unmarked
}

// closes leaves a fence that is indented as code alone, such as one in a docstring.
func closes(line, indent, fence string) bool {
	run := strings.TrimLeft(line, " ")
	return len(line)-len(run) < len(indent)+4 && strings.HasPrefix(run, fence) && strings.Trim(run, fence[:1]) == ""
}

// fenced quotes a source in a fence that nothing in it can close.
func fenced(source string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(source, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + "python\n" + strings.TrimRight(source, "\n") + "\n" + fence + "\n"
}
