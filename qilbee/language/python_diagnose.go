package language

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// pythonExceptions are the built-in classes, and common ones from libraries. A class can be made at run time
// and named after an input, so any other name is kept only if the tool's source has it.
var pythonExceptions = strings.Fields(`
	ArithmeticError AssertionError AttributeError BaseException BaseExceptionGroup BlockingIOError BrokenPipeError
	BufferError ChildProcessError ConnectionAbortedError ConnectionError ConnectionRefusedError ConnectionResetError
	EOFError Exception ExceptionGroup FileExistsError FileNotFoundError FloatingPointError GeneratorExit ImportError
	IndentationError IndexError InterruptedError IsADirectoryError KeyError KeyboardInterrupt LookupError MemoryError
	ModuleNotFoundError NameError NotADirectoryError NotImplementedError OSError OverflowError PermissionError
	ProcessLookupError RecursionError ReferenceError RuntimeError StopAsyncIteration StopIteration SyntaxError
	SystemError SystemExit TimeoutError TypeError UnboundLocalError UnicodeDecodeError UnicodeEncodeError UnicodeError
	ValueError Warning ZeroDivisionError

	BadZipFile CallError CalledProcessError CancelledError ConnectError DatabaseError DivisionByZero HTTPError
	HTTPStatusError IntegrityError InvalidOperation JSONDecodeError OperationalError ParseError PatternError
	RequestException SSLError StatisticsError Timeout TimeoutException TimeoutExpired URLError ValidationError
	YAMLError ZoneInfoNotFoundError gaierror`)

var (
	// pythonDefects say that the code is wrong or unfinished, even when it raises them itself.
	pythonDefects = []string{"AssertionError", "NotImplementedError"}
	// pythonAccidents come from evaluating what follows "raise", unless that names them.
	pythonAccidents = []string{
		"AttributeError", "IndexError", "KeyError", "NameError", "TypeError", "UnboundLocalError", "ZeroDivisionError",
	}
	// pythonUnnamed are the functions of frames that no "def" made.
	pythonUnnamed = []string{"<module>", "<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>"}

	// pythonRaise finds what a "raise" on a text's first line names, without its module.
	pythonRaise = regexp.MustCompile(
		`^(?:[^\n#]*[:;])?[ \t]*raise\b[ \t]*(?:[(\\][\s(]*)?(?:[\pL\pN_]+\.)*([\pL\pN_]+)`,
	)
	// A child that was refused has no failure of its own, and only the parent's receipt says whose fault that was.
	pythonChildFailed = regexp.MustCompile(
		`^qilbee\.CallError: child \S+ (?:failed|cancelled|abandoned|pending_or_unknown)\b`,
	)
)

// pythonFiles are a tool's source files, by their paths.
type pythonFiles map[string]string

func pythonDiagnose(files map[string]string, failure contracts.Failure) Diagnosis {
	own := pythonFiles(files)
	switch {
	case slices.Contains(failure.Exception, "BaseExceptionGroup"):
		return own.diagnoseGroup(failure)
	case strings.HasPrefix(failure.Traceback, "SystemExit: exit status "):
		return own.diagnoseCommand(failure)
	case strings.HasPrefix(failure.Traceback, "SystemExit: ended by signal "):
		return Diagnosis{Kind: contracts.FailureBug}
	}
	found := own.diagnose(pythonFinalStack(failure))
	if pythonChildFailed.MatchString(failure.Message) {
		found.Kind = contracts.FailureChild
	}
	return found
}

// diagnoseGroup takes an exception group for the first of its members that was not deliberate, or else the first.
func (f pythonFiles) diagnoseGroup(failure contracts.Failure) Diagnosis {
	found := Diagnosis{Kind: contracts.FailureBug, Exception: f.className(failure.Exception)}
	for i, stack := range pythonGroupStacks(failure.Traceback) {
		member := f.diagnose(stack)
		if member.Kind == contracts.FailureBug {
			return member
		}
		if i == 0 {
			found = member
		}
	}
	return found
}

// diagnoseCommand reads a program's stderr, which the message has. One that left no traceback chose to exit.
func (f pythonFiles) diagnoseCommand(failure contracts.Failure) Diagnosis {
	if strings.Contains(failure.Message, "\n  +-+-") {
		return f.diagnoseGroup(failure)
	}
	if stack, found := pythonLastStack(strings.Split(failure.Message, "\n")); found {
		if diagnosis := f.diagnose(stack); diagnosis.Place != "" {
			return diagnosis
		}
	}
	return Diagnosis{Kind: contracts.FailureRaised, Exception: "SystemExit"}
}

func (f pythonFiles) diagnose(stack pythonStack) Diagnosis {
	found := Diagnosis{Kind: contracts.FailureBug, Exception: f.className(stack.classes)}
	// A long message leaves no room for frames, and then the class is all that there is to go by.
	deliberate := len(stack.frames) == 0 && found.Exception != "" && anyHasWord(f, "raise "+found.Exception)
	for i, frame := range slices.Backward(stack.frames) {
		if source, isOwn := f.sourceFrom(frame); isOwn {
			found.Place = fmt.Sprintf("%s:%d in %s", frame.file, frame.line, frame.function)
			deliberate = i == len(stack.frames)-1 && pythonRaises(source, frame, stack.classes)
			break
		}
	}
	if deliberate && !slices.Contains(pythonDefects, found.Exception) {
		found.Kind = contracts.FailureRaised
	}
	return found
}

// pythonRaises reports whether the line that starts a source raised an exception of these classes on purpose.
func pythonRaises(source string, frame pythonFrame, classes []string) bool {
	if slices.Contains(classes, "SystemExit") {
		return true
	}
	raised := pythonRaise.FindStringSubmatch(source)
	if raised == nil || len(classes) == 0 || (frame.marked != "" && !strings.HasPrefix(frame.marked, "raise")) {
		return false
	}
	return slices.Contains(classes, raised[1]) || !slices.Contains(pythonAccidents, classes[0])
}

// sourceFrom returns a file from a frame's line on, if all that the frame says is true of that file.
func (f pythonFiles) sourceFrom(frame pythonFrame) (source string, isOwn bool) {
	source, isOwn = f[frame.file]
	if !isOwn || frame.line < 1 ||
		(!slices.Contains(pythonUnnamed, frame.function) && !hasWord(source, frame.function)) {
		return "", false
	}
	for range frame.line - 1 {
		if _, source, isOwn = strings.Cut(source, "\n"); !isOwn {
			return "", false
		}
	}
	line, _, _ := strings.Cut(source, "\n")
	return source, frame.shown != "" && strings.Contains(line, frame.shown)
}

// className returns the first of a class and its bases whose name cannot have come from an input.
func (f pythonFiles) className(classes []string) string {
	for _, name := range classes {
		if slices.Contains(pythonExceptions, name) || anyHasWord(f, name) {
			return name
		}
	}
	return ""
}
