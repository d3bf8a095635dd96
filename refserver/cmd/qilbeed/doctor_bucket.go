package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/qilbee-tools/platform/storage"
)

func checkBucket(ctx context.Context, blobs storage.Blobs) error {
	if err := tryBlob(ctx, blobs, "doctor-"+storage.NewID()); err != nil {
		return fmt.Errorf("%w\ncheck that the bucket exists, the settings under [bucket], "+
			"and the key's permissions, which docs/guides/deploy.md lists", err)
	}
	return nil
}

// tryBlob puts, gets and deletes a blob.
func tryBlob(ctx context.Context, blobs storage.Blobs, name string) error {
	if err := blobs.Put(ctx, name, int64(len(name)), strings.NewReader(name)); err != nil {
		return err
	}
	stored, err := readBlob(ctx, blobs, name)
	if err == nil && stored != name {
		err = errors.New("it gave back other bytes than were put")
	}
	if err := errors.Join(err, blobs.Delete(ctx, name)); err != nil {
		return err
	}
	switch _, err := readBlob(ctx, blobs, name); {
	case err == nil:
		return errors.New("it still has an object that was deleted")
	case !errors.Is(err, storage.ErrNotFound):
		return err
	}
	return nil
}

func readBlob(ctx context.Context, blobs storage.Blobs, name string) (string, error) {
	blob, err := blobs.Get(ctx, name)
	if err != nil {
		return "", err
	}
	defer blob.Close()
	content, err := io.ReadAll(io.LimitReader(blob, 1<<10))
	return string(content), err
}
