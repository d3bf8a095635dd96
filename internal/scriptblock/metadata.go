package scriptblock

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// Metadata is what a source declares in its block.
type Metadata struct {
	Dependencies   []string
	RequiresPython string
	// Calls and Secrets are under [tool.qilbee].
	Calls, Secrets []string
}

// uvSourceSettings choose where packages come from. Ignoring one would install
// whichever package has the same name in the executor's index.
var uvSourceSettings = []string{"sources", "index", "index-url", "extra-index-url", "find-links", "no-index"}

// ParseMetadata reads a source's block, and gives the zero value
// if it has none. A fault is an InvalidSource refusal that names its line.
func (s Syntax) ParseMetadata(source string) (Metadata, error) {
	b, document, err := s.decodeBlock(source)
	if err != nil {
		return Metadata{}, err
	}
	r := reader{block: b}
	tool := r.table(document, "tool")
	qilbee, uv := r.table(tool, "qilbee"), r.table(tool, "uv")
	declared := Metadata{
		Dependencies: r.list(document, "dependencies"), RequiresPython: r.text(document, "requires-python"),
		Calls: r.list(qilbee, "calls"), Secrets: r.list(qilbee, "secrets"),
	}
	r.checkKeys(document, qilbee, uv)
	for _, requirement := range declared.Dependencies {
		if err := s.CheckRequirement(requirement); err != nil {
			r.fail("dependencies", "%v", err)
		}
	}
	if r.err != nil {
		return Metadata{}, r.err
	}
	return declared, nil
}

// reader takes values out of a decoded block, and keeps the first fault.
type reader struct {
	block
	err error
}

func (r *reader) checkKeys(document, qilbee, uv map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(qilbee)) {
		if key != "calls" && key != "secrets" {
			const format = "[tool.qilbee] has no setting %.60q: it takes calls and secrets, " +
				"and dependencies go above it"
			r.fail(key, format, key)
		}
	}
	for _, key := range []string{"calls", "secrets"} {
		if document[key] != nil {
			r.fail(key, "%s belongs under [tool.qilbee]: add that line above it", key)
		}
	}
	for _, key := range uvSourceSettings {
		if uv[key] != nil || r.table(uv, "pip")[key] != nil {
			r.fail(key, "remove tool.uv's %s: packages come only from the executor's index", key)
		}
	}
}

func (r *reader) table(parent map[string]any, key string) map[string]any {
	table, ok := parent[key].(map[string]any)
	if !ok && parent[key] != nil {
		r.fail(key, "%s must be a table, like [tool.qilbee]", key)
	}
	return table
}

func (r *reader) text(parent map[string]any, key string) string {
	text, ok := parent[key].(string)
	if !ok && parent[key] != nil {
		r.fail(key, "%s must be a string in quotes", key)
	}
	return text
}

func (r *reader) list(parent map[string]any, key string) (list []string) {
	items, _ := parent[key].([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			list = append(list, text)
		}
	}
	if _, isList := parent[key].([]any); parent[key] != nil && (!isList || len(list) != len(items)) {
		r.fail(key, `%s must be a list of strings, like ["one", "two"]`, key)
	}
	return list
}

// fail blames the first line that sets a key, since decoding keeps no positions.
func (r *reader) fail(key, format string, args ...any) {
	if r.err != nil {
		return
	}
	// Matching takes time in proportion to both lengths, so a long key is known by its start.
	start, ending := fmt.Sprintf("%.60s", key), ""
	if start == key {
		ending = `["']?\s*[=.\]]`
	}
	sets := regexp.MustCompile(`(^|[\[{,.])\s*["']?` + regexp.QuoteMeta(start) + ending)
	r.err = faultAt(r.opening+1+slices.IndexFunc(r.lines, sets.MatchString), format, args...)
}

func faultAt(line int, format string, args ...any) error {
	return contracts.InvalidSource.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
