package builtin_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

var commandTools = map[string]sandboxtest.Tool{
	"python": {File: "tool.py", Source: `import os, subprocess
def run(command: list[str]) -> None:
    os._exit(subprocess.call(command, stdin=subprocess.DEVNULL, pass_fds=[3]))
`},
	"node": {File: "tool.ts", Source: `import { spawnSync } from "node:child_process";
export function run(command: string[]): void {
  const { status } = spawnSync(command[0], command.slice(1), { stdio: ["ignore", 1, 2, 3] });
  process.reallyExit(status ?? 1);
}
`},
}

// allRunners skips a test on a machine that lacks Node.js or gVisor, unless that is CI's.
func allRunners(t *testing.T) map[string]*worker.Sandboxed {
	config, want := builtin.Config{Dir: t.TempDir()}, 4
	if os.Getenv("QILBEE_TEST_VM") != "" { // it has no network, and so no TypeScript
		config.Node.Interpreter, want = builtin.None, 2
	}
	all, err := builtin.All(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(all.Close)
	if len(all.Missing) > 0 && os.Getenv("CI") == "" {
		t.Skip(all.Missing)
	}
	runners := map[string]*worker.Sandboxed{}
	for _, runner := range append(all.Others, all.First) {
		runtime := runner.Runtime()
		runners[runtime.Language()+"/"+cmp.Or(runtime.Isolation, "bubblewrap")] = runner.(*worker.Sandboxed)
	}
	if len(runners) != want {
		t.Fatalf("the runners are %v, without %v", runners, all.Missing)
	}
	return runners
}

// TestConfinement checks E1 to E3 for each language under each isolation.
func TestConfinement(t *testing.T) {
	for name, runner := range allRunners(t) {
		t.Run(name, func(t *testing.T) {
			sandboxtest.RunThrough(t, runner, commandTools[runner.Runtime().Language()])
		})
	}
}
