package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
)

// BlobChunks is the kind of every record that StoreBlobs writes, all in the empty namespace. A blob has a
// header under its name, and chunks under NAME.0, NAME.1 and so on. A chunk's value is raw bytes, not JSON.
const BlobChunks = "blob_chunk"

const (
	// chunkBytes is one commit's worth. Less would wait for the disk more often, and more would hold up other commits.
	chunkBytes   = 1 << 20
	namesPerScan = 500
)

// blobHeader guards the commit of each chunk, so that a Put adds none after Delete has
// replaced it. It has a rank, the blob's name, from the last chunk until the deletion.
type blobHeader struct {
	Chunks int `json:"chunks,omitempty"`
}

const blobHeaders Table[blobHeader] = BlobChunks

func chunkKey(name string, index int) Key {
	return Key{Kind: BlobChunks, ID: fmt.Sprintf("%s.%d", name, index)}
}

// StoreBlobs keeps blobs in the records of a store, so that they need no other service, and its backups have them.
func StoreBlobs(store Store) Blobs { return storeBlobs{store} }

type storeBlobs struct{ store Store }

// Put reads each chunk while it commits the one before.
func (b storeBlobs) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	if err := CheckBlobName(name); err != nil {
		return err
	}
	content = Exactly(content, size)
	header := blobHeaders.New(contracts.Namespace{}, name, blobHeader{int((size + chunkBytes - 1) / chunkBytes)})
	if size <= 0 {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
		return b.putChunk(ctx, header, 0, nil)
	}
	var committing errgroup.Group
	chunk, spare := make([]byte, min(size, chunkBytes)), make([]byte, min(max(size-chunkBytes, 0), chunkBytes))
	for index := range header.Value.Chunks {
		filled := chunk[:min(size-int64(index)*chunkBytes, chunkBytes)]
		_, errRead := io.ReadFull(content, filled)
		if err := committing.Wait(); errRead != nil || err != nil {
			return errors.Join(errRead, err)
		}
		committing.Go(func() error { return b.putChunk(ctx, header, index, filled) })
		chunk, spare = spare, chunk
	}
	return committing.Wait()
}

// putChunk creates the header with the first chunk, and ranks it with the last.
func (b storeBlobs) putChunk(ctx context.Context, header Row[blobHeader], index int, chunk []byte) error {
	var tx Tx
	name := header.Key.ID
	if len(chunk) > 0 {
		tx.change.Writes = []Record{{Key: chunkKey(name, index), Value: chunk}}
	}
	if index > 0 {
		header.Version = 1
	}
	switch {
	case index >= header.Value.Chunks-1:
		header.Rank = name
		header.Put(&tx)
	case index == 0:
		header.Put(&tx)
	default:
		header.Guard(&tx)
	}
	err := b.commit(ctx, &tx)
	if errors.Is(err, ErrConflict) {
		err = errors.New("it was deleted, or put before")
	}
	return blobError("put", name, err)
}

// commit stops a blob's many commits when ctx ends, which Apply does not.
func (b storeBlobs) commit(ctx context.Context, tx *Tx) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return tx.Commit(ctx, b.store)
}

func (b storeBlobs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := CheckBlobName(name); err != nil {
		return nil, err
	}
	header, err := blobHeaders.Get(ctx, b.store, contracts.Namespace{}, name)
	switch {
	case err != nil:
		return nil, blobError("read", name, err)
	case header.Rank == "":
		return nil, ErrNotFound
	}
	return &chunkReader{ctx: ctx, store: b.store, name: name, chunks: header.Value.Chunks}, nil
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
				after = header.Rank
				if !yield(header.ID, nil) {
					return
				}
			}
			if len(headers) < namesPerScan {
				return
			}
		}
	}
}

// blobError makes an error, if any, one of those that Blobs allows.
func blobError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, ErrUnavailable) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return fmt.Errorf("%s blob %q: %w", verb, name, err)
}
