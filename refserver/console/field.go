package console

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

const (
	// rootName is the name of the field for the whole input. Those below it add their keys, as in a path.
	rootName = "input"
	// maxFields bounds a form. An object or a list that would take it further is typed as JSON.
	maxFields = 500
)

// A field is one value of a call's input, as a form shows it.
type field struct {
	shape
	Name, Label string
	Required    bool
	key         string

	// Text is what its control holds. For a choice or a file, and while AsJSON, that is JSON.
	Text     string
	Null     bool
	AsJSON   bool
	Children []*field
	// zone is the end of Text that was typed as a moment's zone.
	zone string

	// Problem is shown beside it.
	Problem string
	Focused bool
	// room is how many more fields its form may have.
	room *int
}

func newForm(s shape) *field {
	return &field{shape: s, Name: rootName, Label: "Input", Required: true, room: new(maxFields)}
}

// expand gives an object a field for each member, or a list so many items, if the form has room.
func (f *field) expand(items int) bool {
	members := f.members
	if *f.room < max(items, len(members)) {
		return false
	}
	for _, m := range members {
		f.addChild(m, m.key)
	}
	for range items {
		f.addItem()
	}
	return true
}

func (f *field) addChild(m memberShape, label string) *field {
	*f.room--
	child := &field{
		shape: m.shape, Name: f.Name + "/" + url.QueryEscape(m.key), Label: label, Required: m.required,
		key: m.key, room: f.room,
	}
	f.Children = append(f.Children, child)
	return child
}

func (f *field) addItem() *field {
	at := len(f.Children)
	return f.addChild(memberShape{*f.item, strconv.Itoa(at), true}, "Item "+strconv.Itoa(at+1))
}

// clear empties the field, and frees the room of those below it.
func (f *field) clear() {
	f.walk(func(below *field) { *f.room += len(below.Children) })
	f.Text, f.zone, f.Null, f.AsJSON, f.Children = "", "", false, false, nil
}

func (f *field) walk(visit func(*field)) {
	visit(f)
	for _, child := range f.Children {
		child.walk(visit)
	}
}

func (f *field) onlyJSON() bool { return f.Control == jsonControl || f.Control == "" }

func (f *field) isText() bool { return f.Control == textControl || f.Control == lineControl }

// fill shows a value, or with nil a blank. It falls back on JSON unless the controls would give the same value.
func (f *field) fill(value json.RawMessage) {
	f.clear()
	if !f.fillControls(value) {
		f.showAsJSON(value)
	}
}

func (f *field) showAsJSON(value json.RawMessage) {
	f.clear()
	f.AsJSON, f.Text = true, string(value)
	if len(value) <= maxShownJSON { // indenting can multiply a size
		f.Text = indentJSON(value)
	}
}

func (f *field) fillControls(value json.RawMessage) bool {
	if f.onlyJSON() {
		return false
	}
	if f.Nullable && string(value) == "null" {
		f.Null, value = true, nil
	}
	switch {
	case f.Control == objectControl:
		return f.fillMembers(value)
	case f.Control == listControl:
		return f.fillItems(value)
	case value == nil:
		return true
	case f.Choices != nil:
		same := func(choice string) bool { return strictjson.Equal([]byte(choice), value, 0) }
		if at := slices.IndexFunc(f.Choices, same); at >= 0 {
			f.Text = f.Choices[at]
		}
	case f.Control == fileControl:
		if contracts.IsObject(value) {
			f.Text = oneLineJSON(value)
		}
	default:
		text, isString := unquoteJSON(value)
		if !isString {
			text = string(value)
		}
		f.Text = text
	}
	given := f.value()
	return given != nil && strictjson.Equal(given, value, 0) && f.survivesPage()
}

// survivesPage reports whether the field's text would come back from a page as it is.
func (f *field) survivesPage() bool {
	if f.Choices != nil || f.Control == fileControl {
		return true // JSON means the same when it is escaped
	}
	if (f.Control == momentControl || f.Control == timeControl) && lacksSeconds(f.Text) {
		return false
	}
	return plaintext.Escape(f.Text) == f.Text && (f.Control == textControl || !strings.Contains(f.Text, "\n"))
}

func (f *field) fillMembers(value json.RawMessage) bool {
	if (value != nil && !contracts.IsObject(value)) || !f.expand(0) {
		return false
	}
	given := map[string]json.RawMessage{}
	for _, m := range membersOf(value) {
		given[m.key] = m.value
	}
	for _, child := range f.Children {
		child.fill(given[child.key])
		delete(given, child.key)
	}
	return len(given) == 0 && (value == nil || f.value() != nil)
}

func (f *field) fillItems(value json.RawMessage) bool {
	items := itemsOf(value)
	if (value != nil && items == nil) || !f.expand(len(items)) {
		return false
	}
	for i, item := range items {
		f.Children[i].fill(item)
	}
	return value == nil || f.value() != nil
}

// read takes what a form sent for the field.
func (f *field) read(v *visit, uploads map[string]upload) {
	f.Null = f.Nullable && v.Field("null:"+f.Name) != ""
	switch {
	case f.onlyJSON() || v.r.Form.Has(f.JSONName()):
		f.AsJSON, f.Text = true, v.Field(f.JSONName())
	case f.Control == objectControl || f.Control == listControl:
		items := 0
		if f.Control == listControl {
			items, _ = v.number("items:" + f.Name) // anything else is none
		}
		if f.AsJSON = !f.expand(items); f.AsJSON {
			f.Problem = "A form may have " + count(maxFields, "field") + ", so write this as JSON."
		}
		for _, child := range f.Children {
			child.read(v, uploads)
		}
	default:
		f.Text = v.Field(f.Name)
		if f.Control == momentControl && f.Text != "" {
			f.zone = strings.TrimSpace(v.Field("zone:" + f.Name))
			f.Text = withSeconds(f.Text) + f.zone
		} else if f.Control == timeControl {
			f.Text = withSeconds(f.Text)
		}
		if sent, ok := uploads[f.Name]; ok {
			f.Text, f.Problem = cmp.Or(sent.file, f.Text), sent.problem
		}
		if !f.survivesPage() {
			f.showAsJSON(f.value())
		}
	}
}

// blank reports whether nothing was entered.
func (f *field) blank() bool {
	entered := func(child *field) bool { return f.Control == listControl || !child.blank() }
	unticked := f.IsCheckbox() && f.Text == "false"
	return !f.Null && (f.Text == "" || unticked) && !slices.ContainsFunc(f.Children, entered)
}

// value is the field's JSON, or nil if it is left out. Numbers keep their digits (I4).
// Text that cannot be what it should is given as a string, so that nothing typed is lost.
func (f *field) value() json.RawMessage {
	trimmed := strings.TrimSpace(f.Text)
	switch {
	case f.Null:
		return json.RawMessage("null")
	case f.blank() && !f.Required:
		return nil
	case f.AsJSON:
	case f.Control == objectControl || f.Control == listControl:
		return f.joined()
	case f.isText():
		return quoteJSON(f.Text)
	case f.IsCheckbox():
		trimmed = cmp.Or(trimmed, "false")
	}
	numeric := slices.Contains([]control{numberControl, integerControl, scalarControl, durationControl}, f.Control)
	holdsJSON := f.AsJSON || f.Choices != nil || f.Control == fileControl
	switch {
	case trimmed == "":
		return nil
	case numeric && isNumber(trimmed), holdsJSON && json.Valid([]byte(trimmed)):
		return json.RawMessage(trimmed)
	}
	return quoteJSON(trimmed)
}

func (f *field) joined() json.RawMessage {
	var parts []string
	for _, child := range f.Children {
		switch value := string(child.value()); {
		case f.Control == listControl:
			parts = append(parts, cmp.Or(value, "null")) // so that the later items keep their places
		case value != "":
			parts = append(parts, string(quoteJSON(child.key))+":"+value)
		}
	}
	if f.Control == listControl {
		return json.RawMessage("[" + strings.Join(parts, ",") + "]")
	}
	return json.RawMessage("{" + strings.Join(parts, ",") + "}")
}
