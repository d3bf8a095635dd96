package artifact

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// portableName has only what every system allows in the name of a file or a folder, and what is safe to print.
var portableName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_ .+-]*$`)

func isPortable(path string) bool {
	isFaulty := func(name string) bool { return len(name) > 128 || !portableName.MatchString(name) }
	return len(path) <= 512 && !slices.ContainsFunc(strings.Split(path, "/"), isFaulty)
}

// FileName returns the name of an artifact's source file.
func FileName(m contracts.Manifest) string {
	if m.File != "" {
		return m.File
	}
	return language.Of(m.Runtime).FileName(m.Tool)
}

// Files returns an artifact's source and its modules, by path.
func Files(m contracts.Manifest) map[string]string {
	files := map[string]string{FileName(m): m.Source}
	maps.Copy(files, m.Modules)
	return files
}

// cleanModules checks the names and sizes of a push's files, and returns its modules normalised.
func cleanModules(push contracts.PushRequest, l language.Language) (contracts.Modules, error) {
	if push.File != "" && (path.Base(push.File) != push.File || !isPortable(push.File)) {
		return nil, contracts.InvalidRequest.Errorf(
			"the file's name %.120q must have only letters, digits, spaces and . _ + -, and no folder", push.File)
	}
	if len(push.Modules) == 0 {
		return nil, nil //nolint:nilnil // an empty map would change the digest
	}
	if len(push.Modules) > contracts.MaxModules {
		return nil, contracts.LimitExceeded.Errorf(
			"there are %d modules, over the limit of %d", len(push.Modules), contracts.MaxModules)
	}
	cleaned := contracts.Modules{}
	for _, name := range push.Modules.Paths() {
		if err := checkModulePath(name, push.Modules, l); err != nil {
			return nil, err
		}
		cleaned[name] = l.Normalize(push.Modules[name])
		if err := contracts.CheckSize(name, len(cleaned[name]), contracts.MaxSourceBytes); err != nil {
			return nil, err
		}
	}
	return cleaned, contracts.CheckSize("the size of all the modules", cleaned.Size(), contracts.MaxModulesBytes)
}

func checkModulePath(name string, all contracts.Modules, l language.Language) error {
	if !isPortable(name) || !l.IsModule(name) {
		return contracts.InvalidRequest.Errorf(
			"the module %.120q must be a path inside the tool's folder, like helpers%[2]s or lib/text%[2]s",
			name, l.Extension)
	}
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if _, isFile := all[folder]; isFile {
			return contracts.InvalidRequest.Errorf("%s is given both as a module and as a folder", folder)
		}
	}
	return nil
}

// CheckFileName refuses a module that would take the place of the source.
func CheckFileName(tool string, push contracts.PushRequest) error {
	source := FileName(contracts.Manifest{Tool: tool, File: push.File})
	for name := range push.Modules {
		if first, _, _ := strings.Cut(name, "/"); first == source {
			return contracts.InvalidRequest.Errorf("the module %s has the name of the tool's own file", name)
		}
	}
	return nil
}

// FileChange is a file of a revision that differs from an earlier one's. A side that lacks the file is empty.
type FileChange struct{ Path, Before, After string }

// ChangedFiles compares two revisions: first their sources, under the later one's name, and then their modules.
func ChangedFiles(before, after contracts.Manifest) (changes []FileChange) {
	if before.Source != after.Source {
		changes = append(changes, FileChange{FileName(after), before.Source, after.Source})
	}
	for _, name := range contracts.Union(before.Modules.Paths(), after.Modules.Paths()) {
		if before.Modules[name] != after.Modules[name] {
			changes = append(changes, FileChange{name, before.Modules[name], after.Modules[name]})
		}
	}
	return changes
}
