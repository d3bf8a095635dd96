package language

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// pythonToken matches a comment, a continuation, a string without its prefix, a name, or any other character.
// A string that is not closed ends where it must, so that a syntax error hides no more than it has to.
var pythonToken = regexp.MustCompile(`(?s)#[^\n]*|\\\n` +
	`|"""(?:\\.|[^\\])*?(?:"""|\z)|'''(?:\\.|[^\\])*?(?:'''|\z)|"(?:\\.|[^\\"\n])*"?|'(?:\\.|[^\\'\n])*'?` +
	`|[\pL\pM\pN_]+|[^ \t\f]`)

var pythonModuleName = regexp.MustCompile(`^\.*(?:[\pL\pM\pN_]+(?:\.[\pL\pM\pN_]+)*)?$`)

// pythonImport is one module that a source asks for.
type pythonImport struct {
	// module is its dotted name, after as many dots as a relative import has.
	module string
	// names are what "from" takes out of it. Each may be a submodule.
	names []string
}

// pythonImports finds the imports anywhere in a source. "import" is a keyword, so the tokens are enough.
func pythonImports(source string) (found []pythonImport) {
	isIgnored := func(token string) bool { return token[0] == '#' || token == "\\\n" }
	rest := pythonTokens(slices.DeleteFunc(pythonToken.FindAllString(pythonNormalize(source), -1), isIgnored))
	for len(rest) > 0 {
		switch rest.next() {
		case "from": // which "yield" and "raise" have too
			module := rest.dottedName()
			if rest.accept("import") {
				found = append(found, pythonImport{module, rest.nameList()})
			}
		case "import":
			for _, module := range rest.nameList() {
				found = append(found, pythonImport{module: module})
			}
		case "import_module", "__import__":
			if module := rest.literalArgument(); module != "" {
				found = append(found, pythonImport{module: module})
			}
		}
	}
	return found
}

// pythonTokens are the tokens that are still to be read.
type pythonTokens []string

func (t *pythonTokens) peek() string {
	if len(*t) == 0 {
		return ""
	}
	return (*t)[0]
}

func (t *pythonTokens) next() string {
	token := t.peek()
	*t = (*t)[min(1, len(*t)):]
	return token
}

func (t *pythonTokens) accept(token string) bool {
	found := t.peek() == token
	if found {
		t.next()
	}
	return found
}

func (t *pythonTokens) skipLineEnds(inBrackets bool) {
	for inBrackets && t.peek() == "\n" {
		t.next()
	}
}

func (t *pythonTokens) atName() bool {
	token := t.peek()
	return token != "import" &&
		strings.IndexFunc(token, func(r rune) bool { return r == '_' || unicode.IsLetter(r) }) == 0
}

func (t *pythonTokens) dottedName() string {
	var name strings.Builder
	for afterName := false; t.peek() == "." || (t.atName() && !afterName); {
		afterName = t.peek() != "."
		name.WriteString(t.next())
	}
	return name.String()
}

// nameList reads what follows "import", and leaves out the aliases.
func (t *pythonTokens) nameList() (names []string) {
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
func (t *pythonTokens) literalArgument() string {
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
	if module == literal || !pythonModuleName.MatchString(module) || (t.peek() != ")" && t.peek() != ",") {
		return ""
	}
	if strings.HasPrefix(module, ".") && t.accept(",") {
		return t.anchored(module)
	}
	return module
}

// anchored applies import_module's second argument to a relative name. Unless that is a string, it is
// taken for the importer's own package.
func (t *pythonTokens) anchored(module string) string {
	t.skipLineEnds(true)
	if t.accept("package") {
		t.accept("=")
	}
	anchor := strings.Trim(t.peek(), `"'`)
	if anchor == t.peek() || strings.HasPrefix(module, "..") || !pythonModuleName.MatchString(anchor) {
		return module
	}
	return anchor + module
}
