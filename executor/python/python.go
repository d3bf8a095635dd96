// Package python is the language of tools that are Python files: how to describe a source, lock and install
// its packages, and start its harness. It runs no tool itself. A worker.Sandboxed pairs it with an isolation.
package python

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/sandbox/rootfs"
	"github.com/qilbee-tools/platform/internal/memo"
)

// Config chooses the interpreter, and where its packages come from.
type Config struct {
	// Interpreter is a path or a command's name. By default it is the system's.
	Interpreter string
	Packages    packages.Config
}

// Python is one interpreter. It implements worker.Language, and is safe for concurrent use.
type Python struct {
	interpreter interpreter
	runtime     contracts.Runtime
	packages    *packages.Store
	plans       memo.Cache[planKey, json.RawMessage]
	// bytecode is kept by a task's digest.
	bytecode memo.Cache[[sha256.Size]byte, map[string]string]
	// files are the harness's modules and all else that every sandbox gets, by their paths there.
	files map[string][]byte
	// installed is the executable as it was when the runtime was digested.
	installed fs.FileInfo
}

// New finds the interpreter, and digests it.
func New(ctx context.Context, config Config) (*Python, error) {
	found, err := inspect(ctx, config.Interpreter)
	if err != nil {
		return nil, err
	}
	installed, errStat := os.Stat(found.Executable)
	sum, errDigest := found.digest()
	files, errHarness := found.harnessFiles(ctx)
	if err := errors.Join(errStat, errDigest, errHarness); err != nil {
		return nil, fmt.Errorf("read the Python runtime: %w", err)
	}
	store, err := packages.Open(config.Packages, found.Executable)
	if err != nil {
		return nil, err
	}
	runtime := contracts.Runtime{Name: found.Name, Digest: sum, Harness: harnessVersion}
	maps.Copy(files, rootfs.Files())
	maps.Copy(files, found.venvFiles())
	return &Python{interpreter: found, runtime: runtime, packages: store, files: files, installed: installed}, nil
}

// Runtime identifies the interpreter.
func (p *Python) Runtime() contracts.Runtime { return p.runtime }

// Check refuses every profile once the interpreter is no longer the one that was digested.
func (p *Python) Check(contracts.ProfileSpec) error {
	now, err := os.Stat(p.interpreter.Executable)
	if err != nil || !os.SameFile(now, p.installed) || !now.ModTime().Equal(p.installed.ModTime()) {
		return errors.New("the executor's Python has changed since it started: restart the executor")
	}
	return nil
}
