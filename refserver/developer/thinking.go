package developer

import (
	"regexp"
	"strings"
)

var (
	thinkingStart = regexp.MustCompile(`^\s*<think(ing)?>`)
	closingTag    = regexp.MustCompile(`</think(ing)?>`)
	// thinkingEnd passes over a tag in quotes, which is only being talked about.
	thinkingEnd = regexp.MustCompile("</think(ing)?>(```|[^`'\"]|$)")
)

// withoutThinking drops the thinking that a local model leaves in its reply. The opening tag may be missing, since
// some chat templates put it in the prompt, and so may the closing one. A tag in a code block is part of the code.
func withoutThinking(reply string) string {
	var r answerReader
	for line := range strings.Lines(strings.ReplaceAll(reply, "\r\n", "\n")) {
		r.read(line)
	}
	if r.thinking {
		r.dropThinking()
	}
	return strings.Join(r.lines, "")
}

type answerReader struct {
	lines []string
	// thinking is set by an opening tag, and start is then the line where that was.
	thinking bool
	start    int
	// fence is the opening of the code block being read, and tagInBlock is whether that holds a closing tag so far.
	fence      []string
	tagInBlock bool
}

func (r *answerReader) read(line string) {
	if r.fence != nil {
		r.readCode(line)
		return
	}
	if tag := thinkingStart.FindString(line); tag != "" && !r.thinking {
		r.thinking, r.start, line = true, len(r.lines), line[len(tag):]
	}
	if tag := thinkingEnd.FindStringSubmatchIndex(line); tag != nil && (r.thinking || !inSentence(line[:tag[0]])) {
		r.dropThinking()
		line = line[tag[4]:]
	}
	r.fence, r.tagInBlock = openingFence.FindStringSubmatch(strings.TrimRight(line, " \t\n")), false
	r.lines = append(r.lines, line)
}

func (r *answerReader) readCode(line string) {
	isFence := func(text string) bool { return closes(strings.TrimRight(text, " \t\n"), r.fence[1], r.fence[2]) }
	tag := closingTag.FindStringIndex(line)
	opening := openingFence.FindStringSubmatch(strings.TrimRight(line, " \t\n"))
	switch {
	case isFence(line):
		r.fence = nil
		r.lines = append(r.lines, line)
	case tag != nil && isFence(line[:tag[0]]):
		r.fence = nil
		r.read(line[tag[0]:])
	case r.tagInBlock && opening != nil && isFence(opening[1]+opening[2]):
		// A second block opens, so the first was a draft that the model left unclosed when it stopped thinking.
		r.fence = nil
		r.dropThinking()
		r.read(line)
	default:
		r.tagInBlock = r.tagInBlock || tag != nil
		r.lines = append(r.lines, line)
	}
}

func (r *answerReader) dropThinking() {
	r.lines, r.thinking = r.lines[:r.start], false
}

// inSentence reports whether a closing tag that follows this text on its line is a word of a sentence.
func inSentence(before string) bool {
	if strings.Contains(before, "<think") {
		return true
	}
	text := strings.TrimSpace(before)
	endsSentence := text == "" || strings.ContainsAny(text[len(text)-1:], ".!?")
	return !endsSentence && strings.ContainsAny(before[len(before)-1:], " ([*_")
}
