package sqlite_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func TestBlobs(t *testing.T) {
	storagetest.Blobs(t, func(t *testing.T) func() storage.Blobs {
		path := filepath.Join(t.TempDir(), "q.db")
		return func() storage.Blobs { return storage.StoreBlobs(open(t, path)) }
	})
}

const marker = "planted\x00\xff"

// planted is a few megabytes that are not UTF-8.
var planted = strings.Repeat(marker, 300_000)

type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

func TestADeletedBlobIsInNoFile(t *testing.T) {
	// Each puts a blob, and reports whether that went as it should.
	type put func(content ...io.Reader) error
	for name, prepare := range map[string]func(put, storage.Store, func()) bool{
		"whole": func(put put, _ storage.Store, _ func()) bool { return put(strings.NewReader(planted)) == nil },
		"cut off": func(put put, _ storage.Store, _ func()) bool {
			return errors.Is(put(strings.NewReader(planted[1:]), iotest.ErrReader(os.ErrClosed)), os.ErrClosed)
		},
		"damaged": func(put put, store storage.Store, _ func()) bool {
			header := storage.Record{Key: storage.Key{Kind: storage.BlobChunks, ID: "a"}, Version: 2, Value: []byte("?")}
			return put(strings.NewReader(planted)) == nil &&
				store.Commit(t.Context(), storage.Change{Writes: []storage.Record{header}}) == nil
		},
		"running": func(put put, _ storage.Store, remove func()) bool {
			halfway := readerFunc(func() error {
				remove()
				return io.EOF
			})
			err := put(strings.NewReader(planted[:5<<19]), halfway, strings.NewReader(planted[5<<19:]))
			return errors.Is(err, storage.ErrUnavailable)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "q.db")
			store := open(t, path)
			blobs, removed := storage.StoreBlobs(store), false
			isOnDisk := func() bool {
				database, _ := os.ReadFile(path)
				log, _ := os.ReadFile(path + "-wal")
				return bytes.Contains(append(database, log...), []byte(marker))
			}
			remove := func() {
				if !isOnDisk() {
					t.Error("nothing was planted")
				}
				if err := blobs.Delete(t.Context(), "a"); err != nil {
					t.Error(err)
				}
				removed = true
			}
			put := func(content ...io.Reader) error {
				return blobs.Put(t.Context(), "a", int64(len(planted)), io.MultiReader(content...))
			}
			if !prepare(put, store, remove) {
				t.Fatal("the Put did not go as it should")
			}
			if !removed {
				remove()
			}
			if isOnDisk() {
				t.Error("its bytes are still there")
			}
		})
	}
}

func TestABackupHasTheBlobsAndOnlyJSONDocuments(t *testing.T) {
	path, backup := filepath.Join(t.TempDir(), "q.db"), filepath.Join(t.TempDir(), "backup.db")
	err := storage.StoreBlobs(open(t, path)).Put(t.Context(), "a", int64(len(planted)), strings.NewReader(planted))
	if err := errors.Join(err, sqlite.Backup(t.Context(), path, backup)); err != nil {
		t.Fatal(err)
	}
	blob, err := storage.StoreBlobs(open(t, backup)).Get(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(blob); err != nil || string(got) != planted {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
	db, err := sqlite.Connect(backup, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.GetContext(t.Context(), new(int), `SELECT count(body->>'state') FROM documents`); err != nil {
		t.Error(err)
	}
}
