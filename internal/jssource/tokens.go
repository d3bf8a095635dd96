package jssource

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	punctuation tokenKind = iota
	// A word is a name, a keyword or a number.
	word
	// A literal is a string, or a template with no substitution. Its text has no quotes.
	literal
	// An opaque token is a regular expression, or the end of a template with substitutions.
	opaque
)

type token struct {
	text string
	// depth counts the brackets around it.
	depth int32
	kind  tokenKind
	// isProperty is set for a word after a dot, which is never a keyword.
	isProperty bool
}

func (t token) is(text string) bool { return t.kind <= word && !t.isProperty && t.text == text }

// tokens can be read past either end.
type tokens []token

func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

var (
	// An expression follows each of these keywords, so a slash after one starts a regular expression.
	beforeExpression = strings.Fields(
		"await case default delete do else in instanceof new of return throw typeof void yield",
	)
	beforeCondition = []string{"if", "for", "while", "with"}
)

// bracket is what is known of one that is open.
type bracket uint8

const (
	plain bracket = iota
	condition
	substitution
)

// scanner splits any text in one pass, with no recursion. Only a parser could always tell a division from a
// regular expression, so it goes by the token before. A wrong guess lasts until the end of the line.
type scanner struct {
	rest  string
	found tokens
	open  []bracket
	// afterValue is whether a slash would divide.
	afterValue bool
	// While more than plainUntil bytes are left, no slash starts a regular expression. So no line is read twice.
	plainUntil int
}

func scan(source string) tokens {
	s := scanner{rest: strings.TrimPrefix(source, "\ufeff"), plainUntil: len(source)}
	if strings.HasPrefix(s.rest, "#!") {
		_, s.rest, _ = strings.Cut(s.rest, "\n")
	}
	for s.rest != "" {
		s.step()
	}
	return s.found
}

func (s *scanner) step() {
	switch r, size := utf8.DecodeRuneInString(s.rest); {
	case unicode.IsSpace(r):
		s.rest = s.rest[size:]
	case strings.HasPrefix(s.rest, "//"):
		_, s.rest, _ = strings.Cut(s.rest, "\n")
	case strings.HasPrefix(s.rest, "/*"):
		_, s.rest, _ = strings.Cut(s.rest[2:], "*/")
	case r == '"' || r == '\'':
		text, _ := s.readUntil(s.rest[:1], "\n")
		s.emit(literal, text, true)
	case r == '`':
		s.template(literal)
	case r == '/' && !s.afterValue && len(s.rest) <= s.plainUntil:
		s.regularExpression()
	case isInWord(r):
		s.word()
	default:
		s.punctuation()
	}
}

func isInWord(r rune) bool {
	return r == '_' || r == '$' || r == '#' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}

func (s *scanner) emit(kind tokenKind, text string, isValue bool) {
	depth := int32(len(s.open)) //nolint:gosec // sources are small
	s.found = append(s.found, token{kind: kind, text: text, depth: depth})
	s.afterValue = isValue
}

func (s *scanner) last() token { return s.found.at(len(s.found) - 1) }

func (s *scanner) word() {
	rest := strings.TrimLeftFunc(s.rest, isInWord)
	text, isProperty := s.rest[:len(s.rest)-len(rest)], s.last().is(".")
	s.rest = rest
	s.emit(word, text, isProperty || !slices.Contains(beforeExpression, text))
	s.found[len(s.found)-1].isProperty = isProperty
}

// readUntil passes an opening mark, and reads through the first end that is not escaped.
func (s *scanner) readUntil(ends ...string) (text, end string) {
	body := s.rest[1:]
	for i := 0; i < len(body); i++ {
		if body[i] == '\\' {
			i++
			continue
		}
		for _, end := range ends {
			if strings.HasPrefix(body[i:], end) {
				s.rest = body[i+len(end):]
				return body[:i], end
			}
		}
	}
	s.rest = ""
	return body, ""
}

// template reads from a backtick, or from the brace that ends a substitution.
func (s *scanner) template(kind tokenKind) {
	text, end := s.readUntil("`", "${")
	if end != "${" {
		s.emit(kind, text, true)
		return
	}
	s.emit(punctuation, end, false)
	s.open = append(s.open, substitution)
}

func (s *scanner) regularExpression() {
	inClass := false
	i := 1
	for ; i < len(s.rest) && s.rest[i] != '\n'; i++ {
		switch c := s.rest[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			s.rest = s.rest[i+1:]
			s.emit(opaque, "", true)
			return
		}
	}
	s.plainUntil = len(s.rest) - i
}

func (s *scanner) punctuation() {
	text := s.rest[:1]
	for _, long := range []string{"...", "=>", "++", "--"} {
		if strings.HasPrefix(s.rest, long) {
			text = long
		}
	}
	switch text {
	case "(", "[", "{":
		opened := plain
		if text == "(" && slices.ContainsFunc(beforeCondition, s.last().is) {
			opened = condition
		}
		s.emit(punctuation, text, false)
		s.open = append(s.open, opened)
	case ")", "]", "}":
		closed := plain
		if last := len(s.open) - 1; last >= 0 {
			closed, s.open = s.open[last], s.open[:last]
		}
		if closed == substitution {
			s.template(opaque)
			return
		}
		s.emit(punctuation, text, text != "}" && closed != condition)
	case "++", "--", "!": // after a value, each is its suffix
		s.emit(punctuation, text, s.afterValue)
	default:
		s.emit(punctuation, text, false)
	}
	s.rest = s.rest[len(text):]
}
