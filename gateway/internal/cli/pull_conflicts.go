package cli

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// contents has the digest of each of a tool's files, by its path from the tool's folder.
func (t *pulledTool) contents() map[string]digest.Digest {
	contents := map[string]digest.Digest{}
	for name, content := range t.stored() {
		contents[name] = content.Digest
	}
	for name, text := range t.files {
		contents[name] = digest.Bytes([]byte(text))
	}
	return contents
}

// conflicts returns the tools that need different files in one place, by that place. Paths that
// differ only in case are one place, as they are on macOS and Windows.
func conflicts(tools []*pulledTool) map[string][]*pulledTool {
	type file struct {
		path    string
		content digest.Digest
	}
	versions, users := map[string]map[file]bool{}, map[string][]*pulledTool{}
	for _, tool := range tools {
		for name, content := range tool.contents() {
			place := strings.ToLower(path.Join(tool.Folder, name))
			if versions[place] == nil {
				versions[place] = map[file]bool{}
			}
			versions[place][file{name, content}] = true
			users[place] = append(users[place], tool)
		}
	}
	maps.DeleteFunc(users, func(place string, _ []*pulledTool) bool { return len(versions[place]) == 1 })
	return users
}

// separate gives a folder to each tool whose files conflict with another's. Tools with the same files share one.
func separate(tools []*pulledTool) {
	conflicting := slices.Concat(slices.Collect(maps.Values(conflicts(tools)))...)
	taken := map[string]bool{fixturesFolder: true}
	for _, tool := range tools {
		if !slices.Contains(conflicting, tool) {
			for name := range tool.contents() {
				first, _, _ := strings.Cut(name, "/")
				taken[strings.ToLower(first)] = true
			}
		}
	}
	folders := map[string]string{}
	for _, tool := range tools {
		if !slices.Contains(conflicting, tool) {
			continue
		}
		files := fmt.Sprintf("%q %q", tool.File, tool.contents())
		for n := 1; folders[files] == ""; n++ {
			if name := numberedName(safeName(tool.Tool), n); !taken[strings.ToLower(name)] {
				folders[files], taken[strings.ToLower(name)] = name, true
			}
		}
		tool.Folder = folders[files]
	}
}

// failConflicts is for what separate does not see: a file of cases, a fixture or a schema in another file's place.
func failConflicts(tools []*pulledTool) {
	users := conflicts(tools)
	for _, place := range slices.Sorted(maps.Keys(users)) {
		var names []string
		for _, tool := range users[place] {
			names = append(names, tool.Tool)
		}
		conflict := fmt.Errorf("%s have different versions of %s: ship them again from one folder",
			commas(slices.Compact(names)), place)
		for _, tool := range users[place] {
			tool.fail(conflict)
		}
	}
}
