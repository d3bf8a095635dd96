package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// chunkReader holds one chunk at a time.
type chunkReader struct {
	ctx          context.Context //nolint:containedctx // Read has none of its own
	store        Store
	name         string
	next, chunks int
	unread       []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.next == r.chunks {
			return 0, io.EOF
		}
		chunk, err := r.store.Get(r.ctx, chunkKey(r.name, r.next))
		switch {
		case errors.Is(err, ErrNotFound), err == nil && len(chunk.Value) == 0:
			return 0, fmt.Errorf("chunk %d of blob %q: %w", r.next, r.name, ErrNotFound)
		case err != nil:
			return 0, blobError("read", r.name, err)
		}
		r.unread, r.next = chunk.Value, r.next+1
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (*chunkReader) Close() error { return nil }
