package console

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// placeStep is a step as in Python's input['lines'][1], or JavaScript's input.lines[1]["unit price"].
const placeStep = `\[(?:'([^']*)'|"([^"]*)"|(\d+))\]|\.([\w$]+)`

var (
	isNumber   = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`).MatchString
	isUUID     = regexp.MustCompile(`^(?i)(urn:uuid:)?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$`).MatchString
	isDuration = regexp.MustCompile(`^[-+]?P(([\d.]+[YMWD])+|([\d.]+[YMWD])*T([\d.]+[HMS])+)$`).MatchString
	isPath     = regexp.MustCompile(`^(([~.]{0,2}/|[A-Za-z]:\\)[^\n]+|[\w./\\-]+\.[A-Za-z]\w{0,7})$`).MatchString
	// lacksSeconds matches a time as a browser sends one whose seconds are 0.
	lacksSeconds = regexp.MustCompile(`(^|T)\d\d:\d\d$`).MatchString
	// hasDigitComma matches what was meant as a number, as in 1,10 or 1,000.
	hasDigitComma = regexp.MustCompile(`^-?[\d.]+(,[\d.]+)+$`).MatchString
	// placeInInput matches the start of a harness's message about an argument.
	placeInInput = regexp.MustCompile(`^input((?:` + placeStep + `)+):? (?s)(.*)`)
	stepOfPlace  = regexp.MustCompile(placeStep)
)

func withSeconds(text string) string {
	if lacksSeconds(text) {
		return text + ":00"
	}
	return text
}

// check notes each mistake beside its field, and reports whether there was none. The schema may be nil.
func (f *field) check(against *schema.Schema) bool {
	f.checkTyping()
	input := f.value()
	f.checkFormats(nil, input, f.note)
	if against != nil && input != nil {
		for _, misfit := range against.Misfits(input) {
			if misfit.Missing {
				misfit.Message = isRequired
			}
			f.note(misfit.Path, misfit.Message)
		}
	}
	return !f.focusProblem()
}

const isRequired = "This is required."

func (f *field) checkTyping() {
	f.Problem = cmp.Or(f.Problem, f.typingProblem())
	if f.Required && f.value() == nil {
		f.Problem = cmp.Or(f.Problem, isRequired)
	}
	if !f.Null && (f.Required || !f.blank()) {
		for _, child := range f.Children {
			child.checkTyping()
		}
	}
}

// typingProblem is why the field's text cannot be a value at all.
func (f *field) typingProblem() string {
	switch text := strings.TrimSpace(f.Text); {
	case text == "":
	case f.Null:
		return "Give a value, or tick null, but not both."
	case f.AsJSON:
		if err := strictjson.Check("This", []byte(text)); err != nil {
			return sentence(messageOf(err))
		}
	case f.ZoneIsWrong():
		return "Write the zone as Z for UTC or as an offset such as +02:00, or leave it empty."
	case f.Control == integerControl && !isNumber(text):
		return "Write a whole number in digits, such as 42."
	case f.Control == numberControl && !isNumber(text):
		return "Write a number in digits, such as 12.50."
	case f.Control == scalarControl && hasDigitComma(text):
		return "Write a number with no comma, such as 12.50. To send this as text, edit it as JSON."
	}
	return ""
}

// checkFormats finds what a schema lets through, and a call would then fail on or misread.
func (s shape) checkFormats(path []string, value json.RawMessage, note func(path []string, problem string)) {
	switch path = slices.Clip(path); s.Control {
	case objectControl:
		for _, m := range membersOf(value) {
			if at := slices.IndexFunc(s.members, func(known memberShape) bool { return known.key == m.key }); at >= 0 {
				s.members[at].checkFormats(append(path, m.key), m.value, note)
			}
		}
	case listControl:
		for i, item := range itemsOf(value) {
			s.item.checkFormats(append(path, strconv.Itoa(i)), item, note)
		}
	default:
		if text, isString := unquoteJSON(value); isString && formatProblem(s.Control, text) != "" {
			note(path, formatProblem(s.Control, text))
		}
	}
}

func formatProblem(c control, text string) string {
	date, clock, hasClock := strings.Cut(strings.Replace(text, " ", "T", 1), "T")
	switch {
	case c == dateControl && !parsesAs(text, time.DateOnly):
		return "Write a date as YYYY-MM-DD, such as 2026-01-31."
	case c == timeControl && !isClock(text):
		return "Write a time as HH:MM:SS, such as 09:30:00."
	case c == momentControl && (!parsesAs(date, time.DateOnly) || (hasClock && !isClock(clock))):
		return "Write a date and time such as 2026-01-31T09:30:00, with a zone such as Z or +02:00, or with none."
	case c == durationControl && !isDuration(text):
		return "Write a number of seconds, or a duration such as P1DT2H30M."
	case c == uuidControl && !isUUID(text):
		return "Write a UUID, such as 123e4567-e89b-12d3-a456-426614174000."
	case c == fileControl && isPath(text):
		return `The tool would get this path's letters, and not your file. Choose the file, or write {"text": "…"}.`
	}
	return ""
}

func isClock(text string) bool {
	return parsesAs(text, "15:04", "15:04:05", "15:04Z07:00", "15:04:05Z07:00", "15:04:05Z0700")
}

// parsesAs wants two digits for an hour, as the tool will.
func parsesAs(text string, layouts ...string) bool {
	return strings.Index(text, ":") != 1 && slices.ContainsFunc(layouts, func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	})
}

// note puts a problem beside the nearest field to a part of the input, unless that has one.
func (f *field) note(path []string, problem string) {
	if len(path) > 0 {
		if at := slices.IndexFunc(f.Children, func(child *field) bool { return child.key == path[0] }); at >= 0 {
			f.Children[at].note(path[1:], problem)
			return
		}
		problem = "At " + strings.Join(path, "/") + ": " + problem
	}
	f.Problem = cmp.Or(f.Problem, sentence(problem))
}

// noteFailure places the message of a call whose tool refused its input.
func (f *field) noteFailure(message string) {
	var path []string
	if match := placeInInput.FindStringSubmatch(message); match != nil {
		for _, step := range stepOfPlace.FindAllStringSubmatch(match[1], -1) {
			path = append(path, strings.Join(step[1:], ""))
		}
		if message = match[len(match)-1]; strings.HasPrefix(message, "is ") || strings.HasPrefix(message, "would ") {
			message = "This " + message
		}
	}
	f.note(path, message)
	f.focusProblem()
}

// focusProblem marks the first field that has a problem, and reports whether any has.
func (f *field) focusProblem() (found bool) {
	f.walk(func(below *field) {
		if below.Problem != "" && !found {
			found = true
			below.focus()
		}
	})
	return found
}
