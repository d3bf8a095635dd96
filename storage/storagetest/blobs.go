package storagetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/qilbee-tools/platform/storage"
)

// BlobStore makes an empty back end for one test, and returns a function that
// opens it. That function is called more than once, as it would be by several servers.
type BlobStore func(t *testing.T) (open func() storage.Blobs)

// Blobs runs every check of the storage.Blobs contract.
func Blobs(t *testing.T, store BlobStore) {
	for name, check := range map[string]func(*testing.T, func() storage.Blobs){
		"RoundTrip":        blobsRoundTrip,
		"NamesAreDistinct": blobNamesAreDistinct,
		"BadNames":         badBlobNames,
		"Delete":           deleteBlobs,
		"FailedPut":        failedPut,
		"CancelledPut":     cancelledPut,
		"DeleteDuringPut":  deleteDuringPut,
		"DeleteDuringGet":  deleteDuringGet,
		"ManyAtOnce":       manyBlobsAtOnce,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, store(t))
		})
	}
}

// largeBlob is several of any back end's chunks or parts, and a bit.
const largeBlob = 11<<20 + 17

// noise returns bytes that do not compress, and differ with their size.
func noise(size int) []byte {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(size))
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(content)
	return content
}

// stream hides all but Read, as a request's body does.
func stream(content []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(content)} }

// pause is an empty reader that runs a function when it is reached.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

// pausing reads content, and runs a function shortly before its end.
func pausing(content []byte, during func()) io.Reader {
	at := len(content) - 10
	return io.MultiReader(stream(content[:at]), pause(during), stream(content[at:]))
}

func putBlob(t *testing.T, blobs storage.Blobs, name string, content []byte) {
	t.Helper()
	if err := blobs.Put(t.Context(), name, int64(len(content)), stream(content)); err != nil {
		t.Errorf("Put(%q) = %v", name, err)
	}
}

func deleteBlob(t *testing.T, blobs storage.Blobs, name string) {
	t.Helper()
	if err := blobs.Delete(t.Context(), name); err != nil {
		t.Errorf("Delete(%q) = %v", name, err)
	}
}

func expectBlob(t *testing.T, blobs storage.Blobs, name string, want []byte) {
	t.Helper()
	blob, err := blobs.Get(t.Context(), name)
	if err != nil {
		t.Errorf("Get(%q) = %v", name, err)
		return
	}
	got, err := io.ReadAll(blob)
	if err = errors.Join(err, blob.Close()); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes of %q, %v; want the %d that were put", len(got), name, err, len(want))
	}
}

func expectNoBlob(t *testing.T, blobs storage.Blobs, name string) {
	t.Helper()
	if _, err := blobs.Get(t.Context(), name); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("Get(%q) = %v, want ErrNotFound", name, err)
	}
}

func expectNames(t *testing.T, blobs storage.Blobs, want ...string) {
	t.Helper()
	var got []string
	for name, err := range blobs.Names(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, name)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("Names = %q, want %q", got, want)
	}
}

func blobsRoundTrip(t *testing.T, open func() storage.Blobs) {
	writer, reader := open(), open()
	for _, size := range []int{0, 1, 1<<20 - 1, 1 << 20, 5 << 20, largeBlob} {
		name, content := fmt.Sprint("size/", size), noise(size)
		expectNoBlob(t, reader, name)
		putBlob(t, writer, name, content)
		expectBlob(t, reader, name, content)
	}
	// A reader may return its last bytes together with io.EOF.
	if err := writer.Put(t.Context(), "eager", 9, iotest.DataErrReader(stream(noise(9)))); err != nil {
		t.Error(err)
	}
	expectBlob(t, reader, "eager", noise(9))
}

func blobNamesAreDistinct(t *testing.T, open func() storage.Blobs) {
	blobs, names := open(), []string{"a/1", "a/10", "a/1-0", "a/1_0", "A/1", "a/2/0", "ab"}
	expectNames(t, blobs)
	for _, name := range names {
		putBlob(t, blobs, name, []byte(name))
	}
	expectNames(t, blobs, names...)
	for _, err := range blobs.Names(t.Context()) {
		if err == nil { // a list must stop when it is told to
			break
		}
	}
	expectNoBlob(t, blobs, "a")
	deleteBlob(t, blobs, "a")
	deleteBlob(t, blobs, names[0])
	expectNames(t, blobs, names[1:]...)
	for _, name := range names[1:] {
		expectBlob(t, blobs, name, []byte(name))
	}
}

func badBlobNames(t *testing.T, open func() storage.Blobs) {
	blobs := open()
	putBlob(t, blobs, "a", noise(1))
	for _, name := range []string{"", "../a", "a/../a", "/a", "a/", "a//b", "a.0", "a?b"} {
		_, err := blobs.Get(t.Context(), name)
		for _, err := range []error{err, blobs.Put(t.Context(), name, 0, stream(nil)), blobs.Delete(t.Context(), name)} {
			if !errors.Is(err, storage.ErrUnavailable) {
				t.Errorf("the name %q gave %v, want it refused", name, err)
			}
		}
	}
	expectBlob(t, blobs, "a", noise(1))
}

func deleteBlobs(t *testing.T, open func() storage.Blobs) {
	blobs, other := open(), open()
	deleteBlob(t, blobs, "absent")
	for _, size := range []int{0, 1, largeBlob} {
		name := fmt.Sprint("size/", size)
		putBlob(t, blobs, name, noise(size))
		var together sync.WaitGroup
		if size == largeBlob {
			together.Go(func() { deleteBlob(t, blobs, name) })
		}
		deleteBlob(t, other, name)
		together.Wait()
		expectNoBlob(t, blobs, name)
		deleteBlob(t, blobs, name)
	}
	expectNames(t, blobs)
}

func failedPut(t *testing.T, open func() storage.Blobs) {
	blobs, broken := open(), errors.New("the reader broke")
	breaking := func(content []byte) io.Reader { return io.MultiReader(stream(content), iotest.ErrReader(broken)) }
	for _, size := range []int{0, 100, 6 << 20} {
		content := noise(size)
		for name, c := range map[string]struct {
			size    int
			content io.Reader
			want    error
		}{
			"short":           {size + 1, stream(content), io.ErrUnexpectedEOF},
			"long":            {size, stream(noise(size + 1)), storage.ErrTooLong},
			"broken":          {size + 1, breaking(content), broken},
			"broken-at-end":   {size, breaking(content), broken},
			"broken-with-end": {size, iotest.DataErrReader(breaking(content)), broken},
		} {
			name = fmt.Sprint(name, "/", size)
			err := blobs.Put(t.Context(), name, int64(c.size), c.content)
			if !errors.Is(err, c.want) || errors.Is(err, storage.ErrUnavailable) {
				t.Errorf("Put(%q) = %v, want only %v", name, err, c.want)
			}
			expectNoBlob(t, blobs, name)
			expectNames(t, blobs)
			deleteBlob(t, blobs, name)
		}
	}
}

func cancelledPut(t *testing.T, open func() storage.Blobs) {
	blobs := open()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := blobs.Put(
		ctx,
		"a",
		largeBlob,
		pausing(noise(largeBlob), cancel),
	); !errors.Is(
		err,
		storage.ErrUnavailable,
	) {
		t.Errorf("Put = %v, want ErrUnavailable", err)
	}
	expectNoBlob(t, blobs, "a")
	deleteBlob(t, blobs, "a")
}

func deleteDuringPut(t *testing.T, open func() storage.Blobs) {
	blobs, other := open(), open()
	content := pausing(noise(largeBlob), func() {
		expectNoBlob(t, other, "a")
		deleteBlob(t, other, "a")
	})
	switch err := blobs.Put(t.Context(), "a", largeBlob, content); {
	case err == nil: // it had stored nothing yet
		expectBlob(t, blobs, "a", noise(largeBlob))
		deleteBlob(t, blobs, "a")
	case !errors.Is(err, storage.ErrUnavailable):
		t.Errorf("Put = %v, want ErrUnavailable", err)
	}
	expectNoBlob(t, blobs, "a")
	expectNames(t, blobs)
}

func deleteDuringGet(t *testing.T, open func() storage.Blobs) {
	blobs, content := open(), noise(largeBlob)
	putBlob(t, blobs, "a", content)
	blob, err := blobs.Get(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	defer blob.Close()
	deleteBlob(t, blobs, "a")
	switch got, err := io.ReadAll(blob); {
	case err == nil && !bytes.Equal(got, content):
		t.Errorf("read %d bytes with no error, want all %d or an error", len(got), len(content))
	case err != nil && !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrUnavailable):
		t.Errorf("read = %v, want ErrNotFound or ErrUnavailable", err)
	}
}

func manyBlobsAtOnce(t *testing.T, open func() storage.Blobs) {
	blobs := open()
	var names []string
	var all sync.WaitGroup
	for i := range 16 {
		name, content := fmt.Sprint("many/", i), noise(i*40_000)
		names = append(names, name)
		all.Go(func() {
			putBlob(t, blobs, name, content)
			expectBlob(t, blobs, name, content)
		})
	}
	all.Wait()
	expectNames(t, blobs, names...)
}
