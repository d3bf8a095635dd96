// Package python describes and calls tools that are Python files, in a sandbox.
// Nothing that comes out of the sandbox is trusted until it is checked, here or by the worker.
package python

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// harnessVersion changes when a tool could tell the difference.
const harnessVersion = "python.v1"

//go:embed harness/*.py
var harness embed.FS

// Config chooses the interpreter and its confinement.
type Config struct {
	// Interpreter is a path or a command's name. By default it is the system's.
	Interpreter string
	Packages    packages.Config
	// CAFile holds the authorities that tools trust for HTTPS. By default they are the system's.
	CAFile string
	// The rest are as in sandbox.Config.
	Bwrap     string
	Private   []string
	NoCgroups bool
}

// Python is one interpreter behind a sandbox. It is safe for concurrent use.
type Python struct {
	runtime     contracts.Runtime
	sandbox     *sandbox.Sandbox
	packages    *packages.Store
	authorities []byte
	executable  string
	// installed is the executable as it was when the runtime was digested.
	installed fs.FileInfo
	// answers bounds the children's outputs that tools have yet to read.
	answers transfer.Budget
}

// New digests the interpreter, and proves that the sandbox works by using it.
// Without a sandbox it fails, and says how to get one (E1).
func New(ctx context.Context, config Config) (*Python, error) {
	found, err := inspect(ctx, config.Interpreter)
	if err != nil {
		return nil, err
	}
	installed, errStat := os.Stat(found.Executable)
	sum, errDigest := found.digest()
	if err := errors.Join(errStat, errDigest); err != nil {
		return nil, fmt.Errorf("read the Python runtime: %w", err)
	}
	p := &Python{
		runtime:    contracts.Runtime{Name: found.Name, Digest: sum, Harness: harnessVersion},
		executable: found.Executable, installed: installed,
	}
	var errAuthorities, errPackages error
	modules, errModules := readHarness()
	p.authorities, errAuthorities = readAuthorities(config.CAFile)
	p.packages, errPackages = packages.Open(config.Packages, found.Executable)
	if err := errors.Join(errModules, errAuthorities, errPackages); err != nil {
		return nil, err
	}
	p.sandbox, err = sandbox.New(sandbox.Config{
		Python: found.Executable, Visible: []string{found.Executable, filepath.Dir(found.Stdlib)},
		Bwrap: config.Bwrap, Private: config.Private, NoCgroups: config.NoCgroups,
		Modules: modules, Imports: []string{"qilbee_call", "qilbee_hints"}, Script: "qilbee_tool",
	})
	if err == nil {
		_, err = p.Describe(ctx, executor.DescribeRequest{
			Tool:    "trial",
			Source:  "def trial(): pass",
			Profile: contracts.ProfileSpec{Runtime: p.runtime}.WithDefaults(),
		})
	}
	if err != nil {
		return nil, fmt.Errorf("no sandbox: %w\n%s", err, sandbox.Advice)
	}
	return p, nil
}

func readHarness() (map[string][]byte, error) {
	modules := map[string][]byte{}
	entries, err := harness.ReadDir("harness")
	for _, entry := range entries {
		source, errRead := harness.ReadFile("harness/" + entry.Name())
		modules[strings.TrimSuffix(entry.Name(), ".py")], err = source, errors.Join(err, errRead)
	}
	return modules, err
}

// Close ends the warm interpreters. No call may be running.
func (p *Python) Close() error {
	p.sandbox.Close()
	return nil
}

// Runtime identifies the interpreter.
func (p *Python) Runtime() contracts.Runtime { return p.runtime }

// UsesCgroups reports whether the kernel enforces the memory limit.
func (p *Python) UsesCgroups() bool { return p.sandbox.UsesCgroups() }

// Enforcement says which limits the kernel enforces.
func (p *Python) Enforcement() executor.Enforcement {
	e := executor.Enforcement{Memory: executor.MemoryBySampling, FairShares: p.sandbox.FairShares()}
	if p.UsesCgroups() {
		e.Memory = executor.MemoryByCgroups
	}
	return e
}

// Check refuses a profile whose environment this interpreter would not give.
func (p *Python) Check(profile contracts.ProfileSpec) error {
	now, err := os.Stat(p.executable)
	if err != nil || !os.SameFile(now, p.installed) || !now.ModTime().Equal(p.installed.ModTime()) {
		return errors.New("the executor's Python has changed since it started: restart the executor")
	}
	return sandbox.CheckEnvironment(profile.TimeZone, profile.Locale)
}
