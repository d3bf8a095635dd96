package language

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
)

// pythonMessageLimit is the number of characters at which the harness cuts a message.
const pythonMessageLimit = 4000

var (
	pythonFrameLine = regexp.MustCompile(`^  File "(.+)", line (\d{1,9}), in (.+)$`)
	pythonClassLine = regexp.MustCompile(`^(?:[^\s:]*\.)?([^\s:.]+)(?::|$)`)
)

// pythonFrame is one entry of a traceback.
type pythonFrame struct {
	file, function string
	line           int
	// shown is the line of source, and marked is its rest from the first mark under it, if there is one.
	shown, marked string
}

// pythonStack is one exception of a traceback.
type pythonStack struct {
	// classes are its class, and then any bases that are known.
	classes []string
	// frames have the innermost last.
	frames []pythonFrame
}

// pythonFinalStack reads the exception that ended a call. It first removes the message, which may look like frames.
func pythonFinalStack(failure contracts.Failure) pythonStack {
	lines := strings.Split(strings.TrimSpace(failure.Traceback), "\n")
	end := len(lines) - 1 - strings.Count(failure.Message, "\n")
	if utf8.RuneCountInString(failure.Message) >= pythonMessageLimit {
		// The traceback has more of the message than this, and may have nothing else.
		before, _, found := strings.Cut(failure.Traceback, failure.Message)
		end = 0
		if found {
			end = strings.Count(before, "\n")
		}
	}
	return pythonStack{failure.Exception, pythonFrames(lines[:min(max(end, 0), len(lines))])}
}

// pythonLastStack reads the last exception in a text whose message is not known.
func pythonLastStack(lines []string) (_ pythonStack, found bool) {
	for i := len(lines) - 1; i > 0; i-- {
		if !strings.HasPrefix(lines[i-1], "  ") {
			continue
		}
		if class := pythonClassLine.FindStringSubmatch(lines[i]); class != nil {
			if frames := pythonFrames(lines[:i]); len(frames) > 0 {
				return pythonStack{class[1:], frames}, true
			}
		}
	}
	return pythonStack{}, false
}

// pythonGroupStacks reads the members of the exception group that ends a traceback, or else the group itself.
func pythonGroupStacks(traceback string) (stacks []pythonStack) {
	var section []string
	start := strings.LastIndex("\n"+traceback, "\n  + Exception Group Traceback")
	for line := range strings.SplitSeq(traceback[max(start, 0):], "\n") {
		if text, inside := strings.CutPrefix(strings.TrimLeft(line, " "), "| "); inside {
			section = append(section, text)
			continue
		}
		if stack, found := pythonLastStack(section); found {
			stacks = append(stacks, stack)
		}
		section = nil
	}
	isGroup := func(s pythonStack) bool { return strings.HasSuffix(s.classes[0], "ExceptionGroup") }
	if members := slices.DeleteFunc(slices.Clone(stacks), isGroup); len(members) > 0 {
		return members
	}
	return stacks
}

// pythonFrames reads the frames in the indented lines at the end.
func pythonFrames(lines []string) (frames []pythonFrame) {
	start := len(lines)
	for start > 0 && strings.HasPrefix(lines[start-1], "  ") {
		start--
	}
	for i := start; i < len(lines); i++ {
		match := pythonFrameLine.FindStringSubmatch(lines[i])
		if match == nil {
			continue
		}
		frame := pythonFrame{file: match[1], function: match[3]}
		frame.line, _ = strconv.Atoi(match[2]) // the pattern allows only digits
		if i+1 < len(lines) && strings.HasPrefix(lines[i+1], "    ") {
			frame.shown = strings.TrimSpace(lines[i+1])
			if i+2 < len(lines) {
				frame.marked = pythonMarked(lines[i+1], lines[i+2])
			}
		}
		frames = append(frames, frame)
	}
	return frames
}

// pythonMarked returns a line from the first mark under it, or "" if there is none or its column is in doubt.
func pythonMarked(line, marks string) string {
	column := strings.IndexAny(marks, "^~")
	if column < 0 || column >= len(line) || strings.Trim(marks, " ^~") != "" ||
		utf8.RuneCountInString(line[:column+1]) != column+1 || line[column] >= utf8.RuneSelf {
		return ""
	}
	return line[column:]
}
