package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/python"
)

// interpreter is the Python that an executor would choose. If there is none, whatever runs it says so.
func interpreter(ctx context.Context) string {
	path, _ := python.Resolve(ctx, "")
	return cmp.Or(path, "python3")
}

// coldStart runs a tool's source in a new bubblewrap sandbox, with the packages in a folder, if one is given.
// It is as quick as a start can fairly be: no site module, no filter, no limits and no record.
func coldStart(ctx context.Context, t tool, packages string) party {
	program := interpreter(ctx)
	args := []string{
		"--unshare-all", "--die-with-parent", "--new-session", "--clearenv",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
	}
	for _, path := range []string{"/usr", "/lib", "/lib64", "/etc/ld.so.cache"} {
		args = append(args, "--ro-bind-try", path, path)
	}
	if prefix := filepath.Dir(filepath.Dir(program)); prefix != "/usr" {
		args = append(args, "--ro-bind", prefix, prefix)
	}
	if packages != "" {
		args = append(args, "--ro-bind", packages, "/packages", "--setenv", "PYTHONPATH", "/packages")
		// As in Qilbee's sandbox, where numpy starts no threads.
		args = append(args, "--setenv", "OMP_NUM_THREADS", "1", "--setenv", "OPENBLAS_NUM_THREADS", "1")
	}
	script := fmt.Sprintf("%s\nimport json, sys\nprint(json.dumps(%s(**json.load(sys.stdin))))", t.push.Source, t.name)
	args = append(args, program, "-S", "-c", script)

	return party{name: "cold bubblewrap", do: func(ctx context.Context) error {
		question := newQuestion()
		cmd := exec.CommandContext(ctx, "bwrap", args...)
		cmd.Stdin = bytes.NewReader(question.json())
		answer, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, answer)
		}
		return t.checkOutput(question, answer)
	}}
}
