package bwrap

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// forked starts each command from a warm fork, so that the suite also checks the way in which tools are run.
type forked struct{ *Isolation }

// The fork has read ahead in its input, so it passes that on through a new pipe.
const execModule = `import os, sys
def main():
    read, write = os.pipe()
    os.write(write, sys.stdin.buffer.read())
    os.dup2(read, 0)
    command, environment = __import__("json").loads(%q)
    os.execve(command[0], command, environment or {})`

func (f forked) Run(ctx context.Context, job sandbox.Job) (sandbox.Run, error) {
	command, _ := json.Marshal([]any{job.Command, job.Environment})
	files := map[string][]byte{sandbox.ModulesDir + "/start.py": fmt.Appendf(nil, execModule, command)}
	maps.Copy(files, job.Files)
	job.Files, job.Template = files, &sandbox.Template{Interpreter: systemPython, Entry: "start"}
	return f.Fork(ctx, job)
}

// TestConfinement checks E1 to E3 with cgroups, where the machine has them, and without.
func TestConfinement(t *testing.T) {
	for mode, config := range map[string]Config{"best": {}, "fallback": {NoCgroups: true}} {
		isolation, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(isolation.Close)
		t.Logf(
			"%s: user %d, cgroups %v", mode, os.Geteuid(), isolation.Enforcement().Memory == executor.MemoryByCgroups,
		)
		t.Run(mode+"/command", func(t *testing.T) { sandboxtest.Run(t, isolation) })
		t.Run(mode+"/forked", func(t *testing.T) { sandboxtest.Run(t, forked{isolation}) })
		if !config.NoCgroups {
			t.Run(mode+"/ahead", func(t *testing.T) { sandboxtest.Run(t, startedAhead{isolation}) })
		}
	}
}

func TestOrdinaryUser(t *testing.T) { sandboxtest.RepeatWithoutRoot(t, "TestConfinement") }
