package packages_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/executor/packages/packagestest"
)

// runAs runs a command as a user if this process is root's, and otherwise as itself.
func runAs(user uint32, program string, arguments ...string) (string, error) {
	command := exec.Command(program, arguments...)
	command.Dir = "/"
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	}
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestOnlyASandboxCanReadAnEnvironment(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	index := packagestest.NewIndex(t, greeter)
	for name, mode := range map[string]os.FileMode{"private data folder": 0o700, "open data folder": 0o755} {
		t.Run(name, func(t *testing.T) {
			config := index.Config(t)
			data := filepath.Dir(config.Dir)
			os.Chmod(data, mode)
			os.Chmod(filepath.Dir(data), mode)
			store := open(config)
			dir, _ := acquire(t, store, lockOf(t, store, "greeter"))

			output, err := runAs(
				65534, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--ro-bind", dir, "/tmp", "--chdir", "/tmp",
				interpreter(), "-S", "-c", "import greeter; print(greeter.VERSION)",
			)
			if err != nil || output != "1.0\n" {
				t.Errorf("the sandbox said %q, %v", output, err)
			}
			if got := must(os.Stat(data)).Mode().Perm(); got != mode {
				t.Errorf("the data folder's mode became %o", got)
			}
			if os.Geteuid() != 0 {
				return
			}
			for path := dir + "/greeter.py"; strings.Contains(path, "packages"); path = filepath.Dir(path) {
				if _, err := runAs(65534, "test", "!", "-w", path); err != nil {
					t.Errorf("the sandbox's user can change %s", path)
				}
			}
			if _, err := runAs(12345, "test", "!", "-e", dir); err != nil {
				t.Error("another user can reach the environment")
			}
		})
	}
}

func TestFolderThatOthersCanChangeIsRefused(t *testing.T) {
	config := packagestest.NewIndex(t, greeter).Config(t)
	store := open(config)
	lock := lockOf(t, store, "greeter")
	dir, _ := acquire(t, store, lock)
	os.Chmod(filepath.Join(dir, "../.."), 0o777)
	_, _, err := open(config).Acquire(t.Context(), lock)
	if err == nil || !strings.Contains(err.Error(), "only the executor's user can change") {
		t.Errorf("got %v", err)
	}
}
