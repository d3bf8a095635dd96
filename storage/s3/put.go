package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/storage"
)

const (
	// partBytes is the least that S3 takes. A part is buffered, so that
	// it can be sent again, and a slow reader holds no request open.
	partBytes   = 5 << 20
	partsAtOnce = 2
	// partTimeout ends a request that the service has stopped reading.
	partTimeout = 2 * time.Minute
)

// Put implements storage.Blobs. It holds at most 10 MiB. The bytes are not hashed again
// for the request's signature, since a file's own digest is verified whenever it is read.
func (b *Blobs) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	key, err := b.key(name)
	if err != nil {
		return err
	}
	content = storage.Exactly(content, size)
	if size > partBytes {
		return b.putInParts(ctx, key, size, content)
	}
	whole := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if _, err := whole.ReadFrom(content); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	options := minio.PutObjectOptions{DisableContentSha256: true}
	_, err = b.client.PutObject(ctx, b.bucket, key, bytes.NewReader(whole.Bytes()), size, "", "", options)
	return b.failure("put", key, err)
}

func (b *Blobs) putInParts(ctx context.Context, key string, size int64, content io.Reader) error {
	upload, err := b.client.NewMultipartUpload(ctx, b.bucket, key, minio.PutObjectOptions{})
	if err != nil {
		return b.failure("put", key, err)
	}
	parts, err := b.sendParts(ctx, key, upload, size, content)
	if err == nil {
		_, err = b.client.CompleteMultipartUpload(ctx, b.bucket, key, upload, parts, minio.PutObjectOptions{})
		err = b.failure("put", key, err)
	}
	if err != nil {
		// A part that was on its way during a Delete may have been kept. If this fails, the next Delete removes it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
		defer cancel()
		_ = b.client.AbortMultipartUpload(ctx, b.bucket, key, upload)
	}
	return err
}

func (b *Blobs) sendParts(
	ctx context.Context, key, upload string, size int64, content io.Reader,
) ([]minio.CompletePart, error) {
	parts := make([]minio.CompletePart, (size+partBytes-1)/partBytes)
	buffers := make(chan []byte, partsAtOnce)
	for range partsAtOnce {
		buffers <- make([]byte, partBytes)
	}
	sending, ctx := errgroup.WithContext(ctx)
	for i := range parts {
		var part []byte
		select {
		case part = <-buffers:
		case <-ctx.Done():
			_ = sending.Wait()
			return nil, b.failure("put", key, context.Cause(ctx))
		}
		part = part[:min(size-int64(i)*partBytes, partBytes)]
		if _, err := io.ReadFull(content, part); err != nil {
			return nil, errors.Join(err, b.failure("put", key, sending.Wait()))
		}
		sending.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, partTimeout)
			defer cancel()
			sent, err := b.client.PutObjectPart(
				ctx, b.bucket, key, upload, i+1, bytes.NewReader(part), int64(len(part)),
				minio.PutObjectPartOptions{DisableContentSha256: true},
			)
			if err == nil {
				parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: sent.ETag}
				buffers <- part
			}
			return err
		})
	}
	return parts, b.failure("put", key, sending.Wait())
}
