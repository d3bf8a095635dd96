// Package programs drives qilbeed and qilbee as separate processes, as a user does.
package programs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/qilbee-tools/platform/gateway/client"
)

// Bin is a folder that holds the built programs.
type Bin string

// Process is a running qilbeed.
type Process struct {
	Cmd *exec.Cmd
	// Greeting is the first line that it printed, which says that it is ready.
	Greeting string
}

// Start runs qilbeed with an environment, and waits until it is ready.
func (b Bin) Start(ctx context.Context, log io.Writer, env []string, args ...string) (*Process, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(string(b), "qilbeed"), args...)
	cmd.Stderr, cmd.Env = log, append(cmd.Environ(), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	greeting, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("qilbeed did not start: %w", errors.Join(err, cmd.Wait()))
	}
	return &Process{cmd, greeting}, nil
}

// Stop sends a signal, and waits for the process and whatever shares its log to end.
func (p *Process) Stop(signal syscall.Signal) error {
	return errors.Join(p.Cmd.Process.Signal(signal), p.Cmd.Wait())
}

// Qilbeed runs a command that ends, and returns its standard output.
func (b Bin) Qilbeed(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(string(b), "qilbeed"), args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(output), err
}

// PythonOnly puts flags before those of a dev or an executor, which spare it the
// start of Node.js and gVisor. A later flag that names a program brings that back.
func PythonOnly(args ...string) []string {
	return append([]string{"--node", "none", "--runsc", "none"}, args...)
}

// Dev is a running qilbeed dev.
type Dev struct {
	*Process
	client.Config
}

// Dev starts qilbeed dev on a free port.
func (b Bin) Dev(ctx context.Context, log io.Writer, data string, args ...string) (Dev, error) {
	args = append([]string{"dev", "--data", data, "--listen", "127.0.0.1:0"}, args...)
	process, err := b.Start(ctx, log, nil, args...)
	if err != nil {
		return Dev{}, err
	}
	config, err := client.ReadConfig(filepath.Join(data, client.ConfigFile))
	return Dev{process, config}, err
}

// Result is what a run of qilbee gave.
type Result struct {
	Status         int
	Stdout, Stderr []byte
}

// Qilbee runs the client against a server. Only a failure to run it is an error.
func (b Bin) Qilbee(ctx context.Context, server client.Config, stdin []byte, args ...string) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(string(b), "qilbee"), args...)
	cmd.Env = []string{"QILBEE_URL=" + server.URL, "QILBEE_TOKEN=" + server.Token, "QILBEE_CA_FILE=" + server.CAFile}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = nil
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes()}, err
}
