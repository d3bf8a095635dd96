package jssource

// Definition is a name that a source gives at its top level.
type Definition struct {
	Name string
	// IsFunction is false of a value that may be anything, such as the result of a call.
	IsFunction bool
}

// Definitions finds the functions and variables of a source's top level, and the members that it gives to exports.
func Definitions(source string) (found []Definition) {
	ts := scan(source)
	for i, t := range ts {
		if t.kind != word || t.depth > 0 {
			continue
		}
		before := ts.at(i - 1)
		switch {
		case before.is("function") && !ts.isAssigned(i-1), before.is("*") && ts.at(i-2).is("function"):
			found = append(found, Definition{t.text, true})
		case before.is("const"), before.is("let"), before.is("var"),
			t.isProperty && ts.at(i-2).text == "exports" && ts.at(i+1).is("="):
			found = append(found, Definition{t.text, ts.at(i+1).is("=") && ts.startsFunction(i+2)})
		}
	}
	return found
}

// isAssigned reports whether the function that starts at a token is a value, whose own name is not in scope.
func (ts tokens) isAssigned(i int) bool {
	return ts.at(i-1).is("=") || (ts.at(i-1).is("async") && ts.at(i-2).is("="))
}

func (ts tokens) startsFunction(i int) bool {
	first := ts.at(i)
	if !first.is("(") {
		return first.is("async") || first.is("function") || first.is("<") || ts.at(i+1).is("=>")
	}
	for i++; ts.at(i).depth > 0; {
		i++
	}
	return ts.at(i+1).is("=>") || ts.at(i+1).is(":")
}

// MayDefineFunction is false of a source that has only types, plain constants and what it exports from other files.
func MayDefineFunction(source string) bool {
	ts := scan(source)
	exportsValue, hasCode := false, false
	for i, t := range ts {
		exportsValue = exportsValue || t.text == "exports" ||
			(t.is("export") && (ts.at(i+1).is("default") || ts.at(i+1).is("=")))
		hasCode = hasCode || t.is("(") || t.is("=>")
	}
	return hasCode && (exportsValue || len(Definitions(source)) > 0)
}
