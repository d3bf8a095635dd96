package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"

	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
)

// runnerFlags name the programs that run tools.
func runnerFlags(flags *pflag.FlagSet, c *builtin.Config) {
	flags.StringVar(&c.Python.Interpreter, "python", "",
		"the `interpreter` for Python tools (default: /usr/bin/python3, else python3)")
	flags.StringVar(
		&c.Node.Interpreter,
		"node",
		"",
		"the `interpreter` for JavaScript and TypeScript tools, or none (default: /usr/bin/node, else node, if installed)",
	)
}

// resolvePrograms finds here what a supervised executor, with no PATH, could not.
func resolvePrograms(ctx context.Context, c builtin.Config) (_ builtin.Config, err error) {
	if c.Bwrap.Program, err = exec.LookPath("bwrap"); err != nil {
		return c, fmt.Errorf("no sandbox: bubblewrap is not installed\n%s", bwrap.Advice)
	}
	c.Python.Packages = withUserSettings(c.Python.Packages)
	c.Python.Interpreter, err = python.Resolve(ctx, c.Python.Interpreter)
	return c, err
}

// logMissing says why an executor lacks an optional part. One that is simply not installed is no warning.
func logMissing(ctx context.Context, runners *builtin.Runners) {
	for _, cause := range runners.Missing {
		level := slog.LevelWarn
		if errors.Is(cause, exec.ErrNotFound) {
			level = slog.LevelInfo
		}
		slog.Log(ctx, level, "an optional runtime is not offered", "cause", cause)
	}
}
