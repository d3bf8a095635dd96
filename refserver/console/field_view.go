package console

import (
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

var (
	// A browser's own controls drop any text that is not as these have it.
	plainClock  = regexp.MustCompile(`^\d\d:\d\d:\d\d$`)
	plainMoment = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(Z|[-+]\d\d:\d\d)?$`)
)

// IsRoot reports whether the field is the whole input.
func (f *field) IsRoot() bool { return f.Name == rootName }

// JSONName is the name of the field's box for JSON.
func (f *field) JSONName() string {
	if f.IsRoot() {
		return rootName
	}
	return "json:" + f.Name
}

// IsGroup reports whether the field is shown as other fields.
func (f *field) IsGroup() bool {
	return !f.AsJSON && (f.Control == objectControl || f.Control == listControl)
}

// IsCheckbox is false for an optional boolean, which has a third state.
func (f *field) IsCheckbox() bool { return f.Control == booleanControl && f.Required && !f.Nullable }

// HasControls reports whether the field can be shown as anything but JSON.
func (f *field) HasControls() bool { return !f.onlyJSON() }

// CanAdd reports whether the field is a list with room for an item.
func (f *field) CanAdd() bool { return f.Control == listControl && !f.AsJSON && *f.room > 0 }

// OffersNull is false where leaving the field empty comes to the same.
func (f *field) OffersNull() bool {
	return f.Nullable && !f.AsJSON && (f.Null || string(f.Default) != "null")
}

// Hint says what the field takes, and what leaving it empty means.
func (f *field) Hint() string {
	var parts []string
	if f.AsJSON {
		parts = append(parts, "as JSON")
	} else if takes := hints[f.Control]; takes != "" {
		parts = append(parts, takes)
	}
	if f.Default != nil && string(f.Default) != "null" {
		parts = append(parts, "default "+compactJSON([]byte(oneLineJSON(f.Default))))
	} else if !f.Required {
		parts = append(parts, "optional")
	}
	return strings.Join(parts, " · ")
}

var hints = map[control]string{
	integerControl: "whole number", numberControl: "number", durationControl: "seconds, or such as P1DT2H",
	uuidControl: "UUID", dateControl: "date", timeControl: "time", momentControl: "date and time",
	fileControl: "file", listControl: "list", scalarControl: "number or text",
}

// InputType is "text" for whatever a browser's own control would not keep.
func (f *field) InputType() string {
	switch {
	case f.hasTypedZone():
		return "datetime-local"
	case f.Text != "" && formatProblem(f.Control, f.Text) != "":
	case f.Control == dateControl:
		return "date"
	case f.Control == timeControl && (f.Text == "" || plainClock.MatchString(f.Text)):
		return "time"
	case f.Control == momentControl && (f.Text == "" || plainMoment.MatchString(f.Text)):
		return "datetime-local"
	}
	return "text"
}

// hasTypedZone reports whether the field is a date and time from a browser's control, and then any text as its zone.
func (f *field) hasTypedZone() bool {
	return f.zone != "" && parsesAs(strings.TrimSuffix(f.Text, f.zone), "2006-01-02T15:04:05")
}

// ZoneIsWrong reports whether the field's zone alone keeps it from being a moment.
func (f *field) ZoneIsWrong() bool { return f.hasTypedZone() && formatProblem(f.Control, f.Text) != "" }

// Moment is the field's date and time, and then its zone. A blank one starts in UTC.
func (f *field) Moment() []string {
	if f.hasTypedZone() {
		return []string{strings.TrimSuffix(f.Text, f.zone), f.zone}
	}
	if match := plainMoment.FindStringSubmatch(f.Text); match != nil {
		return match[1:]
	}
	return []string{"", "Z"}
}

// ChoiceLabel shows a string without its quotes, unless another choice would then look the same.
func (f *field) ChoiceLabel(choice string) string {
	text, isString := unquoteJSON([]byte(choice))
	if !isString || text == "" || strictjson.Check("", []byte(text)) == nil {
		return choice
	}
	return text
}

// Chosen names the file that the field already holds.
func (f *field) Chosen() string {
	var file struct {
		Name string `json:"name"`
		Size *int64 `json:"size"`
	}
	if strictjson.Unmarshal([]byte(f.Text), &file) != nil || file.Name == "" {
		file.Name = "A file with no name"
	}
	if file.Size == nil {
		return file.Name
	}
	return file.Name + " (" + contracts.FormatBytes(*file.Size) + ")"
}
