package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/qilbee-tools/platform/storage"
)

// Get implements storage.Blobs.
func (b *Blobs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	key, err := b.key(name)
	if err != nil {
		return nil, err
	}
	request, cancel := context.WithCancel(ctx)
	body, object, _, err := b.client.GetObject(request, b.bucket, key, minio.GetObjectOptions{})
	if err == nil && object.Size != 0 {
		return download{body, cancel, b, key}, nil
	}
	defer cancel()
	if err == nil {
		_ = body.Close()
	} else if !hasCode(err, minio.NoSuchKey) {
		return nil, b.failure("read", key, err)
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
	body   io.ReadCloser
	cancel context.CancelFunc
	blobs  *Blobs
	key    string
}

func (d download) Close() error {
	defer d.cancel()
	return d.body.Close()
}

// Read times only its own wait, so a slow reader is not taken for a stalled service.
func (d download) Read(p []byte) (int, error) {
	stall := time.AfterFunc(d.blobs.stallTimeout, d.cancel)
	n, err := d.body.Read(p)
	if !stall.Stop() && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the service sent nothing for %v", d.blobs.stallTimeout)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, d.blobs.failure("read", d.key, err)
	}
	return n, err
}
