package postgres_test

import (
	"testing"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func TestBlobs(t *testing.T) {
	storagetest.Blobs(t, func(t *testing.T) func() storage.Blobs {
		address := postgrestest.URL(t)
		return func() storage.Blobs { return storage.StoreBlobs(open(t, address)) }
	})
}
