package python

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

//go:embed harness/*.py
var harness embed.FS

//go:embed precompile.py
var precompile string

const (
	// Less source than this compiles in under a millisecond.
	minCompiledBytes = 1 << 10
	maxBytecodeBytes = 4 << 20
	// bytecodeDir is among the tool's files, and has the bytecode of each under the same path.
	bytecodeDir = ".code/"
)

// compiled returns the bytecode of a tool's files, or none if each call must compile them.
// It outlives the call, so it comes from a job that has no input and no packages, and runs none of the tool.
func (p *Python) compiled(t task, load sandbox.Loader) map[string]string {
	size := len(t.source)
	for _, text := range t.modules {
		size += len(text)
	}
	if size < minCompiledBytes {
		return nil
	}
	if known, ok := p.bytecode.Get(t.digest); ok {
		return known
	}
	compile := task{entry: "qilbee_compile", source: t.source, modules: t.modules, profile: t.profile}
	compile.request = request{File: t.request.File}
	program := p.bareProgram(compile)
	program.Stdin, _ = compile.stdin() // it holds only text that has been checked
	result, err := load(program, maxBytecodeBytes)
	if err != nil {
		return nil
	}
	var found map[string][]byte
	_ = json.Unmarshal(result.Output, &found) // if the job failed, so will the call, and it says why
	files := map[string]string{}
	for name, code := range found {
		files[bytecodeDir+name] = string(code)
	}
	p.bytecode.Put(t.digest, files, 256+len(result.Output))
	return files
}

// harnessFiles returns the harness's modules and their bytecode, by their paths in a sandbox.
func (i interpreter) harnessFiles(ctx context.Context) (map[string][]byte, error) {
	files := map[string][]byte{}
	entries, _ := harness.ReadDir("harness") // embedded files can always be read
	for _, entry := range entries {
		files[sandbox.ModulesDir+"/"+entry.Name()], _ = harness.ReadFile("harness/" + entry.Name())
	}
	sources, err := json.Marshal(files)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, i.Executable, "-I", "-S", "-B", "-c", precompile)
	cmd.Stdin = bytes.NewReader(sources)
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("compile the harness: %w", err)
	}
	var compiled map[string][]byte
	err = json.Unmarshal(output, &compiled)
	maps.Copy(files, compiled)
	return files, err
}
