package cgroup

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	// scopePrefix starts the name of a scope that Claim asked for.
	scopePrefix = "qilbee-dev-"
	// scopeTimeout is how long systemd may take to start one.
	scopeTimeout = 10 * time.Second
)

// Claim lets an executor that this process starts later use cgroups. Call it before starting any process.
//
// Under version 2 that takes a delegated group with no other program in it. From a login session or a
// terminal, it asks systemd for one. It moves only this process. If it fails, the executor does without.
func Claim(ctx context.Context) {
	dir, ok := unifiedGroup(ownGroups())
	if !ok || takeOver(dir) != (cgroupDirs{}) || !mayLeave(dir) {
		return
	}
	if scope, err := enterScope(ctx); err == nil {
		takeOver(scope)
	}
}

// mayLeave is false for a service, which must be able to stop its processes, and for a scope with limits.
func mayLeave(dir string) bool {
	_, limitsMemory := readNumber(dir, "memory.max", "")
	_, limitsCPU := readNumber(dir, "cpu.max", "")
	return filepath.Ext(dir) == ".scope" && !limitsMemory && !limitsCPU
}

// enterScope has systemd move this process to a new, delegated scope, and returns its folder.
func enterScope(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	manager, name := "--user", scopePrefix+rand.Text()+".scope"
	if os.Geteuid() == 0 {
		manager = "--system"
	}
	arguments := []string{
		manager,
		"call",
		"org.freedesktop.systemd1",
		"/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager",
		"StartTransientUnit",
		"ssa(sv)a(sa(sv))",
		name,
		"fail",
		"3",
		"PIDs",
		"au",
		"1",
		strconv.Itoa(os.Getpid()),
		"Delegate",
		"b",
		"true",
		"CollectMode",
		"s",
		"inactive-or-failed",
		"0",
	}
	err := exec.CommandContext(ctx, "busctl", arguments...).Run()
	// The reply only says that the job is queued.
	for ; err == nil; err = ctx.Err() {
		if dir := ownGroups()[""].Dir; filepath.Base(dir) == name {
			return dir, nil
		}
		wait.Sleep(ctx, 5*time.Millisecond)
	}
	return "", err
}

// managedBySystemd reports whether a group is that of a unit without Delegate=yes. Root, or the user of a
// user's unit, could set limits there. But systemd by default stops such a unit when the kernel kills
// any of its processes for memory, so one job that reached its limit would end the executor.
func managedBySystemd(dir string) bool {
	name := filepath.Base(dir)
	if kind := filepath.Ext(name); (kind != ".service" && kind != ".scope") || strings.HasPrefix(name, scopePrefix) {
		return false
	}
	// systemd marks a delegated group. Before version 251 only root can read the mark,
	// but a group that is delegated to another user is also given to that user.
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return false
		}
	}
	var group, parent unix.Stat_t
	return unix.Stat(dir, &group) != nil || unix.Stat(filepath.Dir(dir), &parent) != nil || group.Uid == parent.Uid
}

func readNumber(dir, name, field string) (int64, bool) {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return cgroupfs.Number(content, field)
}
