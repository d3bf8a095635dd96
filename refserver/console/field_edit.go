package console

import (
	"slices"
	"strconv"
	"strings"
)

// edit does what one of a form's lesser buttons asks, as in "add input/tags".
func (f *field) edit(request string) {
	action, name, _ := strings.Cut(request, " ")
	var target, parent *field
	f.walk(func(candidate *field) {
		if candidate.Name == name {
			target = candidate
		}
		if slices.ContainsFunc(candidate.Children, func(child *field) bool { return child.Name == name }) {
			parent = candidate
		}
	})
	switch {
	case target == nil:
		return
	case action == "json":
		target.showAsJSON(target.value())
	case action == "fields":
		target.leaveJSON()
	case action == "clear":
		target.fill(nil)
	case action == "add" && target.CanAdd():
		target.Null = false
		target = target.addItem()
		target.fill(nil)
	case action == "remove" && parent != nil && parent.Control == listControl:
		parent.removeItem(target)
		target = parent
	}
	target.focus()
}

func (f *field) leaveJSON() {
	typed := f.Text
	if f.Problem = f.typingProblem(); f.Problem != "" {
		return
	}
	f.fill(f.value())
	if f.AsJSON {
		f.Text, f.Problem = typed, "Only JSON can show this value. To leave JSON, change it or empty the box."
	}
}

func (f *field) removeItem(item *field) {
	f.Children = slices.DeleteFunc(f.Children, func(child *field) bool { return child == item })
	for i, child := range f.Children {
		child.key, child.Label = strconv.Itoa(i), "Item "+strconv.Itoa(i+1)
		old := child.Name
		child.walk(func(below *field) { below.Name = f.Name + "/" + child.key + strings.TrimPrefix(below.Name, old) })
	}
}

// focus marks the field's first control, or a list's button that adds an item.
func (f *field) focus() {
	if f.Control == objectControl && len(f.Children) > 0 {
		f.Children[0].focus()
		return
	}
	f.Focused = true
}
