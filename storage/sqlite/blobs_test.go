package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func TestBlobs(t *testing.T) {
	storagetest.Blobs(t, func(t *testing.T) func() storage.Blobs {
		path := filepath.Join(t.TempDir(), "q.db")
		return func() storage.Blobs { return storage.StoreBlobs(open(t, path)) }
	})
}
