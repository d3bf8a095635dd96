package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/worker"
)

// checkSandbox leaves cgroups alone: this process's group is its shell's, and says nothing of an executor's.
func (d *doctor) checkSandbox(ctx context.Context, config builtin.Config) {
	config.Bwrap.NoCgroups, config.GVisor.NoCgroups = true, true
	runners, err := builtin.Survey(ctx, config)
	if err != nil {
		d.report("sandbox", withAppArmorAdvice(err))
		return
	}
	defer runners.Close()
	d.report("sandbox: "+runners.First.Runtime().Name, nil)
	for _, other := range runners.Others {
		d.report("sandbox: "+other.Runtime().String(), worker.Probe(ctx, other))
	}
	for _, fault := range runners.Faults {
		d.report("sandbox", withAppArmorAdvice(fault))
	}
	for _, cause := range runners.Missing {
		fmt.Println("warn  optional, and not offered: " + strings.ReplaceAll(cause.Error(), "\n", "\n      "))
	}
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
