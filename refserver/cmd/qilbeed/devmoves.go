package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/refserver"
)

// moveGrace is how long dev puts off being ready for a move, so that with a few tools no call sees the upgrade.
const moveGrace = 10 * time.Second

// interpreters are their names, by language.
var interpreters = map[string]string{"python": "Python", "node": "Node.js"}

// endOnChange ends an executor one of whose interpreters has been replaced, and has then been
// left alone for a moment. names are the ways to the interpreters.
func endOnChange(ctx context.Context, executor child, names ...string) {
	stat := func() (files string) {
		for _, name := range names {
			path, _ := exec.LookPath(name)
			if info, err := os.Stat(path); err == nil {
				files += fmt.Sprintln(info.Size(), info.ModTime())
			}
		}
		return files
	}
	original := stat()
	for last := original; executor.Process.Signal(syscall.Signal(0)) == nil; {
		if !wait.Sleep(ctx, time.Second) {
			return
		}
		now := stat()
		if now != original && now == last {
			fmt.Fprintln(os.Stderr, "An interpreter has been replaced, so the executor is starting again.")
			_ = executor.stdin.Close()
			return
		}
		last = now
	}
}

// moveOnEachAdoption moves the tools each time that an executor has been adopted, which may be with a new runtime.
func moveOnEachAdoption(ctx context.Context, platform *refserver.Platform, adopted <-chan struct{}) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	first, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ended := sync.OnceFunc(func() { close(first) }); ; ended() {
			select {
			case <-adopted:
				moveTools(ctx, platform)
			case <-ctx.Done():
				return
			}
		}
	}()
	select {
	case <-first:
	case <-stopped:
	case <-time.After(moveGrace):
		const notice = "The move goes on. Calls of a tool that it has not reached are refused with no_executor."
		fmt.Fprintln(os.Stderr, notice)
	}
	return func() { cancel(); <-stopped }
}

func moveTools(ctx context.Context, platform *refserver.Platform) {
	outcomes, err := platform.MoveStranded(ctx, func(from, to contracts.Profile) {
		changed, before, after := interpreters[language.Of(to.Spec.Runtime).ID], from.Spec.Runtime.Name, to.Spec.Runtime.Name
		if old, now := from.Spec.Runtime, to.Spec.Runtime; old.Digest == now.Digest && old.Harness != now.Harness {
			changed, before, after = "Qilbee's harness", old.Harness, now.Harness
		}
		const format = "%s has changed: moving the tools of profile %s (%s) to %s (%s)\n"
		fmt.Fprintf(os.Stderr, format, changed, from.Name, before, to.Name, after)
	})
	if err != nil && ctx.Err() == nil {
		slog.Warn("the tools could not be moved to the current runtime; the next start tries again", "error", err)
	}
	moved := 0
	for _, outcome := range outcomes {
		if outcome.Moved {
			moved++
			continue
		}
		// Quoted, since a tool's own code can choose the reason.
		const format = "Left behind: %s/%s/%s (%s) %q\n"
		fmt.Fprintf(os.Stderr, format, outcome.Tenant, outcome.Scope, outcome.Tool, outcome.Code, outcome.Reason)
	}
	if left := len(outcomes) - moved; left > 0 {
		const format = "Tools moved: %d. Left behind: %d; each runs again once you fix it and ship it.\n"
		fmt.Fprintf(os.Stderr, format, moved, left)
	} else if moved > 0 {
		fmt.Fprintf(os.Stderr, "Tools moved: %d. None was left behind.\n", moved)
	}
}
