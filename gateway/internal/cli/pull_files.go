package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

// fixtureLayout gives the files of one source's cases their paths.
type fixtureLayout struct {
	folder string
	// tools are all that are pulled, since none may take a fixture for a data file.
	tools []*pulledTool
	files contracts.DataFiles
	// places has the paths by their lower case, which is how macOS and Windows tell them apart.
	places map[string]string
}

func newFixtureLayout(source string, tools []*pulledTool) *fixtureLayout {
	return &fixtureLayout{
		folder: path.Join(fixturesFolder, safeName(stem(source))), tools: tools,
		files: contracts.DataFiles{}, places: map[string]string{},
	}
}

// place returns an input that names its files as fixtures.
func (l *fixtureLayout) place(input []byte) ([]byte, error) {
	return casefile.ReplaceFiles(input, func(file contracts.File) (any, error) {
		for n := 1; ; n++ {
			name := path.Join(l.folder, numberedName(safeName(file.Name), n))
			if slices.ContainsFunc(l.tools, func(tool *pulledTool) bool { return tool.declares(name) }) {
				name = "." + name // wildcards pass over a hidden folder
			}
			place := strings.ToLower(name)
			if l.places[place] == "" {
				l.places[place], l.files[name] = name, file.Content()
			}
			if l.files[l.places[place]] == file.Content() {
				return referenceTo(l.places[place], file), nil
			}
		}
	})
}

// declares reports whether a ship of the tool would take a path for a data file.
func (t *pulledTool) declares(name string) bool {
	return slices.ContainsFunc(t.patterns, func(text string) bool {
		pattern, _ := parseFilePattern(text) // a faulty one matches nothing
		matched, _ := pattern.match(strings.Split(name, "/"))
		return matched
	})
}

// stored returns the files of a tool that must be downloaded, by path.
func (t *pulledTool) stored() contracts.DataFiles {
	all := contracts.DataFiles{}
	maps.Copy(all, t.data)
	maps.Copy(all, t.fixtures)
	return all
}

// missingStored returns the files that a folder lacks. It refuses one that has another in the place of any.
func missingStored(root *os.Root, files contracts.DataFiles) (missing []contracts.File, _ error) {
	for _, file := range files.List() {
		name, shown := file.Name, filepath.Join(root.Name(), file.Name)
		// The author's own folder may have a link in a data file's place.
		if inside, found := asFixture(root.Name(), shown); found {
			name = inside
		}
		switch same, err := hasContent(root, name, file.Content()); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, file)
		case err != nil:
			return nil, fmt.Errorf("%s is in the way: %w", shown, err)
		case !same:
			return nil, differsError(shown)
		}
	}
	return missing, nil
}

func (a *app) downloadStored(ctx context.Context, root *os.Root, files []contracts.File) error {
	for _, file := range files {
		err := writeNew(root, file.Name, func(to io.Writer) error { return a.client.Download(ctx, file, to) })
		if err != nil {
			return contracts.Wrap(err, file.Name)
		}
	}
	return nil
}

// hasSameCases reports whether a folder has a tool's cases already, with their fixtures under any paths.
func (a *app) hasSameCases(folder string, tool *pulledTool) bool {
	path := filepath.Join(folder, siblingCases(tool.File))
	if !isRegular(path) {
		return false
	}
	local, err := a.readSharedCases(path)
	if err != nil {
		return false
	}
	released, err := parseSharedCases(path, []byte(tool.releasedCases))
	return err == nil && sameCases(local, released)
}

// noteOtherData warns of a tool whose patterns do not match exactly its release's data files in the folder.
func (a *app) noteOtherData(folder string, tool *pulledTool) {
	var found contracts.DataFiles
	if len(tool.patterns) > 0 {
		var err error
		if found, err = a.matchDataFiles(
			filepath.Join(folder, tool.File),
			tool.patterns,
			tool.push.Modules,
		); err != nil {
			a.note("%s would not ship from %s: files: %v", tool.Tool, folder, err)
			return
		}
	}
	isInBoth := func(path string) bool { return tool.data[path] == found[path] }
	if more := slices.DeleteFunc(found.Paths(), isInBoth); len(more) > 0 {
		a.note(
			"a ship of %s from %s would also send %s, which its release does not have",
			tool.Tool,
			folder,
			commas(more),
		)
	}
	if fewer := slices.DeleteFunc(tool.data.Paths(), isInBoth); len(fewer) > 0 {
		a.note("a ship of %s from %s would leave out %s: add that to files in [tool.qilbee]",
			tool.Tool, folder, commas(fewer))
	}
}
