package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
)

// runnerFlags name the programs that run tools.
func runnerFlags(flags *pflag.FlagSet, c *builtin.Config) {
	flags.StringVar(&c.Python.Interpreter, "python", "",
		"the `interpreter` for Python tools (default: /usr/bin/python3, else python3)")
	flags.StringVar(&c.Node.Interpreter, "node", "", "the `interpreter` for JavaScript and TypeScript tools, "+
		"or none (default: /usr/bin/node, else node, if installed)")
	flags.StringVar(&c.GVisor.Program, "runsc", "", "gVisor's `program`, or none (default: runsc, if installed)")
}

// npmVariables are those by which npm, its settings and its credentials are found.
var npmVariables = regexp.MustCompile(`(?i)^(npm_\w+|node_auth_token|node_extra_ca_certs|home)=`)

// resolvePrograms finds here what a supervised executor, which has no variable but PATH, could not.
func resolvePrograms(ctx context.Context, c builtin.Config) (_ builtin.Config, err error) {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return c, fmt.Errorf("no sandbox: bubblewrap is not installed\n%s", bwrap.Advice)
	}
	c.Python.Packages = withUserSettings(c.Python.Packages)
	if c.Python.Interpreter, err = python.Resolve(ctx, c.Python.Interpreter); err != nil {
		return c, err
	}
	c.Node.Packages.Environment = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return !npmVariables.MatchString(v) && !networkVariables.MatchString(v)
	})
	if c.Node.Interpreter == builtin.None {
		return c, nil
	}
	c.NodeWasFound = c.Node.Interpreter == ""
	if c.Node.Interpreter, err = node.Resolve(ctx, c.Node.Interpreter); err != nil && c.NodeWasFound {
		logMissing(ctx, err)
		c.Node.Interpreter, err = builtin.None, nil
	}
	return c, err
}

// logMissing says why an executor lacks an optional part. One that is simply not installed is no warning.
func logMissing(ctx context.Context, causes ...error) {
	for _, cause := range causes {
		level := slog.LevelWarn
		if errors.Is(cause, exec.ErrNotFound) {
			level = slog.LevelInfo
		}
		slog.Log(ctx, level, "an optional runtime is not offered", "cause", cause)
	}
}
