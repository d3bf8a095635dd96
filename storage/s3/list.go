package s3

import (
	"context"
	"iter"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/qilbee-tools/platform/storage"
)

// Names implements storage.Blobs. It leaves out objects whose keys are no blob's.
func (b *Blobs) Names(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for object, err := range b.objects(ctx, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
			if err != nil {
				yield("", b.failure("list", b.prefix, err))
				return
			}
			name := strings.TrimPrefix(object.Key, b.prefix)
			if storage.CheckBlobName(name) == nil && !yield(name, nil) {
				return
			}
		}
	}
}

// objects ends in an error if ctx ends, where the library's list would seem complete.
func (b *Blobs) objects(ctx context.Context, options minio.ListObjectsOptions) iter.Seq2[minio.ObjectInfo, error] {
	return func(yield func(minio.ObjectInfo, error) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.bucket, options) {
			if !yield(object, object.Err) {
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(minio.ObjectInfo{}, err)
		}
	}
}

// list returns the entries of exactly one key.
func (b *Blobs) list(
	ctx context.Context, key string, options minio.ListObjectsOptions,
) (entries []minio.ObjectInfo, _ error) {
	options.Prefix = key
	for object, err := range b.objects(ctx, options) {
		if err != nil {
			return nil, err
		}
		if object.Key == key {
			entries = append(entries, object)
		}
	}
	return entries, nil
}
