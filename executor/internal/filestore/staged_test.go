package filestore_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/filestore"
)

const text = "a file"

var (
	file     = contracts.File{Size: int64(len(text)), Digest: digest.Bytes([]byte(text))}
	contents = []contracts.Content{file.Content()}
)

// send stages the file, and returns its path. The operation has just used it.
func send(t *testing.T, s *filestore.Staged, staging executor.Staging) string {
	t.Helper()
	missing, err := s.Stage(staging)
	if len(missing) > 0 {
		err = s.Put(t.Context(), staging.Operation, file.Content(), strings.NewReader(text))
	}
	path, done := use(t, s, staging.Operation)
	done()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func use(t *testing.T, s *filestore.Staged, operation string) (path string, done func()) {
	t.Helper()
	local, done, err := s.Use("", operation, []contracts.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return local.Inputs[0].Path, done
}

// expect lets some time pass on the test's clock.
func expect(t *testing.T, after time.Duration, path string, kept bool) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if _, err := os.Stat(path); (err == nil) != kept {
		t.Errorf("after %v more, kept should be %v: %v", after, kept, err)
	}
}

func TestAnInputGoesWithItsLastHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := filestore.NewStaged(t.TempDir())
		path := send(t, s, executor.Staging{Operation: "a", Inputs: contents})
		expect(t, executor.StagingLease-1, path, true)
		send(t, s, executor.Staging{Operation: "b", Inputs: contents})
		_, done := use(t, s, "b")
		expect(t, time.Hour, path, true)
		done()
		expect(t, executor.StagingLease-1, path, true)
		expect(t, 1, path, false)

		path = send(t, s, executor.Staging{Operation: "c", Inputs: contents})
		_, done = use(t, s, "c")
		s.Release("c")
		expect(t, 0, path, true)
		done()
		expect(t, 0, path, false)
	})
}

func TestAFileThatIsBeingSentOutlastsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := filestore.NewStaged(t.TempDir())
		defer s.Close()
		s.Stage(executor.Staging{Operation: "a", Inputs: contents})
		reader, writer := io.Pipe()
		time.AfterFunc(time.Hour, func() { io.WriteString(writer, text) })
		if err := s.Put(t.Context(), "a", file.Content(), reader); err != nil {
			t.Fatal(err)
		}
		_, done := use(t, s, "a")
		done()
	})
}

func TestDataStaysForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := filestore.NewStaged(t.TempDir())
		path := send(t, s, executor.Staging{Operation: "a", Data: contents})
		s.Release("a")
		expect(t, 9*time.Minute, path, true)
		if _, _, err := s.Use("", "b", nil, []contracts.File{file}); err == nil {
			t.Error("an operation has a file that was not staged for it")
		}
		send(t, s, executor.Staging{Operation: "b", Data: contents})
		expect(t, 9*time.Minute, path, true)
		expect(t, 2*time.Minute, path, false)
	})
}

func TestAStartWipesWhatACrashLeft(t *testing.T) {
	home := t.TempDir()
	crashed := filestore.NewStaged(home)
	defer crashed.Close()
	path := send(t, crashed, executor.Staging{Operation: "a", Inputs: contents})
	errWipe := filestore.NewStaged(home).Wipe()
	if _, err := os.Stat(path); errWipe != nil || err == nil {
		t.Errorf("the file is still there: %v", errWipe)
	}
}

func TestBadStagingsAreRefused(t *testing.T) {
	s := filestore.NewStaged(t.TempDir())
	defer s.Close()
	send(t, s, executor.Staging{Operation: "a", Inputs: contents})
	one := func(size int64, sum digest.Digest) executor.Staging {
		return executor.Staging{Inputs: []contracts.Content{{Size: size, Digest: sum}}}
	}
	for name, test := range map[string]struct {
		executor.Staging
		want contracts.Code
	}{
		"digest":   {one(1, "../x"), contracts.InvalidRequest},
		"negative": {one(-1, file.Digest), contracts.InvalidRequest},
		"large":    {one(contracts.MaxFileBytes+1, file.Digest), contracts.LimitExceeded},
		"many":     {executor.Staging{Data: make([]contracts.Content, contracts.MaxFiles+1)}, contracts.LimitExceeded},
		"tenant":   {executor.Staging{Tenant: "other", Operation: "a"}, contracts.InvalidRequest},
	} {
		if _, err := s.Stage(test.Staging); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
}

func TestRoomIsPromisedOnlyOnce(t *testing.T) {
	s := filestore.NewStaged(t.TempDir())
	defer s.Close()
	// Nothing is sent, so the disk stays empty. No disk has room for 64 Ki of the largest file.
	var err error
	for size := int64(contracts.MaxFileBytes); err == nil && size > contracts.MaxFileBytes-64<<10; size-- {
		_, err = s.Stage(
			executor.Staging{Operation: "a", Inputs: []contracts.Content{{Size: size, Digest: file.Digest}}},
		)
	}
	if !errors.Is(err, contracts.Overloaded) {
		t.Errorf("got %v", err)
	}
	s.Release("a")
	send(t, s, executor.Staging{Operation: "b", Inputs: contents})
}
