package scriptblock

import (
	"maps"
	"slices"
	"strings"
)

// maxTypos is how far from "qilbee" a table's name can be and still be taken for a misspelling.
const maxTypos = 2

// misplaced refuses settings that are meant for [tool.qilbee], and would otherwise be ignored.
func misplaced(b block, document map[string]any) error {
	r := reader{block: b}
	for _, key := range platformKeys {
		if document[key] != nil {
			r.fail(key, "%s belongs under [tool.qilbee]: add that line above it", key)
		}
	}
	if document["qilbee"] != nil {
		r.fail("qilbee", "the table's name is [tool.qilbee], not [qilbee]")
	}
	for name := range r.table(document, "tool") {
		if name != "qilbee" && strings.EqualFold(name, "qilbee") {
			r.fail(name, "the table's name is [tool.qilbee], in lower case")
		}
	}
	r.checkTables(nil, document, false)
	return r.err
}

// checkTables refuses a setting directly under [tool], or in a table whose name resembles Qilbee's.
// Any other table is another tool's, which may have a key of the same name.
func (r *reader) checkTables(path []string, table map[string]any, resembles bool) {
	isTool := len(path) == 1 && path[0] == "tool"
	for _, key := range slices.Sorted(maps.Keys(table)) {
		switch inner, isTable := table[key].(map[string]any); {
		case r.err != nil || (isTool && key == "qilbee"):
		case isTable:
			r.checkTables(append(path, key), inner, resembles || resemblesQilbee(key))
		case (isTool || resembles) && slices.Contains(settingKeys, key):
			name := strings.Join(path, ".")
			r.fail(key, "%s belongs under [tool.qilbee], not %.80q: correct the table's name", key, "["+name+"]")
		}
	}
}

func resemblesQilbee(name string) bool { return withinEdits(strings.ToLower(name), "qilbee", maxTypos) }

// withinEdits reports whether at most n insertions, deletions and replacements turn a into b.
func withinEdits(a, b string, n int) bool {
	switch {
	case n < 0:
		return false
	case a == "" || b == "":
		return len(a)+len(b) <= n
	case a[0] == b[0]:
		return withinEdits(a[1:], b[1:], n)
	}
	return withinEdits(a[1:], b, n-1) || withinEdits(a, b[1:], n-1) || withinEdits(a[1:], b[1:], n-1)
}
