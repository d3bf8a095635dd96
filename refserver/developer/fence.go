package developer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	openingFence = regexp.MustCompile("^( *)(`{3,}|~{3,}) *([^`\\s]*)[^`]*$")
	backticks    = regexp.MustCompile("`+")
)

// lastPythonBlock finds a reply's last closed block that is marked as Python, or failing that, has no mark.
func lastPythonBlock(reply string) (source string, found bool) {
	var marked, unmarked *string
	var opening []string
	var body strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(reply, "\r\n", "\n")) {
		trimmed := strings.TrimRight(line, " \t\n")
		switch {
		case opening == nil:
			opening = openingFence.FindStringSubmatch(trimmed)
			body.Reset()
		case !closes(trimmed, opening[1], opening[2]):
			body.WriteString(strings.TrimPrefix(line, opening[1]))
		default:
			if language := strings.ToLower(opening[3]); slices.Contains([]string{"python", "python3", "py"}, language) {
				marked = new(body.String())
			} else if language == "" {
				unmarked = new(body.String())
			}
			opening = nil
		}
	}
	if block := cmp.Or(marked, unmarked); block != nil {
		return *block, true
	}
	return "", false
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
