package python

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/toolrequest"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	// harnessVersion changes when a tool could tell the difference.
	harnessVersion = "python.v2"
	// callEntry is the harness's module that makes a call.
	callEntry = "qilbee_call"
	// packagesPath is where a job finds its packages.
	packagesPath = "/packages"
	// toolDir is where it finds the tool's files. There, mainMarker holds the name of the tool's own.
	toolDir, mainMarker = "/tool", ".main"
	// coldStart does in a new interpreter what a template and its fork do: see sandbox.Template.
	coldStart = `import sys; sys.path[0] = "` + sandbox.ModulesDir + `"; import qilbee_cold; qilbee_cold.main()`
)

// request is what the harness reads from standard input. Secrets go this way,
// since a command line or an inherited environment can be read through /proc.
type request struct {
	Tool         string                  `json:"tool"`
	File         string                  `json:"file"`
	Modules      []string                `json:"modules"`
	Function     string                  `json:"function"`
	Framework    string                  `json:"framework"`
	OutputBytes  int                     `json:"output_bytes"`
	Nesting      int                     `json:"nesting"`
	Processes    int                     `json:"processes"`
	Environment  map[string]string       `json:"environment"`
	Packages     string                  `json:"packages"`
	ListTools    bool                    `json:"list_tools"`
	LoadOnly     bool                    `json:"load_only"`
	Calls        []string                `json:"calls"`
	ChildrenPort int                     `json:"children_port"`
	FileBytes    int64                   `json:"file_bytes"`
	Files        []toolrequest.InputFile `json:"files,omitempty"`
	Data         []string                `json:"data,omitempty"`
	NowMicros    *int64                  `json:"now_us,omitzero"`
}

// task is one run of the harness, whose module entry serves the request.
type task struct {
	entry, source, lock string
	modules             contracts.Modules
	profile             contracts.ProfileSpec
	request             request
	input               json.RawMessage
	local               executor.LocalFiles
	// variables are the part of the tool's environment that its template has too.
	variables map[string]string
	// digest covers the tenant and the files, and compiled is the bytecode of those, by their paths.
	digest   [sha256.Size]byte
	compiled map[string]string
}

// fileName is the name of a tool's own file, which its manifest need not state.
func fileName(tool, stated string) string { return cmp.Or(stated, tool+".py") }

// isScript reports whether the source runs as a command-line program.
func (t task) isScript() bool { return t.request.Function == contracts.CommandFunction }

func (t task) sources() map[string]string {
	files := map[string]string{}
	maps.Copy(files, t.modules)
	maps.Copy(files, t.compiled)
	files[t.request.File], files[mainMarker] = t.source, t.request.File
	return files
}

func (t task) digestSources(tenant string) [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %d %s", tenant, t.request.File, len(t.source), t.source)
	for _, name := range slices.Sorted(maps.Keys(t.modules)) {
		fmt.Fprintf(hash, " %q %d %s", name, len(t.modules[name]), t.modules[name])
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// Program starts the harness on a call. Its packages stay until release.
func (p *Python) Program(
	ctx context.Context, call executor.Call, load sandbox.Loader,
) (_ sandbox.Program, release func(), err error) {
	tool := call.Artifact
	t := task{entry: callEntry, source: tool.Source, modules: tool.Modules}
	t.lock, t.profile, t.local = tool.Packages.Lock, call.Profile, call.Local
	t.request = request{
		Tool: tool.Tool, File: fileName(tool.Tool, tool.File), Function: tool.Function,
		OutputBytes: call.Profile.Limits.OutputBytes, Framework: tool.Framework,
	}
	t.input = call.Input
	t.request.Environment, t.variables = toolrequest.SplitEnvironment(call)
	if _, ok := call.Services[executor.Loopback(executor.ChildrenPort)]; ok {
		t.request.ChildrenPort = executor.ChildrenPort
	}
	if !call.Now.IsZero() {
		t.request.NowMicros = new(call.Now.UnixMicro())
	}
	t.digest = t.digestSources(tool.Tenant)
	t.compiled = p.compiled(t, load)
	return p.program(ctx, t)
}

// command starts the harness, which follows a plan if it is started ahead of its job.
func (t task) command(plan json.RawMessage) []string {
	memory := strconv.FormatInt(t.profile.Limits.MemoryBytes, 10)
	return []string{venvPython, "-B", "-u", "-c", coldStart, t.entry, string(plan), memory}
}

// bareProgram has no packages, and its template imports only the harness.
func (p *Python) bareProgram(t task) sandbox.Program {
	noImports := plan{}.encode()
	return sandbox.Program{
		Command:     t.command(noImports),
		Waits:       true,
		Environment: environment(t.profile),
		Sources:     t.sources(),
		SourceDir:   toolDir,
		Files:       p.files,
		Links:       p.interpreter.venvLinks(),
		Visible:     []string{p.interpreter.Executable, filepath.Dir(p.interpreter.Stdlib)},
		Template: &sandbox.Template{
			Interpreter: venvPython, Imports: []string{callEntry}, Entry: t.entry,
			Preparer: "qilbee_preload", Plan: noImports,
		},
	}
}

func (p *Python) program(ctx context.Context, t task) (_ sandbox.Program, release func(), err error) {
	program := p.bareProgram(t)
	maps.Copy(program.Environment, t.variables)
	program.Host, t.request.Files, t.request.Data = toolrequest.PlaceFiles(t.local)
	installed, release, err := p.acquireFor(ctx, t)
	if err != nil {
		return program, nil, err
	}
	if installed.all != "" {
		program.Folders, t.request.Packages = map[string]string{packagesPath: installed.all}, packagesPath
	}
	program.Template.Plan = p.planFor(t, installed)
	if installed.areMixed() {
		// A command has every package from its start, so it imports none ahead: only listed ones may run then.
		program.Template.Folders = map[string]string{packagesPath: installed.listed}
	} else {
		program.Command = t.command(program.Template.Plan)
	}
	if program.Stdin, err = t.stdin(); err != nil {
		release()
		return program, nil, err
	}
	return program, release, nil
}

// stdin is the request, with the input as it was sent. That has been checked, and is not scanned again.
func (t task) stdin() ([][]byte, error) {
	t.request.Modules = slices.AppendSeq([]string{}, maps.Keys(t.modules))
	slices.Sort(t.request.Modules)
	t.request.Nesting, t.request.Processes = contracts.MaxNesting, t.profile.Limits.Processes
	t.request.FileBytes = t.profile.Limits.Files()
	request, err := strictjson.Marshal(t.request)
	if err != nil || len(t.input) == 0 {
		return [][]byte{request}, err
	}
	return [][]byte{request[:len(request)-1], []byte(`,"input":`), t.input, []byte("}")}, nil
}
