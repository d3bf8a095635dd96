package language

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/qilbee-tools/platform/contracts"
)

// nodeErrors are the built-in classes, and common ones from libraries. A class can be made at run time
// and named after an input, so any other name is kept only if the tool's source has it.
var nodeErrors = strings.Fields(`
	AggregateError AssertionError DOMException Error EvalError RangeError ReferenceError SyntaxError SystemError
	TypeError URIError

	AbortError APIError AxiosError CallError FetchError HTTPError TimeoutError ValidationError YAMLParseError ZodError`)

var (
	nodeFrameLine = regexp.MustCompile(
		`^    at (?:async )?(?:(?:new )?(.+?) \()?([^()]+):(\d{1,9}):(\d{1,9})\)?(?: \{)?$`,
	)
	// nodeConstruction finds the class that starts a text, without its module. A stack starts where that is called.
	nodeConstruction = regexp.MustCompile(`^(?:throw\s+)?(?:new\s+)?(?:[\pL\pN_$]+\.)*([\pL\pN_$]+)\s*[(<;\n]`)
	nodeThrowsValue  = regexp.MustCompile("\\bthrow\\s*[\"'`{]")
	// A child that was refused has no failure of its own, and only the parent's receipt says whose fault that was.
	nodeChildFailed = regexp.MustCompile(
		`^(?:\S*CallError: )?child \S+ (?:failed|cancelled|abandoned|pending_or_unknown)\b`,
	)
)

// nodeFrame is one line of V8's stack trace. One of a built-in function has no file.
type nodeFrame struct {
	file, function string
	line, column   int
}

func nodeDiagnose(files map[string]string, failure contracts.Failure) Diagnosis {
	found := Diagnosis{Kind: contracts.FailureBug}
	isKnown := func(name string) bool { return slices.Contains(nodeErrors, name) || anyHasWord(files, name) }
	if at := slices.IndexFunc(failure.Exception, isKnown); at >= 0 {
		found.Exception = failure.Exception[at]
	}
	frames := nodeFrames(failure)
	deliberate := len(frames) == 0 && nodeThrowsWithoutStack(files, failure.Exception)
	for i, frame := range frames {
		if source, isOwn := frame.sourceIn(files); isOwn {
			found.Place = frame.place(files[frame.file])
			made := nodeConstruction.FindStringSubmatch(source)
			deliberate = i == 0 && made != nil && slices.Contains(failure.Exception, made[1])
			break
		}
	}
	switch {
	case slices.Contains(failure.Exception, "CallError") && nodeChildFailed.MatchString(failure.Message):
		found.Kind = contracts.FailureChild
	case deliberate && found.Exception != "AssertionError":
		found.Kind = contracts.FailureRaised
	}
	return found
}

// nodeFrames reads the frames of the error itself, the innermost first, and not those of its causes.
// It first passes over what the trace shares with the message, which may look like frames.
func nodeFrames(failure contracts.Failure) (frames []nodeFrame) {
	shared := 0
	for shared < min(len(failure.Message), len(failure.Traceback)) && failure.Message[shared] == failure.Traceback[shared] {
		shared++
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(failure.Traceback[shared:], "\n"), "\n") {
		if !strings.HasPrefix(line, "    at ") {
			break
		}
		var frame nodeFrame
		if match := nodeFrameLine.FindStringSubmatch(line); match != nil {
			frame = nodeFrame{function: match[1], file: match[2]}
			frame.line, _ = strconv.Atoi(match[3]) // the pattern allows only digits
			frame.column, _ = strconv.Atoi(match[4])
		}
		frames = append(frames, frame)
	}
	return frames
}

// nodeThrowsWithoutStack guesses from the source. A value that is not an Error has no stack, and a long message
// leaves no room for one.
func nodeThrowsWithoutStack(files map[string]string, classes []string) bool {
	if slices.Contains(classes, "Error") && anyHasWord(files, "throw new "+classes[0]) {
		return true
	}
	for _, source := range files {
		if len(classes) <= 1 && nodeThrowsValue.MatchString(source) {
			return true
		}
	}
	return false
}

// sourceIn returns the frame's line from its column on, if the tool has that place.
func (f nodeFrame) sourceIn(files map[string]string) (source string, isOwn bool) {
	source, isOwn = files[f.file]
	for line := 1; line < f.line && isOwn; line++ {
		_, source, isOwn = strings.Cut(source, "\n")
	}
	line, _, _ := strings.Cut(source, "\n")
	units := utf16.Encode([]rune(line + "\n")) // which V8's columns count
	if !isOwn || f.line < 1 || f.column < 1 || f.column > len(units) {
		return "", false
	}
	return string(utf16.Decode(units[f.column-1:])), true
}

// place names the function only if the source does, since V8 can take a function's name from a computed key.
func (f nodeFrame) place(source string) string {
	qualified, _, _ := strings.Cut(f.function, " [as ")
	name := qualified[strings.LastIndex(qualified, ".")+1:]
	if !hasWord(source, name) {
		name = "<anonymous>"
	}
	return fmt.Sprintf("%s:%d in %s", f.file, f.line, name)
}
