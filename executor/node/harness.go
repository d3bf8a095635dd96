package node

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/toolrequest"
	"github.com/qilbee-tools/platform/executor/node/compiler"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/rootfs"
)

//go:embed harness/*.cjs harness/*.mjs
var harness embed.FS

const (
	harnessEntry = sandbox.ModulesDir + "/main.cjs"
	// toolDir is where a job finds the tool's files. Node.js looks for packages in each folder above that.
	toolDir, packagesDir = "/tool", "/node_modules"
	// helpersFile is among the tool's files, so that it takes the place of any package named qilbee.
	helpersFile = "node_modules/qilbee/index.js"
	helpers     = `module.exports = require("` + sandbox.ModulesDir + `/qilbee.cjs");`
)

// request is the first line of the harness's standard input, and the call's input follows it. Secrets go this way,
// since a command line or an inherited environment can be read through /proc. harness/types.d.ts has its other side.
type request struct {
	Job          string                  `json:"job"`
	Tool         string                  `json:"tool"`
	Main         string                  `json:"main"`
	Function     string                  `json:"function"`
	Framework    string                  `json:"framework,omitzero"`
	Signature    *compiler.Function      `json:"signature,omitzero"`
	Bindings     []compiler.Binding      `json:"bindings,omitzero"`
	ListTools    bool                    `json:"list_tools,omitzero"`
	LoadOnly     bool                    `json:"load_only,omitzero"`
	Environment  map[string]string       `json:"environment"`
	OutputBytes  int                     `json:"output_bytes"`
	FileBytes    int64                   `json:"file_bytes"`
	Nesting      int                     `json:"nesting"`
	ChildrenPort int                     `json:"children_port,omitzero"`
	Files        []toolrequest.InputFile `json:"files,omitzero"`
	Data         []string                `json:"data,omitzero"`
	NowMillis    *int64                  `json:"now_ms,omitzero"`
}

// task is one run of the harness.
type task struct {
	// source has the tool's files and packages, and compiled is what Node.js runs of them.
	source   compiler.Request
	compiled compiler.Tool
	profile  contracts.ProfileSpec
	request  request
	input    json.RawMessage
	local    executor.LocalFiles
	// variables are the part of the tool's environment that is the same in each call.
	variables map[string]string
}

// harnessFiles returns the harness's modules, by their paths in a sandbox.
func harnessFiles() map[string][]byte {
	files := map[string][]byte{}
	entries, _ := harness.ReadDir("harness") // embedded files can always be read
	for _, entry := range entries {
		files[sandbox.ModulesDir+"/"+entry.Name()], _ = harness.ReadFile("harness/" + entry.Name())
	}
	return files
}

// sources returns a tool's own file and its modules, by their paths.
func sources(file, source string, modules contracts.Modules) map[string]string {
	files := map[string]string{}
	maps.Copy(files, modules)
	files[file] = source
	return files
}

// Program starts the harness on a call. Its packages stay until release.
func (n *Node) Program(
	ctx context.Context, call executor.Call, load sandbox.Loader,
) (_ sandbox.Program, release func(), err error) {
	tool, t := call.Artifact, callTask(call)
	t.source = compiler.Request{Tenant: tool.Tenant, Main: fileName(tool.Tool, tool.File), Lock: tool.Packages.Lock}
	t.source.Sources = sources(t.source.Main, tool.Source, tool.Modules)
	if release, err = n.prepare(ctx, &t, load); err != nil {
		return sandbox.Program{}, nil, err
	}
	if function := functionNamed(t.compiled, tool.Function); function != nil && tool.Framework == "" {
		t.request.Signature = forCalling(*function)
	}
	program, err := n.program(t)
	if err != nil {
		release()
		return sandbox.Program{}, nil, err
	}
	return program, release, nil
}

func callTask(call executor.Call) task {
	t := task{profile: call.Profile, input: call.Input, local: call.Local}
	t.request = request{
		Job: "call", Tool: call.Artifact.Tool, Function: call.Artifact.Function, Framework: call.Artifact.Framework,
		OutputBytes: call.Profile.Limits.OutputBytes,
	}
	t.request.Environment, t.variables = toolrequest.SplitEnvironment(call)
	if _, ok := call.Services[executor.Loopback(executor.ChildrenPort)]; ok {
		t.request.ChildrenPort = executor.ChildrenPort
	}
	if !call.Now.IsZero() {
		t.request.NowMillis = new(call.Now.UnixMilli())
	}
	return t
}

func functionNamed(tool compiler.Tool, name string) *compiler.Function {
	if at := slices.IndexFunc(tool.Bindings, func(b compiler.Binding) bool { return b.Name == name }); at >= 0 {
		return tool.Bindings[at].Function
	}
	return nil
}

// forCalling leaves out what a call would only have to parse.
func forCalling(function compiler.Function) *compiler.Function {
	function.InputSchema, function.OutputSchema = nil, nil
	if !bytes.Contains(function.Conversions, []byte(`"javascript"`)) {
		function.Conversions = nil
	}
	return &function
}

// prepare installs a task's packages, which stay until release, and compiles its source.
func (n *Node) prepare(ctx context.Context, t *task, load sandbox.Loader) (release func(), err error) {
	if t.source.Installed, release, err = n.packages.Acquire(ctx, t.source.Lock); err != nil {
		return nil, err
	}
	// A worker's probe is empty, and must not need a registry to get the compiler from.
	if t.source.Sources[t.source.Main] == "" {
		return release, nil
	}
	if t.compiled, err = n.compiler.Compile(ctx, t.source, load); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (n *Node) program(t task) (sandbox.Program, error) {
	program := n.base
	program.Waits = true
	program.Command = slices.Concat(n.base.Command, options(t.profile.Limits), []string{harnessEntry})
	program.Environment = t.environment(n.base.Environment)
	program.Sources, program.SourceDir = t.files(), toolDir
	if t.source.Installed != "" {
		program.Folders = map[string]string{packagesDir: filepath.Join(t.source.Installed, "node_modules")}
	}
	program.Host, t.request.Files, t.request.Data = toolrequest.PlaceFiles(t.local)
	t.request.Main = t.compiled.Main
	t.request.Nesting, t.request.FileBytes = contracts.MaxNesting, t.profile.Limits.Files()
	line, err := strictjson.Marshal(t.request)
	program.Stdin = [][]byte{append(line, '\n'), t.input}
	return program, err
}

// options fit V8 to a profile's limits. Left to itself, it would go by the size of the machine.
func options(limits contracts.Limits) []string {
	mebibytes := limits.MemoryBytes >> 20
	return []string{
		fmt.Sprintf("--v8-pool-size=%d", rootfs.Processors),
		// V8 aborts at its own limit, which would look like a crash. So the sandbox's must come first,
		// and V8 must collect its garbage long before either.
		fmt.Sprintf("--max-old-space-size=%d", 4*mebibytes),
		fmt.Sprintf("--initial-old-space-size=%d", max(mebibytes/8, 1)),
		fmt.Sprintf("--max-semi-space-size=%d", min(max(mebibytes/32, 1), 16)),
		"--heap-growing-percent=30",
	}
}

func (t task) environment(base map[string]string) map[string]string {
	variables := maps.Clone(base)
	variables["LANG"], variables["TZ"] = t.profile.Locale, t.profile.TimeZone
	maps.Copy(variables, t.variables)
	if variables["SSL_CERT_FILE"] != "" {
		// Otherwise Node.js trusts the authorities that it was built with, and not the proxy's.
		variables["NODE_OPTIONS"] = "--use-openssl-ca"
	}
	return variables
}

// files are those of the tool's folder.
func (t task) files() map[string]string {
	files := maps.Clone(t.source.Sources)
	maps.Copy(files, t.compiled.Files)
	for name, sourceMap := range t.compiled.Maps {
		files[name+".map"] = string(sourceMap)
	}
	files[helpersFile] = helpers
	return files
}
