package packagestore

import (
	"bytes"
	"context"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Command is how to run a program, which inherits no environment.
type Command struct {
	Dir, Input             string
	Arguments, Environment []string
}

// Run runs a program that does not outlive ctx or this process.
func (c Command) Run(ctx context.Context, program string) (stdout, stderr string, err error) {
	var output, logs bytes.Buffer
	cmd := exec.CommandContext(ctx, program, c.Arguments...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.Dir, append([]string{}, c.Environment...), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Input), &output, &logs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	// The signal comes when the starting thread ends, so that thread is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	return output.String(), logs.String(), err
}

var urlOrPath = regexp.MustCompile("\\b\\w+://\\S+|\\B/[^\\s`]+")

// Redact leaves out where the index is, its password, and the executor's folders.
func Redact(stderr string) string {
	const limit = 2000
	text := strings.Join(strings.Fields(urlOrPath.ReplaceAllString(stderr, "…")), " ")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
