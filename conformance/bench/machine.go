package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
)

func printMachine(ctx context.Context) error {
	postgres, err := durablePostgres(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("Hardware  %d cores of %s, %s of memory, %s\n", runtime.NumCPU(),
		procField("cpuinfo", "model name"), procField("meminfo", "MemTotal"), output(ctx, "uname", "-srm"))
	fmt.Printf("Versions  Qilbee %s, %s, DBOS %s, %s, %s\n", output(ctx, "git", "describe", "--always", "--dirty"),
		runtime.Version(), dbosVersion(), output(ctx, "bwrap", "--version"), output(ctx, interpreter(ctx), "--version"))
	fmt.Printf("Database  %s\n", postgres)
	fmt.Println("Figures   the median of the rounds (least to most)")
	return nil
}

// procField reads a "name: value" line of a file under /proc.
func procField(file, name string) string {
	content, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}

func output(ctx context.Context, program string, args ...string) string {
	text, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return "unknown"
	}
	return strings.TrimSpace(string(text))
}

func dbosVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.HasSuffix(module.Path, "/dbos-transact-golang") {
				return module.Version
			}
		}
	}
	return "unknown"
}
