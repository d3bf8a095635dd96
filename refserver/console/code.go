package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/plaintext"
	"github.com/qilbee-tools/platform/qilbee/language"
)

const (
	// maxShownJSON is far below the limit on an output, which would stall a browser.
	maxShownJSON = 64 << 10
	// colouringTime bounds a lexer that backtracks, on text that anyone may have written.
	colouringTime = 500 * time.Millisecond
)

type span struct{ Class, Text string }

// A block is text to show line by line.
type block struct {
	Lines    [][]span
	Numbered bool
	// Omitted counts the bytes that were cut from its end.
	Omitted int
}

func textBlock(text string) block { return block{Lines: colour("", text)} }

// lexerOf is empty for a procedure, which is plain text.
func lexerOf(artifact contracts.Artifact) string {
	if artifact.Kind == contracts.KindProcedure {
		return ""
	}
	return language.OfManifest(artifact.Manifest).Highlighter
}

func jsonBlock(value json.RawMessage) block {
	if len(value) <= maxShownJSON {
		value = []byte(indentJSON(value))
	}
	shown := value[:min(len(value), maxShownJSON)]
	return block{Lines: colour("json", strings.ToValidUTF8(string(shown), "")), Omitted: len(value) - len(shown)}
}

// indentJSON moves only white space, so numbers keep their digits and keys their order.
func indentJSON(value json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, value, "", "  ") != nil {
		return string(value)
	}
	return indented.String()
}

func compactJSON(value json.RawMessage) string {
	const most = 2000
	if len(value) > most {
		return fmt.Sprintf("%s… (%d bytes)", bytes.ToValidUTF8(value[:most], nil), len(value))
	}
	return string(value)
}

// colour splits text into lines of classed spans.
func colour(lexer, text string) [][]span {
	lines := [][]span{nil}
	for _, token := range tokens(lexer, strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n")) {
		for i, piece := range strings.Split(token.Text, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			if last := len(lines) - 1; piece != "" {
				// Escaped already here, since html/template would replace a NUL.
				lines[last] = append(lines[last], span{token.Class, plaintext.Escape(piece)})
			}
		}
	}
	return lines
}

// tokens always add up to the text. What the lexer would alter, or has no time for, stays plain.
func tokens(lexer, text string) (spans []span) {
	if lexer == "" {
		return []span{{Text: text}}
	}
	next, err := lexers.Get(lexer).Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
	for deadline := time.Now().Add(colouringTime); err == nil && time.Now().Before(deadline); {
		token := next()
		rest, faithful := strings.CutPrefix(text, token.Value)
		if token == chroma.EOF || !faithful {
			break
		}
		spans, text = append(spans, span{tokenClass(token.Type), token.Value}), rest
	}
	return append(spans, span{Text: text})
}

func tokenClass(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Comment):
		return "comment"
	case t.InSubCategory(chroma.LiteralString):
		return "string"
	case t.InSubCategory(chroma.LiteralNumber), t == chroma.KeywordConstant, t == chroma.NameBuiltin:
		return "constant"
	case t.InCategory(chroma.Keyword), t == chroma.OperatorWord:
		return "keyword"
	case t == chroma.NameFunction, t == chroma.NameClass, t == chroma.NameDecorator, t == chroma.NameTag:
		return "name"
	}
	return ""
}
