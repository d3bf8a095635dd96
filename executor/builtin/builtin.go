// Package builtin pairs the languages and the isolations that come with Qilbee, as runners for a worker.
package builtin

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/sandbox/gvisor"
	"github.com/qilbee-tools/platform/executor/worker"
)

// Config sets the runners up. The zero value will do.
type Config struct {
	// Dir, if set, is the worker's data folder. Tools cannot see it, and by default their packages are kept in it.
	Dir    string
	Python python.Config
	Bwrap  bwrap.Config
	// Node and GVisor are for All.
	Node   node.Config
	GVisor gvisor.Config
	// NodeWasFound keeps Node.js optional although Node names it, since that was no person's choice.
	NodeWasFound bool
}

// Python returns Python under bubblewrap, which the caller must close. It proves that the
// sandbox works by using it. Without one it fails, and says how to get one (E1).
func Python(ctx context.Context, config Config) (*worker.Sandboxed, error) {
	if config.Dir != "" {
		if err := os.MkdirAll(config.Dir, 0o700); err != nil {
			return nil, err
		}
		config.Bwrap.Private = append([]string{config.Dir}, config.Bwrap.Private...)
		config.Python.Packages.Dir = cmp.Or(config.Python.Packages.Dir, filepath.Join(config.Dir, "packages"))
	}
	language, err := python.New(ctx, config.Python)
	if err != nil {
		return nil, err
	}
	isolation, err := bwrap.New(config.Bwrap)
	if err != nil {
		return nil, noSandbox(err)
	}
	runner := &worker.Sandboxed{Language: language, Isolation: isolation}
	if err := worker.Probe(ctx, runner); err != nil {
		runner.Close()
		return nil, noSandbox(err)
	}
	return runner, nil
}

func noSandbox(cause error) error { return fmt.Errorf("no sandbox: %w\n%s", cause, bwrap.Advice) }
