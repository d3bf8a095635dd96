package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/refserver"
)

// superviseExecutor keeps an executor running as a separate process, and
// registered, until stop is called or this process dies.
func superviseExecutor(ctx context.Context, platform *refserver.Platform, dir, interpreter string, settings packages.Config) (stop func(), err error) {
	arguments, err := executorArguments(ctx, dir, interpreter)
	if err != nil {
		return nil, err
	}
	// It outlives a signal, so that calls in flight can finish first.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	process, err := launchExecutor(ctx, platform, dir, arguments, settings)
	if err != nil {
		cancel()
		return nil, err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			if err == nil {
				err = process.Wait()
			}
			if ctx.Err() != nil {
				return
			}
			slog.Warn("the executor stopped, and is being started again", "cause", err)
			time.Sleep(time.Second / 2)
			process, err = launchExecutor(ctx, platform, dir, arguments, settings)
		}
	}()
	return func() { cancel(); <-stopped }, nil
}

// executorArguments resolves here what the executor, with no PATH, could not.
func executorArguments(ctx context.Context, dir, interpreter string) ([]string, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, fmt.Errorf("no sandbox: bubblewrap is not installed\n%s", sandbox.Advice)
	}
	interpreter, err = python.Resolve(ctx, interpreter)
	return []string{
		"executor", "--supervised", "--data", dir, "--listen", "127.0.0.1:0", "--grace", "0s", "--python", interpreter, "--bwrap", bwrap,
	}, err
}

func launchExecutor(ctx context.Context, platform *refserver.Platform, dir string, arguments []string, settings packages.Config) (*exec.Cmd, error) {
	// This very program, even if its file has been replaced since.
	process := exec.CommandContext(ctx, "/proc/self/exe", arguments...)
	process.Args[0], process.Env, process.Stderr = os.Args[0], []string{}, os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, errIn := process.StdinPipe()
	output, errOut := process.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	process.Cancel, process.WaitDelay = lifeline.Close, 10*time.Second
	if err := process.Start(); err != nil {
		return nil, err
	}

	var hello announcement
	// The index's and the proxy's passwords must not be on a command line, which every user can read.
	if json.NewEncoder(lifeline).Encode(settings) != nil || json.NewDecoder(output).Decode(&hello) != nil {
		return nil, fmt.Errorf("the executor did not start: %w", errors.Join(lifeline.Close(), process.Wait()))
	}
	credential, err := identity.Dir(dir).Credential()
	if err == nil {
		// Named after its key, since a name is pinned to one key for good.
		name := fmt.Sprintf("dev-%.8s", hello.PublicKey)
		err = platform.AdoptExecutor(ctx, name, contracts.ExecutorRequest{URL: hello.URL, Credential: credential, PublicKey: hello.PublicKey})
	}
	if err != nil {
		return nil, errors.Join(err, lifeline.Close(), process.Wait())
	}
	return process, nil
}
