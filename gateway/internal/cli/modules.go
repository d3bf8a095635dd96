package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// readModules reads the modules that a source imports from the folder of the file at path. with are the
// tool's packages, beside those that the source declares. With an error, it returns what it had found.
func (a *app) readModules(path, source string, with []string) (language.FoundModules, error) {
	if !isRegular(path) { // a stream has no folder
		return language.FoundModules{}, nil
	}
	root, err := realPath(filepath.Dir(path))
	if err != nil {
		return language.FoundModules{}, err
	}
	return language.ForFile(path).FindModules(language.ModuleSearch{
		File: filepath.Base(path), Source: source, Packages: with,
		Folder: &moduleFolder{
			app: a, root: root, file: filepath.Base(path), listings: map[string][]fs.DirEntry{},
			packages: enclosingPackages(root, filepath.SplitList(os.Getenv(language.PythonPath))),
		},
		ReadNearest: func(name string) (string, error) { return a.readNearest(root, name) },
	})
}

// readNearest returns the first file of a name in a folder or one above it, or "" if there is none.
func (a *app) readNearest(folder, name string) (string, error) {
	for ; !isRegular(filepath.Join(folder, name)); folder = filepath.Dir(folder) {
		if folder == filepath.Dir(folder) {
			return "", nil
		}
	}
	text, err := a.readText(filepath.Join(folder, name), contracts.MaxSourceBytes)
	return string(text), err
}

// enclosingPackages returns, by name, the folders around root that are directly in a folder of the search path.
// The search path's other packages have nothing to do with the tool, and stay where they are.
func enclosingPackages(root string, searchPath []string) map[string]string {
	packages := map[string]string{}
	for _, entry := range slices.Backward(searchPath) { // the first wins
		base, err := realPath(entry)
		if entry == "" || err != nil {
			continue
		}
		if inside, err := filepath.Rel(base, root); err == nil && inside != "." && filepath.IsLocal(inside) {
			name, _, _ := strings.Cut(filepath.ToSlash(inside), "/")
			packages[name] = filepath.Join(base, name)
		}
	}
	return packages
}

// isRegular is false of standard input under any name, even if that is redirected from a file.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && !strings.HasPrefix(path, "/dev/std") && !strings.HasPrefix(path, "/dev/fd/") &&
		err == nil && info.Mode().IsRegular()
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// followInside returns the real path of something in a real folder, unless a link leads out of that.
// name and folderName are what a message calls them.
func followInside(folder, path, name, folderName string) (string, error) {
	target, err := realPath(filepath.Join(folder, filepath.FromSlash(path)))
	if err != nil {
		return "", fmt.Errorf("%s cannot be followed: %w", name, err)
	}
	if inside, err := filepath.Rel(folder, target); err != nil || !filepath.IsLocal(inside) {
		return "", fmt.Errorf("a link leads %s out of %s, to %s: copy it into the folder", name, folderName, target)
	}
	return target, nil
}

// moduleFolder is a language.Folder on disk, which nothing can be read from outside of, except its packages.
type moduleFolder struct {
	app         *app
	root, file  string
	packages    map[string]string
	listings    map[string][]fs.DirEntry
	files, size int
}

// locate returns the folder that a path must stay in, and the path from there. What is beside the tool comes first.
func (f *moduleFolder) locate(path string) (folder, rest string) {
	name, rest, isBelow := strings.Cut(path, "/")
	folder, found := f.packages[name]
	if !found || !isBelow || f.lists(f.root, name) || f.lists(f.root, name+filepath.Ext(f.file)) {
		return f.root, path
	}
	return folder, rest
}

func (f *moduleFolder) Has(path string) bool { return f.lists(f.locate(path)) }

// lists looks each name up in its folder's listing, since a disk may ignore case where the sandbox does not.
func (f *moduleFolder) lists(folder, path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if _, listed := f.listings[folder]; !listed {
			f.listings[folder], _ = os.ReadDir(folder) // what cannot be listed cannot be imported
		}
		compare := func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) }
		if _, found := slices.BinarySearchFunc(f.listings[folder], name, compare); !found {
			return false
		}
		folder = filepath.Join(folder, name)
	}
	return true
}

func (f *moduleFolder) Encloses(path string) bool {
	name, rest, _ := strings.Cut(path, "/")
	for folder := f.root; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		file := filepath.Join(folder, filepath.FromSlash(rest))
		if filepath.Base(folder) == name && file != filepath.Join(f.root, f.file) && isRegular(file) {
			return true
		}
	}
	return false
}

func (f *moduleFolder) Read(path string) (string, error) {
	folder, rest := f.locate(path)
	target, err := followInside(folder, rest, path, "the tool's folder")
	switch {
	case err != nil:
		return "", err
	case !isRegular(target):
		return "", fmt.Errorf("%s is not an ordinary file", path)
	case f.files == contracts.MaxModules:
		return "", contracts.LimitExceeded.Errorf("there are more modules than the limit of %d", contracts.MaxModules)
	}
	text, err := f.app.readText(target, contracts.MaxSourceBytes)
	if err != nil {
		return "", err
	}
	normal := language.ForFile(path).Normalize(string(text))
	f.files, f.size = f.files+1, f.size+len(path)+len(normal)
	return normal, contracts.CheckSize("the size of all the modules", f.size, contracts.MaxModulesBytes)
}

// findModules gives the request its modules and data files, and its file's name if that matters. installed are
// names that the tool's packages are known to provide.
func (p *pushFlags) findModules(a *app, installed ...string) error {
	if p.request.Kind == contracts.KindProcedure {
		return nil
	}
	found, err := a.readModules(p.path, p.request.Source, slices.Concat(p.request.Packages, installed))
	p.request.Modules, p.shadowed, p.enclosing = found.Modules, found.Shadowed, found.Enclosing
	p.request.Packages = slices.Concat(p.request.Packages, found.Requirements)
	p.fromProject = slices.Concat(p.fromProject, found.Requirements)
	if err == nil {
		err = p.findDataFiles(a)
	}
	p.nameFile()
	return err
}

// explain adds to a refusal of the source what only the author's machine knows.
func (p *pushFlags) explain(err error) error {
	if len(p.enclosing) == 0 || !errors.Is(err, contracts.InvalidSource) {
		return err
	}
	return contracts.InvalidSource.Errorf("%s", language.ForFile(p.path).ExplainEnclosing(err.Error(), p.enclosing))
}

// announceModules settles which modules are sent, and says so, once.
func (a *app) announceModules(ctx context.Context, push *pushFlags) error {
	if push.announced {
		return nil
	}
	if err := a.dropInstalled(ctx, push); err != nil {
		return err
	}
	for _, file := range push.shadowed {
		a.note("%s is not sent with %s: its name is that of a standard or installed module, which is imported instead",
			file, push.path)
	}
	if modules := slices.Sorted(maps.Keys(push.request.Modules)); len(modules) > 0 {
		a.note("sending %s with %s: %s", count(len(modules), "module"), push.path, commas(modules))
	}
	if len(push.fromProject) > 0 {
		a.note("using the project's versions for %s: %s", push.path, oneLine(commas(push.fromProject)))
	}
	a.announceDataFiles(*push)
	push.announced = true
	return nil
}

// dropInstalled leaves out each module that is named like an inherited package, and each neighbouring tool that is
// named like any installed module. Only a server knows which packages a revision inherits, and all that those provide.
func (a *app) dropInstalled(ctx context.Context, push *pushFlags) error {
	installed := a.inheritedPackages(ctx, *push)
	for module, text := range push.request.Modules {
		if strings.Contains(module, "/") || !hasOwnCases(filepath.Join(filepath.Dir(push.path), module), text) {
			continue
		}
		found, err := a.isInstalled(ctx, *push, stem(module))
		if err != nil {
			return err
		}
		if found {
			installed = append(installed, stem(module))
		}
	}
	if len(installed) == 0 {
		return nil
	}
	return push.findModules(a, installed...)
}

// inheritedPackages asks only for a push that has modules. If it cannot tell, the push reports why.
func (a *app) inheritedPackages(ctx context.Context, push pushFlags) []string {
	if r := push.request; len(r.Modules) == 0 || len(r.Packages) > 0 || r.NoInherit {
		return nil
	}
	listed, _ := a.client.Inspect(ctx, push.name, contracts.PushRequest{})
	return listed.Inherited.Packages
}

// hasOwnCases reports whether a source file shows that it is a tool, and not only a module.
func hasOwnCases(path, source string) bool {
	return hasSiblingCases(path) || language.ForFile(path).HasExamples(source)
}

func hasSiblingCases(path string) bool {
	_, err := os.Lstat(siblingCases(path))
	return !errors.Is(err, fs.ErrNotExist)
}

// isInstalled reports whether a revision could import a module without being sent it.
func (a *app) isInstalled(ctx context.Context, push pushFlags, module string) (bool, error) {
	push.request.Source = language.ForFile(push.path).ImportProbe(push.request.Source, module)
	if push.request.Source == "" {
		return false, nil
	}
	push.request.File, push.request.Modules = "", nil
	_, err := a.inspect(ctx, push)
	switch {
	case errors.Is(err, contracts.InvalidSource):
		return false, nil
	case contracts.IsAny(err, contracts.NotReleased, contracts.ArtifactRevoked): // children are pinned after loading
		return true, nil
	}
	return err == nil, err
}

// inspect loads a source as its push would, with the grants that its flags ask for, and stores nothing.
func (a *app) inspect(ctx context.Context, push pushFlags) ([]contracts.SourceTool, error) {
	push.liveEval, push.request.Function = false, ""
	if err := a.requestGrants(ctx, &push); err != nil {
		return nil, err
	}
	listed, err := sendWithFiles(ctx, a, push.request.Files.List(), func() (contracts.SourceTools, error) {
		return a.client.Inspect(ctx, push.name, push.request)
	})
	return listed.Tools, push.explain(err)
}
