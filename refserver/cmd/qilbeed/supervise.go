package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
)

// child is a part of qilbeed dev that runs as a process of its own.
type child struct {
	*exec.Cmd
	// Closing its standard input ends it, which is also how it goes with a parent that is killed.
	stdin        io.Closer
	announcement announcement
}

// launch starts this very program, even if its file has been replaced since, and
// waits for its announcement. The settings may hold passwords, and every user can read a command line.
func launch(ctx context.Context, arguments, environment []string, settings any) (child, error) {
	process := exec.CommandContext(ctx, "/proc/self/exe", append(arguments, "--supervised")...)
	process.Args[0], process.Env, process.Stderr = os.Args[0], append([]string{}, environment...), os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, errIn := process.StdinPipe()
	output, errOut := process.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return child{}, err
	}
	process.Cancel, process.WaitDelay = stdin.Close, 10*time.Second
	if err := process.Start(); err != nil {
		return child{}, err
	}
	c := child{Cmd: process, stdin: stdin}
	if json.NewEncoder(stdin).Encode(settings) != nil || json.NewDecoder(output).Decode(&c.announcement) != nil {
		return child{}, fmt.Errorf("the %s did not start: %w", arguments[0], c.end())
	}
	return c, nil
}

func (c child) end() error { return errors.Join(c.stdin.Close(), c.Wait()) }

// attachToSupervisor is the child's side of launch. The context ends with the supervisor.
func attachToSupervisor(ctx context.Context, settings any) (context.Context, error) {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if err := json.NewDecoder(os.Stdin).Decode(settings); err != nil {
		return ctx, fmt.Errorf("read the supervisor's settings: %w", err)
	}
	ctx, orphaned := context.WithCancel(ctx)
	go func() {
		defer orphaned()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return ctx, nil
}

type starter func(context.Context) (child, error)

// supervise keeps a child running until stop is called. started gets the result of the first start.
func supervise(ctx context.Context, name string, start starter) (started <-chan error, stop func()) {
	// It outlives a signal, so that work in flight can finish first.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	first, stopped := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		process, err := start(ctx)
		first <- err
		for ; ; process, err = start(ctx) {
			if err == nil {
				err = process.Wait()
			}
			if !wait.Sleep(ctx, time.Second/2) {
				return
			}
			slog.Warn("the "+name+" stopped, and is being started again", "cause", err)
		}
	}()
	return first, func() { cancel(); <-stopped }
}
