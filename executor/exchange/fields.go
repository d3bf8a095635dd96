package exchange

import (
	"bytes"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A rewriter gives the new value of a field. place is the field as an exchange's ignore would name it.
type rewriter func(place, name, value string) string

// rewriteBody offers each text field of a JSON, form or multipart body. All other bytes stay as they are.
func rewriteBody(m message, rewrite rewriter) []byte {
	switch kind := mediaType(m.header); {
	case isJSON(m.body):
		return rewriteJSON(m.body, rewrite)
	case kind == formType:
		return []byte(rewriteForm(string(m.body), func(name, value string) string {
			return rewrite(path{name}.pointer(), name, value)
		}))
	case strings.HasPrefix(kind, "multipart/"):
		return rewriteMultipart(m.body, rewrite)
	}
	return m.body
}

func rewriteQuery(query string, rewrite rewriter) string {
	return rewriteForm(query, func(name, value string) string { return rewrite("?"+name, "?"+name, value) })
}

func rewriteForm(form string, rewrite func(name, value string) string) string {
	pairs := strings.Split(form, "&")
	for i, pair := range pairs {
		name, escaped, _ := strings.Cut(pair, "=")
		value := unescape(escaped)
		if changed := rewrite(unescape(name), value); changed != value {
			pairs[i] = name + "=" + url.QueryEscape(changed)
		}
	}
	return strings.Join(pairs, "&")
}

func rewriteJSON(content []byte, rewrite rewriter) []byte {
	var result []byte
	decoder, copied := jsontext.NewDecoder(bytes.NewBuffer(content)), 0
	for {
		if decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				return append(result, content[copied:]...)
			}
			continue
		}
		quoted, _ := decoder.ReadValue() // the content is valid
		if kind, count := decoder.StackIndex(decoder.StackDepth()); kind == '{' && count%2 == 1 {
			continue // a member's name
		}
		value, _ := jsontext.AppendUnquote(nil, quoted)
		place, end := decoder.StackPointer(), int(decoder.InputOffset())
		if changed := rewrite(string(place), place.LastToken(), string(value)); changed != string(value) {
			result, _ = jsontext.AppendQuote(append(result, content[copied:end-len(quoted)]...), changed)
			copied = end
		}
	}
}

// textPart matches a part that is not a file, and whose value is one line.
var textPart = regexp.MustCompile(`(?i)form-data; name="([^"\r\n]*)"\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]*)\r\n--`)

func rewriteMultipart(content []byte, rewrite rewriter) []byte {
	var result []byte
	copied := 0
	for _, at := range textPart.FindAllSubmatchIndex(content, -1) {
		name, value := string(content[at[2]:at[3]]), string(content[at[4]:at[5]])
		result = append(append(result, content[copied:at[4]]...), rewrite(path{name}.pointer(), name, value)...)
		copied = at[5]
	}
	return append(result, content[copied:]...)
}

// linkQuery matches the query of a URL within a text.
var linkQuery = regexp.MustCompile(`\?[\w.%-]+=[^\s"'<>#]*`)

func rewriteLinks(text string, rewrite rewriter) string {
	if !strings.Contains(text, "?") {
		return text
	}
	return linkQuery.ReplaceAllStringFunc(
		text,
		func(query string) string { return "?" + rewriteQuery(query[1:], rewrite) },
	)
}
