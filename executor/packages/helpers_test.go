package packages_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
)

type release = packagestest.Package

var greeter = release{Name: "greeter", Version: "1.0"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func interpreter() string { return must(filepath.EvalSymlinks("/usr/bin/python3")) }

func open(config packages.Config) *packages.Store { return must(packages.Open(config, interpreter())) }

func lockOf(tb testing.TB, store *packages.Store, wanted ...string) string {
	tb.Helper()
	locked, err := store.Resolve(tb.Context(), wanted, "")
	if err != nil {
		tb.Fatal(err)
	}
	return locked.Lock
}

func acquire(tb testing.TB, store *packages.Store, lock string) (dir string, release func()) {
	tb.Helper()
	dir, release, err := store.Acquire(tb.Context(), lock)
	if err != nil {
		tb.Fatal(err)
	}
	return dir, release
}

func evaluate(dir, expression string) string {
	return string(must(exec.Command(
		interpreter(), "-I", "-S", "-B", "-c",
		"import sys; sys.path.append(sys.argv[1]); print(end="+expression+")", dir,
	).Output()))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			files[strings.TrimPrefix(path, dir+"/")] = string(must(os.ReadFile(path)))
		}
		return nil
	})
	return files
}

// wantRefusal also checks that the message gives away neither the index nor a folder.
func wantRefusal(t *testing.T, err error, code contracts.Code, says string) *contracts.Error {
	t.Helper()
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok || refusal.Code != code || !strings.Contains(refusal.Message, says) {
		t.Fatalf("got %#v, want %s that says %q", err, code, says)
	}
	for _, private := range []string{"127.0.0.1", "hunter2", os.TempDir(), "/var/", "/usr/"} {
		if strings.Contains(refusal.Message, private) {
			t.Errorf("%q gives away %s", refusal.Message, private)
		}
	}
	t.Log(refusal.Message)
	return refusal
}
