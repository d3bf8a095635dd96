package exchange

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// maxValueBytes bounds a value in a reason.
const maxValueBytes = 80

// path is a place in a JSON value. In one that is ignored, * stands for every member or item.
type path []string

func (p path) pointer() string {
	var pointer jsontext.Pointer
	for _, name := range p {
		pointer = pointer.AppendToken(name)
	}
	return string(pointer)
}

// absent stands for a member or an item that one side lacks.
type absent struct{}

type difference struct {
	at          path
	got, wanted any
}

// firstDifference compares decoded JSON values. An ignored value may be anything, but one that is wanted must be there.
func firstDifference(got, wanted any, ignored []path) *difference {
	if got != (absent{}) && slices.ContainsFunc(ignored, func(p path) bool { return len(p) == 0 }) {
		return nil
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return firstInObjects(got, wanted, ignored)
		}
	case []any:
		if got, ok := got.([]any); ok {
			return firstInArrays(got, wanted, ignored)
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && (got == wanted || strictjson.Equal([]byte(got), []byte(wanted), 0)) {
			return nil
		}
	default:
		if got == wanted {
			return nil
		}
	}
	return &difference{got: got, wanted: wanted}
}

func firstInObjects(got, wanted map[string]any, ignored []path) *difference {
	names := slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(wanted))
	slices.Sort(names)
	member := func(object map[string]any, name string) any {
		if value, ok := object[name]; ok {
			return value
		}
		return absent{}
	}
	for _, name := range slices.Compact(names) {
		if found := firstBelow(name, member(got, name), member(wanted, name), ignored); found != nil {
			return found
		}
	}
	return nil
}

func firstInArrays(got, wanted []any, ignored []path) *difference {
	item := func(array []any, i int) any {
		if i < len(array) {
			return array[i]
		}
		return absent{}
	}
	for i := range max(len(got), len(wanted)) {
		if found := firstBelow(strconv.Itoa(i), item(got, i), item(wanted, i), ignored); found != nil {
			return found
		}
	}
	return nil
}

func firstBelow(name string, got, wanted any, ignored []path) *difference {
	var below []path
	for _, p := range ignored {
		if len(p) > 0 && (p[0] == name || p[0] == "*") {
			below = append(below, p[1:])
		}
	}
	found := firstDifference(got, wanted, below)
	if found != nil {
		found.at = slices.Insert(found.at, 0, name)
	}
	return found
}

func (d difference) describe(what string) string { return differs(what, d.got, d.wanted) }

func differs(what string, got, wanted any) string {
	gotText, isText := got.(string)
	wantedText, wantsText := wanted.(string)
	// Long texts are shown from shortly before they differ.
	if skip := sharedPrefix(gotText, wantedText) - maxValueBytes/2; isText && wantsText && skip > 0 {
		got, wanted = "…"+gotText[skip:], "…"+wantedText[skip:]
	}
	if wanted == (absent{}) {
		return fmt.Sprintf("%s is %s, and the case has none", what, show(got))
	}
	return fmt.Sprintf("%s is %s, and the case has %s", what, show(got), show(wanted))
}

func show(value any) string {
	switch value := value.(type) {
	case absent:
		return "missing"
	case nil:
		return "null"
	case string:
		return strconv.Quote(cut(value, maxValueBytes))
	case map[string]any:
		return "an object"
	case []any:
		return "a list of " + strconv.Itoa(len(value))
	}
	return cut(fmt.Sprint(value), maxValueBytes)
}

func sharedPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
