package mask

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// maskRuns returns a copy of texts without any run of width bytes of a form, nor any shorter form.
func maskRuns(forms []form, width int, texts []string) []string {
	owners := runOwners(forms, width, texts)
	masked := slices.Clone(texts)
	for i, text := range texts {
		masked[i] = replace(text, cover(text, forms, width, owners))
	}
	return masked
}

// runOwners maps each run of the texts to a form that has it too, or to nil.
// The texts are indexed, not the forms, which can come to many megabytes.
func runOwners(forms []form, width int, texts []string) map[string]*form {
	owners := map[string]*form{}
	for _, text := range texts {
		for at := 0; at+width <= len(text); at++ {
			owners[text[at:at+width]] = nil
		}
	}
	if len(owners) == 0 {
		return owners
	}
	for i, f := range forms {
		for at := 0; !f.whole && at+width <= len(f.text); at++ {
			run := f.text[at : at+width]
			if owner, occurs := owners[run]; occurs && owner == nil {
				owners[run] = &forms[i]
			}
		}
	}
	return owners
}

// cover gives, for each byte of text, a form that it is part of, or nil.
func cover(text string, forms []form, width int, owners map[string]*form) []*form {
	covered := make([]*form, len(text))
	mark := func(at, size int, owner *form) {
		for i := range size {
			covered[at+i] = owner
		}
	}
	for at := 0; at+width <= len(text); at++ {
		if owner := owners[text[at:at+width]]; owner != nil {
			mark(at, width, owner)
		}
	}
	for i, f := range forms {
		if len(f.text) >= width && !f.whole {
			continue
		}
		for at := 0; ; at++ {
			skipped := strings.Index(text[at:], f.text)
			if skipped < 0 {
				break
			}
			at += skipped
			mark(at, len(f.text), &forms[i])
		}
	}
	return covered
}

// replace writes one mask for each stretch of one secret. It takes whole characters, to keep the text valid.
func replace(text string, covered []*form) string {
	var out strings.Builder
	var previous *form
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		var owner *form
		for _, f := range covered[at : at+size] {
			if f != nil {
				owner = f
			}
		}
		switch {
		case owner == nil:
			out.WriteRune(r)
		case previous == nil || previous.name != owner.name:
			out.WriteString("[secret " + owner.name + "]")
		}
		previous, at = owner, at+size
	}
	return out.String()
}
