package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// folderFile is a source file of a folder, as far as it could be read.
type folderFile struct {
	shipFlags
	err error
}

// shipFolder ships each tool in the folder at given.path, with the flags of given.
func (r *shipRun) shipFolder(ctx context.Context, given shipFlags) error {
	paths, err := r.toolFiles(given.path)
	if err != nil {
		return err
	}
	files := make([]folderFile, len(paths))
	for i, path := range paths {
		files[i].shipFlags, files[i].path = given, path
		files[i].err = files[i].readFiles(r.app)
	}
	var waiting []shipFlags
	for _, file := range withoutModules(files) {
		if file.err == nil && !file.isShared() {
			file.err = file.chooseOneTool()
		}
		if file.err != nil {
			r.record(ctx, shipResult{File: file.path, err: file.err}, false)
		} else {
			waiting = append(waiting, file.shipFlags)
		}
	}
	for len(waiting) > 0 {
		next := nextToShip(waiting)
		r.shipFromFolder(ctx, waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
	return r.printAll(given.dryRun)
}

// isShared reports whether a file of a folder is shipped as with --all. Cases that name no tool are of one tool.
func (s *shipFlags) isShared() bool {
	if s.eval.cases != "" {
		return s.eval.file.tools != nil
	}
	return s.all && s.push.request.Function != contracts.CommandFunction
}

func (r *shipRun) shipFromFolder(ctx context.Context, s shipFlags) {
	ship := r.shipShared
	if !s.isShared() {
		ship = r.shipUnshared
	}
	if err := ship(ctx, s); err != nil {
		r.record(ctx, shipResult{File: s.path, err: err}, false)
	}
}

func (r *shipRun) shipUnshared(ctx context.Context, s shipFlags) error {
	if err := r.checkNotShipped(s); err != nil {
		return err
	}
	r.record(ctx, r.shipTool(ctx, s), false)
	return nil
}

// checkNotShipped keeps two files from replacing each other's release at every ship.
func (r *shipRun) checkNotShipped(s shipFlags) error {
	for _, earlier := range r.done {
		if earlier.Tool == s.push.name && earlier.LeftOut == "" {
			return fmt.Errorf("%s has a tool named %s too: rename one", earlier.File, s.push.name)
		}
	}
	return nil
}

// toolFiles lists the files that may be tools. A script with no extension is one only if it has cases.
func (a *app) toolFiles(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		isScript := filepath.Ext(path) == "" && isRegular(path) && hasSiblingCases(path) &&
			!isRegular(language.Default().FileName(path))
		if isScript || (!entry.IsDir() && language.IsToolFile(entry.Name())) {
			paths = append(paths, path)
		}
	}
	paths = slices.DeleteFunc(withoutAssets(paths), hasNoTool)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		source, isCases := strings.CutSuffix(path, casesSuffix)
		usesIt := func(tool string) bool { return siblingCases(tool) == path }
		if isCases && entry.Name()[0] != '.' && !slices.ContainsFunc(paths, usesIt) {
			a.note("%s is not used: there is no tool %s", path, language.Default().FileName(source))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no tools: ship takes %s", folder, describeToolFiles())
	}
	return paths, nil
}

// withoutAssets leaves out the JavaScript beside Python tools, such as a page's script, unless it has cases.
func withoutAssets(paths []string) []string {
	isPython := func(path string) bool { return language.ForFile(path).ID == language.Default().ID }
	if !slices.ContainsFunc(paths, isPython) {
		return paths
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !isPython(path) && !hasSiblingCases(path) })
}

// hasNoTool is true of a file with neither cases nor a function of its own, such as one of types.
// One that cannot be read stays, to be reported.
func hasNoTool(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > contracts.MaxSourceBytes || hasSiblingCases(path) {
		return false
	}
	source, err := os.ReadFile(path)
	return err == nil && !language.ForFile(path).MayBeTool(string(source))
}

func describeToolFiles() string {
	var rules []string
	for _, l := range language.All() {
		except := strings.Join(l.NotTools, ", ")
		if last := strings.LastIndex(except, ", "); last >= 0 {
			except = except[:last] + " and" + except[last+1:]
		}
		var extensions []string
		for _, dialect := range l.Dialects {
			extensions = append(extensions, dialect.Extension)
		}
		kinds := strings.Join(extensions, ", ")
		rules = append(rules, fmt.Sprintf("the %s files directly in it, except %s", kinds, except))
	}
	return strings.Join(rules, "; and ")
}

// withoutModules leaves out each file that a tool imports, unless it has cases of its own. Files that only import
// each other all stay, so that none goes unreported.
func withoutModules(files []folderFile) []folderFile {
	imported := func(file folderFile, by []folderFile) bool {
		// A module that is imported through the package around it has that package's folders in its path.
		folder, _ := realPath(filepath.Dir(file.path)) // it has been listed
		path := filepath.ToSlash(filepath.Join(folder, filepath.Base(file.path)))
		isFile := func(module string) bool { return strings.HasSuffix(path, "/"+module) }
		return slices.ContainsFunc(by, func(importer folderFile) bool {
			return slices.ContainsFunc(importer.push.request.Modules.Paths(), isFile)
		})
	}
	mayBeModule := func(file folderFile, of []folderFile) bool {
		return imported(file, of) && !hasOwnCases(file.path, file.push.request.Source)
	}
	tools := slices.DeleteFunc(slices.Clone(files), func(file folderFile) bool { return mayBeModule(file, files) })
	return slices.DeleteFunc(files, func(file folderFile) bool { return mayBeModule(file, tools) })
}

// nextToShip puts each composite after its children, so that it pins their new releases.
func nextToShip(waiting []shipFlags) int {
	isReady := func(parent shipFlags) bool {
		calls := parent.calls()
		isCalled := func(name string) bool { return slices.Contains(calls, name) }
		return len(calls) == 0 || !slices.ContainsFunc(waiting, func(other shipFlags) bool {
			if other.path != parent.path && other.isShared() {
				return slices.ContainsFunc(other.guessTools(), isCalled)
			}
			return other.path != parent.path && isCalled(other.push.name)
		})
	}
	return max(0, slices.IndexFunc(waiting, isReady)) // none is ready if files call each other
}

func (s *shipFlags) calls() []string {
	return language.ForFile(s.path).Declared(s.push.request.Source).Calls
}
