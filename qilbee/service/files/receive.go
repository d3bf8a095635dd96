package files

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// Arrival is a file whose bytes are about to come.
type Arrival struct {
	In contracts.Namespace
	contracts.Content
	Holder Holder
	// Also adds to the commit that stores the file, or refuses it.
	Also func(tx *storage.Tx) error
}

// Receive makes some bytes durable, and then commits their file with its hold.
// Only an upload is refused for the tenant's quota: a call that has run must be able to settle.
func (s Service) Receive(ctx context.Context, a Arrival, content io.Reader) error {
	if err := s.checkUploadFits(ctx, a); err != nil {
		return err
	}
	store := s.Gate.Store
	now, err := storage.Now(ctx, store)
	if err != nil {
		return err
	}
	// The blob's record comes first, so that the bytes are removed if this server dies.
	row := blobs.New(everywhere, storage.NewID(), blob{InBucket: s.ownsBucket()})
	row.Rank = removalRank(a.In, now)
	writing, err := lease.Claim(ctx, store, row, leaseTerm)
	if err != nil {
		return errors.Join(storage.ErrUnavailable, err)
	}
	backEnd, _ := s.backEnd(row.Value) // it is the one that this server has
	source := &source{Reader: digest.Verified(content, a.Size, a.Digest)}
	put := func(ctx context.Context) error { return backEnd.Put(ctx, row.Key.ID, a.Size, source) }
	err = source.failureOr(explain(writing.Hold(ctx, put, nil)))
	if err == nil && a.Size == 0 && a.Digest != digest.Bytes(nil) { // a back end need not read an empty one
		err = digest.ErrMismatch
	}
	if err == nil {
		s.noteIfLost(ctx, a)
		err = storage.Transact(ctx, store, func(tx *storage.Tx) error { return s.stageFile(ctx, tx, a, writing.Row) })
	}
	if err != nil {
		// This does nothing if the commit took effect after all.
		_ = writing.Postpone(context.WithoutCancel(ctx), 0)
	}
	return err
}

// ownsBucket reports whether there is one to write to. A copy of the database would leave there what no erasure finds.
func (s Service) ownsBucket() bool {
	return s.Bucket != nil && s.Restores.Halted() == nil && !s.Restores.RunsAsCopy()
}

// noteIfLost keeps a call's only copy of a file from being dropped for a blob that is gone, as after a
// restore. An upload can be sent again, and the time that this takes would tell whether the scope has the file.
func (s Service) noteIfLost(ctx context.Context, a Arrival) {
	if a.Holder.kind == uploads {
		return
	}
	if stored, err := s.open(ctx, a.In, a.Digest); err == nil { // which marks it otherwise
		_ = stored.Close() // it was not even read
	}
}

func (s Service) checkUploadFits(ctx context.Context, a Arrival) error {
	if a.Holder.kind != uploads {
		return nil
	}
	return filequota.CheckRoom(ctx, s.Gate.Store, s.Quota, a.In.Tenant, a.Size)
}

// stageFile stages a blob that has been written, as its file's or, if the scope has a sound one, for removal.
func (s Service) stageFile(ctx context.Context, tx *storage.Tx, a Arrival, written storage.Row[blob]) error {
	store := s.Gate.Store
	current, err := blobs.Get(ctx, store, everywhere, written.Key.ID)
	if err != nil {
		return err
	}
	if current.Version != written.Version {
		return contracts.Unavailable.Retryf("storing the file was interrupted")
	}
	if err := s.checkUploadFits(ctx, a); err != nil {
		return err
	}
	file, err := records.SalvageOne(ctx, store, a.In, a.Digest.Hex())
	if err != nil {
		return err
	}
	if old := file.Value; old.Blob == "" || old.Damaged {
		if err := s.stageRemoval(ctx, tx, old.Blob, written.Rank); err != nil {
			return err
		}
		file.Value = record{Size: a.Size, Blob: written.Key.ID, Counted: old.Counted}
		written.Due, written.Rank = never, ""
	} else {
		written.Due = tx.Now
	}
	if !file.Value.Counted && slices.Contains(counted, a.Holder.kind) {
		file.Value.Counted = true
		if err := filequota.Add(ctx, store, tx, a.In.Tenant, a.Size); err != nil {
			return err
		}
	}
	written.Put(tx)
	file.Put(tx)
	if err := s.In(a.In).stageOne(ctx, tx, a.Holder, a.Digest); err != nil {
		return err
	}
	return a.Also(tx)
}
