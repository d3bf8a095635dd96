package python

import (
	"crypto/sha256"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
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
	isAsync = regexp.MustCompile(`\basync\s+def\b`)
	// topLevelImport is quicker than pysource, and enough for a package's plain imports.
	topLevelImport = regexp.MustCompile(`(?m)^(?:import [\w.]+|from [\w.]+ import (?:\([^)]*\)|[\w, ]+))`)
)

// plan is what harness/qilbee_preload.py is told. It depends on a tool's files and packages, and on no call.
type plan struct {
	// Imports are dotted names, in order. The last part of one may be a submodule or an attribute.
	Imports []string `json:"imports"`
	// Packages is where the listed packages are, and AllPackages where the rest are too, if there are any.
	Packages    string `json:"packages"`
	AllPackages string `json:"all_packages"`
	// Secrets are the names of the variables that only a call has.
	Secrets []string `json:"secrets"`
}

func (p plan) encode() json.RawMessage {
	encoded, _ := json.Marshal(p) // it holds only strings
	return encoded
}

// planKey is all that a plan depends on.
type planKey struct {
	sources [sha256.Size]byte
	folders installed
	secrets string
}

// planFor says what a template should import for a task.
func (p *Python) planFor(t task, folders installed) json.RawMessage {
	secrets := slices.Sorted(maps.Keys(t.request.Environment))
	key := planKey{t.digest, folders, strings.Join(secrets, " ")}
	if known, ok := p.plans.Get(key); ok {
		return known
	}
	texts := []string{t.source}
	for _, name := range slices.Sorted(maps.Keys(t.modules)) {
		texts = append(texts, t.modules[name])
	}
	search := importSearch{interpreter: p.interpreter, folders: folders, seen: map[string]bool{}}
	search.readTool(texts, t.modules)
	made := plan{Imports: search.found}
	if len(search.found) > 0 {
		made.Secrets = secrets
	}
	if folders.listed != "" {
		made.Packages = packagesPath
	}
	if folders.areMixed() {
		made.AllPackages = sandbox.ReplacedDir + packagesPath
	}
	encoded := made.encode()
	p.plans.Put(key, encoded, 512+len(encoded))
	return encoded
}

// importSearch finds the modules that a tool will import, among those that a template may.
type importSearch struct {
	interpreter interpreter
	folders     installed
	found       []string
	seen        map[string]bool
	// planBytes and scannedBytes count towards their limits.
	planBytes, scannedBytes int
}

// readTool takes the tool's own file first, and then its modules.
func (s *importSearch) readTool(texts []string, modules contracts.Modules) {
	if slices.ContainsFunc(texts, isAsync.MatchString) {
		s.add("asyncio")
	}
	var all []pysource.Import
	for _, text := range texts {
		all = append(all, pysource.Imports(text)...)
	}
	// A package must not be imported ahead of code that sets it up.
	early := all
	if at := preparesImports.FindStringIndex(texts[0]); at != nil {
		early = pysource.Imports(texts[0][:at[0]])
	}
	if slices.ContainsFunc(texts[1:], preparesImports.MatchString) {
		early = early[:firstLocal(early, modules)]
	}
	s.read(early, true)
	s.read(all, false)
}

// firstLocal is the place of the first import of one of a tool's own modules, or else the end.
func firstLocal(imports []pysource.Import, modules contracts.Modules) int {
	local := map[string]bool{"": true}
	for name := range modules {
		top, _, _ := strings.Cut(strings.TrimSuffix(name, ".py"), "/")
		local[top] = true
	}
	for at, wanted := range imports {
		if top, _, _ := strings.Cut(wanted.Module, "."); local[top] {
			return at
		}
	}
	return len(imports)
}

func (s *importSearch) read(imports []pysource.Import, withPackages bool) {
	for _, wanted := range imports {
		top, _, _ := strings.Cut(wanted.Module, ".")
		_, standard := slices.BinarySearch(s.interpreter.Modules, top)
		switch {
		case top == "" || slices.Contains(leftOut, top):
		case standard:
			s.add(wanted.Module)
			for _, name := range wanted.Names {
				if hasModule(s.interpreter.Stdlib, wanted.Module+"."+name) {
					s.add(wanted.Module + "." + name)
				}
			}
		case !withPackages:
		case hasModule(s.folders.listed, top):
			s.add(wanted.Module)
			for _, name := range wanted.Names {
				s.add(wanted.Module + "." + name)
			}
		case hasModule(s.folders.all, top) && !s.seen[top]:
			s.seen[top] = true
			s.readUnlisted(top)
		}
	}
}

func (s *importSearch) add(name string) {
	isPlain := !strings.Contains(name, "__") && !strings.HasSuffix(name, "*")
	if isPlain && !s.seen[name] && s.planBytes+len(name) < maxPlanBytes {
		s.seen[name], s.found, s.planBytes = true, append(s.found, name), s.planBytes+len(name)+3
	}
}

// readUnlisted finds what a package that each call must import will import in turn.
func (s *importSearch) readUnlisted(top string) {
	var imports []string
	prepares, site := false, os.DirFS(s.folders.all)
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || s.scannedBytes >= maxScannedBytes:
			return fs.SkipAll
		case entry.IsDir() && slices.Contains([]string{"__pycache__", "test", "tests", "testing"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".py":
			text := s.readFile(site, name)
			prepares = prepares || (strings.Count(name, "/") < 2 && setsVariable.MatchString(text))
			imports = append(imports, topLevelImport.FindAllString(text, -1)...)
		}
		return nil
	}
	_ = fs.WalkDir(site, top, visit) // what cannot be read is only not imported ahead
	_ = fs.WalkDir(site, top+".py", visit)
	s.read(pysource.Imports(strings.Join(imports, "\n")), !prepares)
}

// setsVariable matches a package that sets up another through the environment as it is imported.
var setsVariable = regexp.MustCompile(`(?m)^ {0,4}os\.environ(\[[^\]\n]*\]\s*=[^=]|\.(setdefault|update)\b)`)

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
