package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
)

// checkSandbox leaves cgroups alone: this process's group is its shell's, and says nothing of an executor's.
func (d *doctor) checkSandbox(ctx context.Context, interpreter string) {
	config := builtin.Config{Python: python.Config{Interpreter: interpreter}, Bwrap: bwrap.Config{NoCgroups: true}}
	sandboxed, err := builtin.Python(ctx, config)
	if err != nil {
		d.report("sandbox", withAppArmorAdvice(err))
		return
	}
	defer sandboxed.Close()
	d.report("sandbox: "+sandboxed.Runtime().Name, nil)
}

func (d *doctor) checkUV(ctx context.Context, path string) {
	// Tools that keep to the standard library run without it.
	if path == "" {
		fmt.Println("warn  uv is missing, so tools cannot use packages: " + packages.Advice)
		return
	}
	version, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		d.report("uv", fmt.Errorf("run %s: %w\n%s", path, err, packages.Advice))
		return
	}
	d.report("packages: "+strings.TrimSpace(string(version))+", at "+path, nil)
}
