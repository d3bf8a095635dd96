package s3_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/s3"
	"github.com/qilbee-tools/platform/storage/s3/s3test"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, config s3.Config) *s3.Blobs {
	t.Helper()
	blobs, err := s3.New(config)
	check(t, err)
	return blobs
}

func put(ctx context.Context, blobs *s3.Blobs, name, content string) error {
	return blobs.Put(ctx, name, int64(len(content)), strings.NewReader(content))
}

// twoParts is too large for one request.
var twoParts = strings.Repeat("x", 5<<20+1)

// expectFailure tries each operation.
func expectFailure(ctx context.Context, t *testing.T, config s3.Config, want error, says string) {
	t.Helper()
	blobs := open(t, config)
	_, errGet := blobs.Get(ctx, "a")
	var errNames error
	for _, err := range blobs.Names(ctx) {
		errNames = err
	}
	for operation, err := range map[string]error{
		"Get": errGet, "Names": errNames, "Delete": blobs.Delete(ctx, "a"),
		"Put": put(ctx, blobs, "b", "x"), "Put in parts": put(ctx, blobs, "c", twoParts),
	} {
		if !errors.Is(err, want) || errors.Is(err, storage.ErrNotFound) ||
			errors.Is(
				err,
				storage.ErrFull,
			) != errors.Is(
				want,
				storage.ErrFull,
			) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s = %v, want %v and %q", operation, err, want, says)
		} else if text := err.Error(); strings.Contains(text, config.AccessKeyID) ||
			strings.Contains(text, config.SecretAccessKey) {
			t.Errorf("%s shows a credential: %v", operation, err)
		}
	}
}

func TestSeaweedFS(t *testing.T) {
	t.Parallel()
	server := s3test.Start(t)
	admin := minio.Core{Client: server.Admin}
	keys := func(t *testing.T, bucket string) (keys []string) {
		everything := minio.ListObjectsOptions{Recursive: true, WithVersions: true}
		for object := range admin.ListObjectsIter(t.Context(), bucket, everything) {
			check(t, object.Err)
			keys = append(keys, object.Key)
		}
		for upload := range admin.ListIncompleteUploads(t.Context(), bucket, "", true) {
			check(t, upload.Err)
			keys = append(keys, upload.Key)
		}
		return keys
	}

	t.Run("Contract", func(t *testing.T) {
		storagetest.Blobs(t, func(t *testing.T) func() storage.Blobs {
			config := server.Bucket(t)
			config.Prefix, config.Region = "a/prefix", ""
			return func() storage.Blobs { return open(t, config) }
		})
	})

	t.Run("APrefixKeepsToItsFolder", func(t *testing.T) {
		config := server.Bucket(t)
		check(t, put(t.Context(), open(t, config), "one-more/a", "x"))
		_, err := server.Admin.PutObject(t.Context(), config.Bucket, "one/notes.txt", nil, 0, minio.PutObjectOptions{})
		check(t, err)
		config.Prefix = "one/"
		blobs := open(t, config)
		check(t, put(t.Context(), blobs, "b", "x"))
		for name, err := range blobs.Names(t.Context()) {
			if err != nil || name != "b" {
				t.Errorf("Names gave %q, %v", name, err)
			}
		}
		if got := keys(t, config.Bucket); !slices.Contains(got, "one/b") {
			t.Errorf("the bucket has %q", got)
		}
	})

	t.Run("DeleteLeavesNoVersionAndNoPart", func(t *testing.T) {
		ctx, config := t.Context(), server.Bucket(t)
		blobs := open(t, config)
		check(t, put(ctx, blobs, "a", "from before versioning"))
		check(t, admin.EnableVersioning(ctx, config.Bucket))
		check(t, put(ctx, blobs, "a", "from a request that was repeated"))
		check(t, admin.RemoveObject(ctx, config.Bucket, "a", minio.RemoveObjectOptions{}))
		check(t, put(ctx, blobs, "a", twoParts))
		check(t, put(ctx, blobs, "ab", "another's"))
		// This is what a server leaves when it is killed.
		upload, err := admin.NewMultipartUpload(ctx, config.Bucket, "a", minio.PutObjectOptions{})
		check(t, err)
		part := strings.NewReader("x")
		_, err = admin.PutObjectPart(ctx, config.Bucket, "a", upload, 1, part, 1, minio.PutObjectPartOptions{})
		check(t, err)
		if got := keys(t, config.Bucket); len(got) != 6 {
			t.Errorf("at first the bucket has %q", got)
		}
		check(t, blobs.Delete(ctx, "a"))
		if got := keys(t, config.Bucket); !slices.Equal(got, []string{"ab"}) {
			t.Errorf("the bucket still has %q", got)
		}
	})

	t.Run("DeleteStopsAnUpload", func(t *testing.T) {
		config := server.Bucket(t)
		blobs := open(t, config)
		content, sender := io.Pipe()
		go func() {
			io.WriteString(sender, twoParts)
			sender.CloseWithError(blobs.Delete(t.Context(), "a"))
		}()
		err := blobs.Put(t.Context(), "a", int64(len(twoParts)), content)
		if got := keys(t, config.Bucket); !errors.Is(err, storage.ErrUnavailable) || len(got) > 0 {
			t.Errorf("Put = %v, and left %q", err, got)
		}
	})

	t.Run("Absent", func(t *testing.T) {
		config := server.Bucket(t)
		config.Bucket = "absent"
		expectFailure(t.Context(), t, config, storage.ErrUnavailable, "in bucket absent: the service answered 40")
	})

	t.Run("Forbidden", func(t *testing.T) {
		config := server.Bucket(t)
		config.SecretAccessKey = "not-the-secret"
		expectFailure(t.Context(), t, config, storage.ErrUnavailable, "SignatureDoesNotMatch")
	})

	t.Run("Cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		expectFailure(ctx, t, server.Bucket(t), storage.ErrUnavailable, "canceled")
	})

	t.Run("DownAndUp", func(t *testing.T) {
		config := server.Bucket(t)
		blobs := open(t, config)
		check(t, put(t.Context(), blobs, "a", "kept"))
		server.Stop()
		expectFailure(t.Context(), t, config, storage.ErrUnavailable, "connection refused")
		server.Resume()
		if names := maps.Collect(blobs.Names(t.Context())); !maps.Equal(names, map[string]error{"a": nil}) {
			t.Errorf("Names = %v", names)
		}
	})
}
