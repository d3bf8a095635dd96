package packages_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

func TestLockedVersionOutlivesANewerOne(t *testing.T) {
	index := packagestest.NewIndex(t, greeter)
	store := open(index.Config(t))
	lock := lockOf(t, store, "greeter")
	index.Add(release{Name: "greeter", Version: "2.0"})

	first, _ := acquire(t, store, lock)
	second, _ := acquire(t, open(index.Config(t)), lock)
	newer, _ := acquire(t, store, lockOf(t, store, "greeter"))
	for dir, want := range map[string]string{first: "1.0", second: "1.0", newer: "2.0"} {
		if got := evaluate(dir, "__import__('greeter').VERSION"); got != want {
			t.Errorf("imported %s, want %s", got, want)
		}
	}
	if diff := cmp.Diff(contents(first), contents(second)); diff != "" {
		t.Errorf("two stores built differently: %s", diff)
	}
}

func TestChangedWheelIsRefused(t *testing.T) {
	index := packagestest.NewIndex(t, greeter)
	store := open(index.Config(t))
	lock := lockOf(t, store, "greeter")
	index.Add(release{Name: "greeter", Version: "1.0", Files: map[string]string{"greeter.py": "VERSION = 'changed'"}})
	_, _, err := store.Acquire(t.Context(), lock)
	wantRefusal(t, err, contracts.Unavailable, "does not have the hash that was locked")

	index.Add(greeter)
	if dir, _ := acquire(t, store, lock); evaluate(dir, "__import__('greeter').VERSION") != "1.0" {
		t.Error("the restored wheel was not used")
	}
}

func TestBuildCompilesButRunsNothing(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	code := fmt.Sprintf("import os; open(%q, 'w')\n", ran)
	index := packagestest.NewIndex(t, release{Name: "eager", Version: "1", Files: map[string]string{
		"eager.py": code, "eager.pth": code, "sitecustomize.py": code, "compileall.py": code, "broken.py": "print 1",
	}})
	store := open(index.Config(t))
	dir, _ := acquire(t, store, lockOf(t, store, "eager"))
	if compiled := must(filepath.Glob(dir + "/__pycache__/eager.*.pyc")); len(compiled) != 1 || exists(ran) {
		t.Errorf("compiled %v; ran: %t", compiled, exists(ran))
	}
}

func TestLockIsCheckedBeforeUVSeesIt(t *testing.T) {
	store, _ := withoutUV(t)
	hash := " --hash=sha256:" + strings.Repeat("0", 64)
	for _, lock := range []string{
		"", "a==1\n", "a>=1" + hash + "\n", "a==1" + hash, "a==1" + hash + " --pre\n", "a==1" + hash + "\n--no-index\n", "./a" + hash + "\n",
		"a.whl==1" + hash + "\n", "a==1 --hash=md5:00\n", strings.Repeat("a==1"+hash+"\n", 257),
	} {
		_, _, err := store.Acquire(t.Context(), lock)
		wantRefusal(t, err, contracts.InvalidSource, "lock")
	}
}

func TestOneBuildServesEveryCallerAndTheNextRun(t *testing.T) {
	index := packagestest.NewIndex(t, greeter)
	lock := lockOf(t, open(index.Config(t)), "greeter")
	resolving := index.Downloads("greeter")
	acquire(t, open(index.Config(t)), lock)
	before := index.Downloads("greeter")
	oneBuild := before - resolving

	config := index.Config(t)
	store, resume := open(config), index.Stall()
	defer resume()
	impatient, giveUp := context.WithCancel(t.Context())
	gaveUp := make(chan error)
	go func() {
		_, _, err := store.Acquire(impatient, lock)
		gaveUp <- err
	}()
	sandboxtest.Eventually(t, "the build starts", func() bool { return index.Downloads("greeter") > before })
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			if dir, _, err := store.Acquire(t.Context(), lock); err != nil || !exists(dir+"/greeter.py") {
				t.Errorf("got %q, %v", dir, err)
			}
		})
	}
	giveUp()
	if err := <-gaveUp; !errors.Is(err, context.Canceled) {
		t.Errorf("the caller that gave up got %v", err)
	}
	resume()
	callers.Wait()

	acquire(t, open(config), lock)
	if got := index.Downloads("greeter") - before; got != oneBuild {
		t.Errorf("%d downloads, and one build takes %d", got, oneBuild)
	}
}

func TestKilledBuildLeavesNothingFinished(t *testing.T) {
	index := packagestest.NewIndex(t, greeter)
	config := index.Config(t)
	lock := lockOf(t, open(config), "greeter")
	dying := config
	dying.UV = filepath.Join(t.TempDir(), "uv")
	os.WriteFile(dying.UV, fmt.Appendf(nil, "#!/bin/sh\n%q \"$@\"\nkill -KILL $$\n", config.UV), 0o700)
	if _, _, err := open(dying).Acquire(t.Context(), lock); err == nil {
		t.Fatal("a killed build succeeded")
	}
	before := index.Downloads("greeter")
	if acquire(t, open(config), lock); index.Downloads("greeter") == before {
		t.Error("what the killed build left was used")
	}
}

func weighing(name string, bytes int) release {
	return release{Name: name, Version: "1", Files: map[string]string{name + ".bin": strings.Repeat("x", bytes)}}
}

func TestEvictionTakesTheLeastRecentlyUsedThatIsIdle(t *testing.T) {
	index := packagestest.NewIndex(
		t, weighing("a", 1<<20), weighing("b", 1<<20), weighing("c", 1<<20), weighing("huge", 3<<20),
	)
	config := index.Config(t)
	config.MaxBytes = 5 << 19
	store := open(config)
	locks, dirs := map[string]string{}, map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		locks[name] = lockOf(t, store, name)
	}
	hold := func(name string) (release func()) {
		dirs[name], release = acquire(t, store, locks[name])
		return release
	}
	wantKept := func(want string) {
		t.Helper()
		for name, dir := range dirs {
			if exists(dir) != strings.Contains(want, name) {
				t.Fatalf("%s exists: %t; want only %s", name, exists(dir), want)
			}
		}
	}
	for _, name := range []string{"a", "b", "a", "c"} {
		hold(name)()
	}
	wantKept("ac")

	hold("a")
	releaseOnce := hold("a")
	releaseOnce()
	releaseOnce()
	releaseB, _ := hold("b"), hold("c")
	wantKept("abc")
	releaseB()
	wantKept("ac")

	_, _, err := store.Acquire(t.Context(), lockOf(t, store, "huge"))
	wantRefusal(t, err, contracts.LimitExceeded, "--package-cache")
	wantKept("ac")
	sandboxtest.Eventually(t, "only the environments take up room", func() bool {
		return len(must(os.ReadDir(dirs["a"]+"/../../../scratch"))) == 0
	})
}

func BenchmarkAcquireBuilt(b *testing.B) {
	store := open(packagestest.NewIndex(b, greeter).Config(b))
	lock := lockOf(b, store, "greeter")
	acquire(b, store, lock)
	for b.Loop() {
		_, release, _ := store.Acquire(b.Context(), lock)
		release()
	}
}
