package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// briefWithFiles is brief with a few words in place of each file's object.
func briefWithFiles(value json.RawMessage) string {
	short, _ := casefile.ReplaceFiles(value, func(file contracts.File) (any, error) {
		return fmt.Sprintf("<file %s, %s, %s>", file.Name, file.MediaType, roughSize(file.Size)), nil
	})
	return brief(short)
}

// fileDifferences says where an output's files are not those that a case expects.
func (a *app) fileDifferences(expected, output json.RawMessage) []string {
	want, errWant := strictjson.Decode(expected)
	got, errGot := strictjson.Decode(output)
	if errWant != nil || errGot != nil {
		return nil
	}
	return a.compareFiles("", want, got)
}

func (a *app) compareFiles(at string, want, got any) (lines []string) {
	switch want := want.(type) {
	case []any:
		items, _ := got.([]any)
		for i := range min(len(want), len(items)) {
			lines = append(lines, a.compareFiles(at+"/"+strconv.Itoa(i), want[i], items[i])...)
		}
	case map[string]any:
		members, _ := got.(map[string]any)
		if pattern, is := want[strictjson.FileKey].(map[string]any); is && len(want) == 1 {
			return a.compareFile(at, pattern, members)
		}
		for _, name := range slices.Sorted(maps.Keys(want)) {
			lines = append(lines, a.compareFiles(at+"/"+name, want[name], members[name])...)
		}
	}
	return lines
}

func (a *app) compareFile(at string, pattern, file map[string]any) (lines []string) {
	place := "the output"
	if at != "" {
		place = oneLine(at)
	}
	if len(file) != 4 || file["digest"] == nil {
		return []string{place + " is not a file"}
	}
	place += " (" + oneLine(file["name"]) + ")"
	for _, member := range slices.Sorted(maps.Keys(pattern)) {
		want, got := oneLine(pattern[member]), oneLine(file[member])
		fixture := a.files.byDigest[digest.Digest(want)]
		switch {
		case file[member] == nil:
			lines = append(
				lines,
				fmt.Sprintf("%s has no %q: a file has name, media_type, size and digest", place, member),
			)
		case want == got:
		case fixture != nil:
			lines = append(lines, fmt.Sprintf("%s differs from %s: it has %v bytes, and that has %d",
				place, fixture.path, file["size"], fixture.Size))
		default:
			lines = append(lines, fmt.Sprintf("%s has the %s %s, not %s", place, member, got, want))
		}
	}
	return lines
}
