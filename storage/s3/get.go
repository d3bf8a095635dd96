package s3

import (
	"context"
	"io"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/qilbee-tools/platform/storage"
)

// Get implements storage.Blobs.
func (b *Blobs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	key, err := b.key(name)
	if err != nil {
		return nil, err
	}
	body, object, _, err := b.client.GetObject(ctx, b.bucket, key, minio.GetObjectOptions{})
	switch {
	case hasCode(err, minio.NoSuchKey):
	case err != nil:
		return nil, b.failure("read", key, err)
	case object.Size != 0:
		return download{body, b, key}, nil
	default:
		_ = body.Close()
	}
	// The library says NoSuchKey of any 404, even a proxy's, and SeaweedFS serves a folder as an empty object.
	switch listed, errList := b.list(ctx, key, minio.ListObjectsOptions{}); {
	case errList != nil:
		return nil, b.failure("read", key, errList)
	case err != nil || len(listed) == 0:
		return nil, storage.ErrNotFound
	}
	return http.NoBody, nil
}

type download struct {
	io.ReadCloser
	blobs *Blobs
	key   string
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		return n, d.blobs.failure("read", d.key, err)
	}
	return n, err
}
