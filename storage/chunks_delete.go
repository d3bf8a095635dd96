package storage

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
)

// chunksPerBlank is how many chunks one commit blanks.
const chunksPerBlank = 2

// Delete blanks a blob's records, since none is ever deleted.
func (b storeBlobs) Delete(ctx context.Context, name string) error {
	if err := CheckBlobName(name); err != nil {
		return err
	}
	// Even an absent header is written, to stop a Put that has yet to commit.
	err := Transact(ctx, b.store, func(tx *Tx) error {
		header, err := blobHeaders.SalvageOne(ctx, b.store, contracts.Namespace{}, name)
		Row[blobHeader]{Key: header.Key, Version: header.Version}.Put(tx)
		tx.Scrub()
		return err
	})
	if err == nil {
		err = b.blankUnread(ctx, name)
	}
	if errors.Is(err, ErrConflict) {
		err = b.blankRest(ctx, name)
	}
	return blobError("delete", name, err)
}

// blankUnread blanks chunks in order without reading them. It ends with ErrConflict at one that is absent or blank.
func (b storeBlobs) blankUnread(ctx context.Context, name string) error {
	for first := 0; ; first += chunksPerBlank {
		var tx Tx
		tx.Scrub()
		for i := range chunksPerBlank {
			tx.change.Writes = append(tx.change.Writes, Record{Key: chunkKey(name, first+i), Version: 1})
		}
		if err := b.commit(ctx, &tx); err != nil {
			return err
		}
	}
}

// blankRest finds chunks by a scan and not by the header, so that a damaged blob can be erased too.
func (b storeBlobs) blankRest(ctx context.Context, name string) error {
	for q := (Query{Index: ByID, Prefix: name + ".", Limit: chunksPerBlank}); ; {
		chunks, err := blobHeaders.records(ctx, b.store, q)
		if err != nil || len(chunks) == 0 {
			return err
		}
		var tx Tx
		tx.Scrub()
		for _, chunk := range chunks {
			if len(chunk.Value) > 0 {
				tx.change.Writes = append(tx.change.Writes, Record{Key: chunk.Key, Version: chunk.Version})
			}
		}
		switch err := b.commit(ctx, &tx); {
		case err == nil:
			q.After = chunks[len(chunks)-1].ID
		case !errors.Is(err, ErrConflict):
			return err
		}
	}
}
