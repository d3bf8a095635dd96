package s3

import (
	"context"

	"github.com/minio/minio-go/v7"
)

// Delete implements storage.Blobs. It aborts uploads first, so that none completes after the versions are listed.
func (b *Blobs) Delete(ctx context.Context, name string) error {
	key, err := b.key(name)
	if err != nil {
		return err
	}
	err = b.client.RemoveIncompleteUpload(ctx, b.bucket, key)
	if err == nil || hasCode(err, minio.NoSuchUpload) {
		err = b.removeVersions(ctx, key)
	}
	return b.failure("delete", key, err)
}

// removeVersions names each, since in a versioned bucket a plain deletion only hides the object.
func (b *Blobs) removeVersions(ctx context.Context, key string) error {
	versions, err := b.list(ctx, key, minio.ListObjectsOptions{WithVersions: true})
	if hasCode(err, minio.NotImplemented) { // the service keeps no versions
		return b.client.RemoveObject(ctx, b.bucket, key, minio.RemoveObjectOptions{})
	}
	for _, version := range versions {
		err := b.client.RemoveObject(ctx, b.bucket, key, minio.RemoveObjectOptions{VersionID: version.VersionID})
		if err != nil && !hasCode(err, minio.NoSuchVersion) {
			return err
		}
	}
	return err
}
