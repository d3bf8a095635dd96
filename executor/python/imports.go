package python

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/internal/pysource"
)

const (
	// maxPlanBytes keeps a plan within a command line.
	maxPlanBytes = 32 << 10
	// maxScannedBytes bounds the reading of unlisted packages for one plan.
	maxScannedBytes = 4 << 20
)

var (
	// leftOut are standard modules that no plan names. Every template has the first group, so tools
	// that differ only in those share one. The second group acts when it is imported.
	leftOut = strings.Fields(`__future__ abc builtins collections contextlib dataclasses enum errno functools gc
		inspect io itertools json math operator os re signal socket struct sys time traceback types typing warnings
		antigravity idlelib this turtledemo`)

	// preparesImports matches code that may change what a later import does.
	preparesImports = regexp.MustCompile(
		`\b(environ|sys\.modules)\s*(\[[^\]\n]*\]\s*=[^=]|\.(setdefault|update|pop|clear)\b|\|=)` +
			`|\b(putenv|load_dotenv|patch_all|monkey_patch|basicConfig|chdir)\s*\(|\bsys\.meta_path\b`)
	// setsVariable matches a package that sets up another through the environment as it is imported.
	setsVariable = regexp.MustCompile(`(?m)^ {0,4}os\.environ(\[[^\]\n]*\]\s*=[^=]|\.(setdefault|update)\b)`)
	isAsync      = regexp.MustCompile(`\basync\s+def\b`)
	// mainBlock matches code that runs only in a script.
	mainBlock = regexp.MustCompile(`(?m)^if __name__ *== *["']__main__["'] *:.*(\n([ \t].*|\r?$))*`)
	// usesNumpyRandom matches the use of a module that numpy imports only then. It makes each fork slower.
	usesNumpyRandom = regexp.MustCompile(`\b(np|numpy)\.random\b`)
	// topLevelImport matches the imports that run in the order of the text.
	topLevelImport = regexp.MustCompile(`(?m)^(?:import [\w., ]+|from [\w.]+ import (?:\([^)]*\)|[\w, ]+))`)
)

// importSearch finds the modules that a tool will import, among those that a template may.
type importSearch struct {
	interpreter interpreter
	folders     installed
	found       []string
	seen        map[string]bool
	unlisted    map[string]*unlistedPackage
	// usesRandom is whether a text that has been read matches usesNumpyRandom.
	usesRandom bool
	// planBytes and scannedBytes count towards their limits.
	planBytes, scannedBytes int
}

// unlistedPackage is one that each call imports. What it imports in turn may still be imported ahead.
type unlistedPackage struct {
	imports []pysource.Import
	// prepares is whether it, or an unlisted package that it imports, sets a variable as it loads.
	prepares, followed bool
}

// findImports leaves out a package that may come after code which sets it up.
func findImports(python interpreter, folders installed, t task) []string {
	source, modules := t.source, t.modules
	s := importSearch{interpreter: python, folders: folders}
	s.seen, s.unlisted = map[string]bool{}, map[string]*unlistedPackage{}
	all, hasAsync := pysource.Imports(source), isAsync.MatchString(source)
	local, modulesPrepare := map[string]bool{"": true}, false
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		top, _, _ := strings.Cut(strings.TrimSuffix(name, ".py"), "/")
		all, local[top] = append(all, pysource.Imports(modules[name])...), true
		s.noteRandom(modules[name])
		hasAsync = hasAsync || isAsync.MatchString(modules[name])
		modulesPrepare = modulesPrepare || preparesImports.MatchString(mainBlock.ReplaceAllString(modules[name], ""))
	}
	if hasAsync {
		s.add("asyncio")
	}
	prepares := func(wanted pysource.Import) bool {
		return (modulesPrepare && local[topOf(wanted)]) || s.scan(topOf(wanted)).prepares
	}
	running := source
	if !t.isScript() {
		running = mainBlock.ReplaceAllString(source, "")
	}
	if preparesImports.MatchString(running) || slices.ContainsFunc(all, prepares) {
		s.read(surelyFirst(source, prepares), true)
		s.read(all, false)
	} else {
		s.read(all, true)
	}
	s.noteRandom(source)
	if s.usesRandom && s.seen["numpy"] {
		s.add("numpy.random")
	}
	return s.found
}

func (s *importSearch) noteRandom(text string) {
	s.usesRandom = s.usesRandom || (strings.Contains(text, ".random") && usesNumpyRandom.MatchString(text))
}

// surelyFirst are the imports at a file's top level that come before any code or import that sets others up.
func surelyFirst(source string, prepares func(pysource.Import) bool) []pysource.Import {
	if at := preparesImports.FindStringIndex(source); at != nil {
		source = source[:at[0]]
	}
	var first []pysource.Import
	start := 0
	for _, at := range topLevelImport.FindAllStringIndex(source, -1) {
		if slices.ContainsFunc(pysource.Imports(source[start:at[1]]), prepares) {
			break
		}
		first, start = append(first, pysource.Imports(source[at[0]:at[1]])...), at[1]
	}
	return first
}

func topOf(wanted pysource.Import) string {
	top, _, _ := strings.Cut(wanted.Module, ".")
	return top
}

func (s *importSearch) isStandard(top string) bool {
	_, found := slices.BinarySearch(s.interpreter.Modules, top)
	return found
}

func (s *importSearch) read(imports []pysource.Import, withPackages bool) {
	for _, wanted := range imports {
		switch top := topOf(wanted); {
		case top == "" || slices.Contains(leftOut, top):
		case s.isStandard(top):
			s.add(wanted.Module)
			for _, name := range wanted.Names {
				if hasModule(s.interpreter.Stdlib, wanted.Module+"."+name) {
					s.add(wanted.Module + "." + name)
				}
			}
		case withPackages && hasModule(s.folders.listed, top):
			s.add(wanted.Module)
			for _, name := range wanted.Names {
				s.add(wanted.Module + "." + name)
			}
		default:
			if other := s.scan(top); !other.followed {
				other.followed = true
				s.read(other.imports, withPackages)
			}
		}
	}
}

func (s *importSearch) add(name string) {
	isPlain := !strings.Contains(name, "__") && !strings.HasSuffix(name, "*")
	if isPlain && !s.seen[name] && s.planBytes+len(name) < maxPlanBytes {
		s.seen[name], s.found, s.planBytes = true, append(s.found, name), s.planBytes+len(name)+3
	}
}

// scan reads an unlisted package's files. For any other name, it finds nothing.
func (s *importSearch) scan(top string) *unlistedPackage {
	if known := s.unlisted[top]; known != nil {
		return known
	}
	found := new(unlistedPackage)
	s.unlisted[top] = found
	if top == "" || s.isStandard(top) || hasModule(s.folders.listed, top) || !hasModule(s.folders.all, top) {
		return found
	}
	site := os.DirFS(s.folders.all)
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || s.scannedBytes >= maxScannedBytes:
			return fs.SkipAll
		case entry.IsDir() && slices.Contains([]string{"__pycache__", "test", "tests", "testing"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".py":
			text := s.readFile(site, name)
			found.prepares = found.prepares || (strings.Count(name, "/") < 2 && setsVariable.MatchString(text))
			lines := strings.Join(topLevelImport.FindAllString(text, -1), "\n") // which is quicker than all its tokens
			found.imports = append(found.imports, pysource.Imports(lines)...)
			s.noteRandom(text)
		}
		return nil
	}
	_ = fs.WalkDir(site, top, visit) // what cannot be read is only not imported ahead
	_ = fs.WalkDir(site, top+".py", visit)
	for _, wanted := range found.imports {
		found.prepares = s.scan(topOf(wanted)).prepares || found.prepares
	}
	return found
}

func (s *importSearch) readFile(site fs.FS, name string) string {
	file, err := site.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, int64(maxScannedBytes-s.scannedBytes)))
	s.scannedBytes += len(text) + 1<<10
	return string(text)
}

// hasModule reports whether a folder, if there is one, has a module or a package of some dotted name.
func hasModule(folder, name string) bool {
	if folder == "" || strings.HasSuffix(name, "*") {
		return false
	}
	start := filepath.Join(folder, strings.ReplaceAll(name, ".", "/"))
	for _, candidate := range []string{start, start + ".py"} {
		if _, err := os.Stat(candidate); err == nil {
			return true
		}
	}
	extensions, _ := fs.Glob(os.DirFS(filepath.Dir(start)), filepath.Base(start)+".*so")
	return len(extensions) > 0
}
