package storage

import (
	"context"
	"errors"
	"fmt"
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
	// It reads content to its end before the blob appears, and fails as Exactly does if the size is wrong.
	Put(ctx context.Context, name string, size int64, content io.Reader) error

	// Get opens a blob whose Put has succeeded. It fails with ErrNotFound if there is none, or it was deleted.
	Get(ctx context.Context, name string) (io.ReadCloser, error)

	// Delete removes all that any Put has left under a name, for good. It succeeds if there is nothing.
	// A Put that is still running fails, unless it has stored nothing yet.
	Delete(ctx context.Context, name string) error

	// Names lists the blobs, in any order.
	Names(ctx context.Context) iter.Seq2[string, error]
}

// CheckBlobName refuses a name that could lead out of a back end's own prefix.
func CheckBlobName(name string) error {
	if !secretNamePattern.MatchString(name) {
		return fmt.Errorf("%w: %q is not a blob's name", ErrUnavailable, name)
	}
	return nil
}

// ErrTooLong means that content went on past its size.
var ErrTooLong = errors.New("the content is longer than its size")

// Exactly reads content that must have a size, and fails with io.ErrUnexpectedEOF or ErrTooLong if it has another.
// It yields the last bytes only once content has ended, so that a check which fails there leaves no whole copy.
func Exactly(content io.Reader, size int64) io.Reader {
	return &exactReader{content: content, left: size}
}

type exactReader struct {
	content io.Reader
	left    int64
	err     error
}

func (r *exactReader) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.left > 0 {
		n, err = r.content.Read(p[:min(int64(len(p)), r.left)])
		r.left -= int64(n)
	}
	switch {
	case r.left > 0 && err == io.EOF:
		err = io.ErrUnexpectedEOF
	case r.left <= 0 && err == nil:
		if _, err = io.ReadFull(r.content, make([]byte, 1)); err == nil {
			err = ErrTooLong
		}
	}
	r.err = err
	if err != nil && err != io.EOF {
		return 0, err
	}
	return n, err
}
