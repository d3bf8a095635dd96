// Package node is the language of tools that are JavaScript or TypeScript files: how to describe a source, lock and
// install its packages, and start its harness on Node.js. It runs no tool itself.
// A worker.Sandboxed pairs it with an isolation.
package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/node/compiler"
	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// harnessVersion changes when a tool could tell the difference.
const harnessVersion = "node.v1"

// ErrMissing means that there is no Node.js, or none that is new enough.
var ErrMissing = errors.New("no usable Node.js")

// Config chooses the interpreter, and where its packages come from.
type Config struct {
	// Interpreter is a path or a command's name. By default it is the system's, or else the one on the PATH.
	Interpreter string
	Packages    npm.Config
}

// Node is one interpreter. It implements worker.Language, and is safe for concurrent use.
type Node struct {
	interpreter interpreter
	runtime     contracts.Runtime
	packages    *npm.Store
	compiler    *compiler.Compiler
	// base has the harness and all else that every sandbox gets.
	base sandbox.Program
	// installed is the executable as it was when the runtime was digested.
	installed fs.FileInfo
}

// New finds the interpreter, and digests it.
func New(ctx context.Context, config Config) (*Node, error) {
	found, err := inspect(ctx, config.Interpreter)
	if err != nil {
		return nil, err
	}
	installed, errStat := os.Stat(found.Executable)
	sum, errDigest := found.digest()
	if err := errors.Join(errStat, errDigest); err != nil {
		return nil, fmt.Errorf("read the Node.js runtime: %w", err)
	}
	store, err := npm.Open(config.Packages, found.Executable)
	if err != nil {
		return nil, err
	}
	base := found.program()
	maps.Copy(base.Files, harnessFiles())
	return &Node{
		base: base, interpreter: found, installed: installed, packages: store,
		runtime:  contracts.Runtime{Name: "node-" + found.Version, Digest: sum, Harness: harnessVersion},
		compiler: &compiler.Compiler{Base: found.program(), Packages: store},
	}, nil
}

// Runtime identifies the interpreter.
func (n *Node) Runtime() contracts.Runtime { return n.runtime }

// Check refuses every profile once the interpreter is no longer the one that was digested.
func (n *Node) Check(contracts.ProfileSpec) error {
	now, err := os.Stat(n.interpreter.Executable)
	if err != nil || !os.SameFile(now, n.installed) || !now.ModTime().Equal(n.installed.ModTime()) {
		return errors.New("the executor's Node.js has changed since it started: restart the executor")
	}
	return nil
}
