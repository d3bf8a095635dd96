package storage

import (
	"context"
	"io"
	"iter"
)

// Blobs keeps the bytes of files, which may be far larger than memory. Its methods are safe for
// concurrent use. A name is as a secret's is. Each is put at most once, and never again after it is deleted.
//
// An error that comes from a reader is returned so that errors.Is finds it. Any other
// is ErrNotFound, ErrFull if there is no room, or else ErrUnavailable. Package storagetest checks a back end.
type Blobs interface {
	// Put stores exactly size bytes. On nil they survive a crash or a power loss. After an
	// error or a crash, a part of them may take up room until the name is deleted.
	Put(ctx context.Context, name string, size int64, content io.Reader) error

	// Get opens a blob whose Put has succeeded. It fails with ErrNotFound if there is none, or it was deleted.
	Get(ctx context.Context, name string) (io.ReadCloser, error)

	// Delete removes all that any Put has left under a name, for good. It succeeds if there is nothing.
	Delete(ctx context.Context, name string) error

	// Names lists the blobs, in any order.
	Names(ctx context.Context) iter.Seq2[string, error]
}
