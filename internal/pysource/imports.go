// Package pysource reads Python source without Python.
package pysource

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// tokenPattern matches a comment, a continuation, a string without its prefix, a name, or any other character.
// A string that is not closed ends where it must, so that a syntax error hides no more than it has to.
var tokenPattern = regexp.MustCompile(`(?s)#[^\n]*|\\\n` +
	`|"""(?:\\.|[^\\])*?(?:"""|\\?\z)|'''(?:\\.|[^\\])*?(?:'''|\\?\z)` +
	`|"(?:\\.|[^\\"\n])*"?|'(?:\\.|[^\\'\n])*'?` +
	`|[\pL\pM\pN_]+|[^ \t\f]`)

var moduleName = regexp.MustCompile(`^\.*(?:[\pL\pM\pN_]+(?:\.[\pL\pM\pN_]+)*)?$`)

// Import is one module that a source asks for.
type Import struct {
	// Module is its dotted name, after as many dots as a relative import has.
	Module string
	// Names are what "from" takes out of it. Each may be a submodule.
	Names []string
}

// Normalize gives a source the line ends that Python reads it with, and no byte order mark.
func Normalize(source string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\ufeff"))
}

// Imports finds the imports anywhere in a source. "import" is a keyword, so the tokens are enough.
func Imports(source string) (found []Import) {
	isIgnored := func(token string) bool { return token[0] == '#' || token == "\\\n" }
	rest := tokens(slices.DeleteFunc(tokenPattern.FindAllString(Normalize(source), -1), isIgnored))
	for len(rest) > 0 {
		switch rest.next() {
		case "from": // which "yield" and "raise" have too
			module := rest.dottedName()
			if rest.accept("import") {
				found = append(found, Import{module, rest.nameList()})
			}
		case "import":
			for _, module := range rest.nameList() {
				found = append(found, Import{Module: module})
			}
		case "import_module", "__import__":
			if module := rest.literalArgument(); module != "" {
				found = append(found, Import{Module: module})
			}
		}
	}
	return found
}

// tokens are the tokens that are still to be read.
type tokens []string

func (t *tokens) peek() string {
	if len(*t) == 0 {
		return ""
	}
	return (*t)[0]
}

func (t *tokens) next() string {
	token := t.peek()
	*t = (*t)[min(1, len(*t)):]
	return token
}

func (t *tokens) accept(token string) bool {
	found := t.peek() == token
	if found {
		t.next()
	}
	return found
}

func (t *tokens) skipLineEnds(inBrackets bool) {
	for inBrackets && t.peek() == "\n" {
		t.next()
	}
}

func (t *tokens) atName() bool {
	token := t.peek()
	return token != "import" &&
		strings.IndexFunc(token, func(r rune) bool { return r == '_' || unicode.IsLetter(r) }) == 0
}

func (t *tokens) dottedName() string {
	var name strings.Builder
	for afterName := false; t.peek() == "." || (t.atName() && !afterName); {
		afterName = t.peek() != "."
		name.WriteString(t.next())
	}
	return name.String()
}

// nameList reads what follows "import", and leaves out the aliases.
func (t *tokens) nameList() (names []string) {
	if t.accept("*") {
		return []string{"*"}
	}
	inBrackets := t.accept("(")
	for more := true; more; more = t.accept(",") {
		t.skipLineEnds(inBrackets)
		if !t.atName() {
			break
		}
		names = append(names, t.dottedName())
		t.skipLineEnds(inBrackets)
		if t.accept("as") {
			t.skipLineEnds(inBrackets)
			t.next()
			t.skipLineEnds(inBrackets)
		}
	}
	return names
}

// literalArgument reads the module that a call names with a plain string, or returns "".
func (t *tokens) literalArgument() string {
	if !t.accept("(") {
		return ""
	}
	t.skipLineEnds(true)
	if t.accept("name") && !t.accept("=") {
		return ""
	}
	literal := t.next()
	module := strings.Trim(literal, `"'`)
	t.skipLineEnds(true)
	if module == literal || !moduleName.MatchString(module) || (t.peek() != ")" && t.peek() != ",") {
		return ""
	}
	if strings.HasPrefix(module, ".") && t.accept(",") {
		return t.anchored(module)
	}
	return module
}

// anchored applies import_module's second argument to a relative name. Unless that is a string, it is
// taken for the importer's own package.
func (t *tokens) anchored(module string) string {
	t.skipLineEnds(true)
	if t.accept("package") {
		t.accept("=")
	}
	anchor := strings.Trim(t.peek(), `"'`)
	if anchor == t.peek() || strings.HasPrefix(module, "..") || !moduleName.MatchString(anchor) {
		return module
	}
	return anchor + module
}
