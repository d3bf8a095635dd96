package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/gateway/client"
)

// interpreter is the Python that an executor would choose. If there is none, whatever runs it says so.
func interpreter(ctx context.Context) string {
	path, _ := python.Resolve(ctx, "")
	return cmp.Or(path, "python3")
}

// coldStart runs a tool's source in a new bubblewrap sandbox, with the packages in a folder, if one is given.
// It is as quick as a start can fairly be: no site module, no filter, no limits and no record.
func coldStart(ctx context.Context, s sample, packages string) party {
	program := interpreter(ctx)
	args := coldBubblewrap(program)
	if packages != "" {
		args = append(args, "--ro-bind", packages, "/packages", "--setenv", "PYTHONPATH", "/packages")
		// As in Qilbee's sandbox, where numpy starts no threads.
		args = append(args, "--setenv", "OMP_NUM_THREADS", "1", "--setenv", "OPENBLAS_NUM_THREADS", "1")
	}
	return coldParty("cold bubblewrap", s.tool(), append(args, program, "-S", "-c", coldScript(s)))
}

// coldBubblewrap is the start of a command that runs a program in a bare sandbox.
func coldBubblewrap(program string) []string {
	args := []string{
		"bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
	}
	for _, path := range []string{"/usr", "/lib", "/lib64", "/etc/ld.so.cache"} {
		args = append(args, "--ro-bind-try", path, path)
	}
	if prefix := filepath.Dir(filepath.Dir(program)); prefix != "/usr" {
		args = append(args, "--ro-bind", prefix, prefix)
	}
	return args
}

func coldScript(s sample) string {
	return fmt.Sprintf("%s\nimport json, sys\narguments = json.load(sys.stdin)\nprint(json.dumps(%s))",
		s.source, cmp.Or(s.coldCall, "double(**arguments)"))
}

// coldParty runs a command for each question.
func coldParty(name string, t tool, command []string) party {
	return party{name: name, do: func(ctx context.Context) error {
		question := newQuestion()
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Stdin = bytes.NewReader(question.json())
		answer, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, answer)
		}
		return t.checkOutput(question, answer)
	}}
}

// installLock installs and compiles the very packages that a released tool has, and returns their folder.
func (b *bench) installLock(ctx context.Context, c *client.Client, t tool) (string, error) {
	release, err := c.Release(ctx, t.name, 1)
	if err != nil {
		return "", err
	}
	artifact, err := c.Artifact(ctx, t.name, string(release.Artifact))
	if err != nil {
		return "", err
	}
	dir, err := b.tempDir()
	if err != nil {
		return "", err
	}
	install := exec.CommandContext(ctx, "uv", "pip", "install", "--quiet", "--compile-bytecode",
		"--only-binary", ":all:", "--python", interpreter(ctx), "--target", dir, "--requirements", "-")
	install.Stdin, install.Env = strings.NewReader(
		artifact.Packages.Lock,
	), append(
		install.Environ(),
		"UV_SYSTEM_CERTS=1",
	)
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the baseline's packages: %w: %s", err, output)
	}
	detail("packages", "%s", strings.Join(pinned.FindAllString(artifact.Packages.Lock, -1), " "))
	return dir, nil
}

var pinned = regexp.MustCompile(`(?m)^\S+==\S+`)
