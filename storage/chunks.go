package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/qilbee-tools/platform/contracts"
)

// BlobChunks is the kind of every record that StoreBlobs writes, all in the empty namespace. A blob has a
// header under its name, and chunks under NAME.0, NAME.1 and so on. Their values are raw bytes, not JSON.
const BlobChunks = "blob_chunk"

const (
	// chunkBytes is one commit's worth, and so bounds how long another commit waits behind a blob.
	chunkBytes = 512 << 10
	// chunksPerBlank is how many chunks one commit of Delete blanks.
	chunksPerBlank = 8
	namesPerScan   = 500
)

// blobHeader is written with every change to a blob's chunks. So it always counts
// them, and a Put cannot add one after Delete has begun. Only a whole blob's has a rank.
type blobHeader struct {
	// Chunks is how many hold bytes.
	Chunks int `json:"chunks,omitempty"`
}

const blobHeaders Table[blobHeader] = BlobChunks

func chunkKey(name string, index int) Key {
	return Key{Kind: BlobChunks, ID: fmt.Sprintf("%s.%d", name, index)}
}

// StoreBlobs keeps blobs in the records of a store, so that they need no other service, and its backups have them.
func StoreBlobs(store Store) Blobs { return storeBlobs{store} }

type storeBlobs struct{ store Store }

func (b storeBlobs) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	if err := CheckBlobName(name); err != nil {
		return err
	}
	content = Exactly(content, size)
	header := blobHeaders.New(contracts.Namespace{}, name, blobHeader{})
	buffer := make([]byte, min(max(size, 0), chunkBytes))
	if len(buffer) == 0 {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
	}
	for left := size; header.Rank == ""; header.Version++ {
		var tx Tx
		if left > 0 {
			chunk := buffer[:min(left, chunkBytes)]
			if _, err := io.ReadFull(content, chunk); err != nil {
				return err
			}
			tx.change.Writes = []Record{{Key: chunkKey(name, header.Value.Chunks), Value: chunk}}
			header.Value.Chunks++
			left -= int64(len(chunk))
		}
		if left <= 0 {
			header.Rank = name
		}
		header.Put(&tx)
		if err := b.commit(ctx, &tx); errors.Is(err, ErrConflict) {
			return fmt.Errorf("%w: blob %q was deleted, or put before", ErrUnavailable, name)
		} else if err != nil {
			return blobError("put", name, err)
		}
	}
	return nil
}

// commit stops a blob's many commits when ctx ends, which Apply does not.
func (b storeBlobs) commit(ctx context.Context, tx *Tx) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return tx.Commit(ctx, b.store)
}

func (b storeBlobs) header(ctx context.Context, name string) (Row[blobHeader], error) {
	if err := CheckBlobName(name); err != nil {
		return Row[blobHeader]{}, err
	}
	header, err := blobHeaders.Get(ctx, b.store, contracts.Namespace{}, name)
	if err != nil {
		return header, blobError("read", name, err)
	}
	return header, nil
}

func (b storeBlobs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	header, err := b.header(ctx, name)
	if err != nil {
		return nil, err
	}
	if header.Rank == "" {
		return nil, ErrNotFound
	}
	return &chunkReader{ctx: ctx, store: b.store, name: name, chunks: header.Value.Chunks}, nil
}

// Delete blanks the chunks from the last to the first. It writes a header even if there is
// none, or nothing to blank, to stop a Put that has yet to commit and to repeat a failed scrub.
func (b storeBlobs) Delete(ctx context.Context, name string) error {
	for {
		header, err := b.header(ctx, name)
		if err != nil {
			return err
		}
		var tx Tx
		keep := max(0, header.Value.Chunks-chunksPerBlank)
		for index := keep; index < header.Value.Chunks; index++ {
			tx.change.Writes = append(tx.change.Writes, Record{Key: chunkKey(name, index), Version: 1})
		}
		header.Value.Chunks, header.Rank = keep, ""
		header.Put(&tx)
		tx.Scrub()
		switch err := b.commit(ctx, &tx); {
		case errors.Is(err, ErrConflict):
		case err != nil:
			return blobError("delete", name, err)
		case keep == 0:
			return nil
		}
	}
}

func (b storeBlobs) Names(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for after := ""; ; {
			headers, err := blobHeaders.records(ctx, b.store, Query{Index: ByRank, After: after, Limit: namesPerScan})
			if err != nil {
				yield("", err)
				return
			}
			for _, header := range headers {
				if after = header.Rank; !yield(header.ID, nil) {
					return
				}
			}
			if len(headers) < namesPerScan {
				return
			}
		}
	}
}

// blobError makes an error one of those that Blobs allows.
func blobError(verb, name string, err error) error {
	if !errors.Is(err, ErrUnavailable) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return fmt.Errorf("%s blob %q: %w", verb, name, err)
}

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
