package python

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	// harnessVersion changes when a tool could tell the difference.
	harnessVersion = "python.v2"
	// packagesPath is where a job finds its packages.
	packagesPath = "/packages"
	// toolDir is where it finds the tool's files. There, mainMarker holds the name of the tool's own.
	toolDir, mainMarker = "/tool", ".main"
	// coldStart does in a new interpreter what a template and its fork do: see sandbox.Template.
	coldStart = "import sys; sys.path[0] = %q; import %s as entry; entry.main()"
)

//go:embed harness/*.py
var harness embed.FS

func readHarness() map[string][]byte {
	files := map[string][]byte{}
	entries, _ := harness.ReadDir("harness") // embedded files can always be read
	for _, entry := range entries {
		files[sandbox.ModulesDir+"/"+entry.Name()], _ = harness.ReadFile("harness/" + entry.Name())
	}
	return files
}

// request is what the harness reads from standard input. Secrets go this way,
// since a command line or an inherited environment can be read through /proc.
type request struct {
	Tool         string            `json:"tool"`
	File         string            `json:"file"`
	Modules      []string          `json:"modules"`
	Function     string            `json:"function"`
	Framework    string            `json:"framework"`
	Input        json.RawMessage   `json:"input"`
	OutputBytes  int               `json:"output_bytes"`
	Nesting      int               `json:"nesting"`
	Processes    int               `json:"processes"`
	Environment  map[string]string `json:"environment"`
	Packages     string            `json:"packages"`
	ListTools    bool              `json:"list_tools"`
	LoadOnly     bool              `json:"load_only"`
	Calls        []string          `json:"calls"`
	ChildrenPort int               `json:"children_port"`
}

// task is one run of the harness, whose module entry serves the request.
type task struct {
	entry, source, lock string
	modules             contracts.Modules
	profile             contracts.ProfileSpec
	request             request
}

// fileName is the name of a tool's own file, which its manifest need not state.
func fileName(tool, stated string) string { return cmp.Or(stated, tool+".py") }

func (t task) sources() map[string]string {
	files := map[string]string{}
	maps.Copy(files, t.modules)
	files[t.request.File], files[mainMarker] = t.source, t.request.File
	return files
}

// Program starts the harness on a call. Its packages stay until release.
func (p *Python) Program(ctx context.Context, call executor.Call) (_ sandbox.Program, release func(), err error) {
	tool := call.Artifact
	t := task{entry: "qilbee_call", source: tool.Source, modules: tool.Modules}
	t.lock, t.profile = tool.Packages.Lock, call.Profile
	t.request = request{
		Tool: tool.Tool, File: fileName(tool.Tool, tool.File), Function: tool.Function, Input: call.Input,
		OutputBytes: call.Profile.Limits.OutputBytes, Environment: call.Environment, Framework: tool.Framework,
	}
	if _, ok := call.Services[executor.ChildrenPort]; ok {
		t.request.ChildrenPort = executor.ChildrenPort
	}
	return p.program(ctx, t)
}

func (p *Python) program(ctx context.Context, t task) (_ sandbox.Program, release func(), err error) {
	program := sandbox.Program{
		Command:     []string{venvPython, "-B", "-u", "-c", fmt.Sprintf(coldStart, sandbox.ModulesDir, t.entry)},
		Environment: environment(t.profile),
		Sources:     t.sources(),
		SourceDir:   toolDir,
		Files:       p.files,
		Links:       p.interpreter.venvLinks(),
		Visible:     []string{p.interpreter.Executable, filepath.Dir(p.interpreter.Stdlib)},
		Template: &sandbox.Template{
			Interpreter: venvPython, Imports: []string{"qilbee_call", "qilbee_hints"}, Entry: t.entry,
		},
	}
	folder, release, err := p.acquire(ctx, t.lock)
	if err != nil {
		return program, nil, err
	}
	if folder != "" {
		program.Folders, t.request.Packages = map[string]string{packagesPath: folder}, packagesPath
		if onlyListed(t.lock, t.profile.Preload) {
			program.Template.Preload = packagesPath
		}
	}
	t.request.Modules = slices.AppendSeq([]string{}, maps.Keys(t.modules))
	slices.Sort(t.request.Modules)
	t.request.Nesting, t.request.Processes = contracts.MaxNesting, t.profile.Limits.Processes
	if program.Stdin, err = strictjson.Marshal(t.request); err != nil {
		release()
		return program, nil, err
	}
	return program, release, nil
}

// onlyListed asks this of every package in a lock, since any one of them could put its own code in another's import.
func onlyListed(lock string, listed []string) bool {
	for line := range strings.Lines(lock) {
		if name, _, _ := strings.Cut(line, "=="); !slices.Contains(listed, name) {
			return false
		}
	}
	return true
}
