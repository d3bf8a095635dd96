package files

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// blobs are by their names, which are random, so that no upload races the removal of an earlier copy. One that is
// no file's is due for removal. A server that is writing one keeps putting that off.
const blobs storage.Table[blob] = "blob"

// orphanGrace leaves time to find that the wrong backup was restored.
const orphanGrace = 7 * 24 * time.Hour

var (
	everywhere contracts.Namespace
	never      time.Time
)

type blob struct {
	// InBucket keeps a blob readable that the database got before there was a bucket.
	InBucket bool `json:"in_bucket,omitzero"`
	Removed  bool `json:"removed,omitzero"`
}

// removalRank lists a blob or a release among a scope's unfinished removals, for which an erasure waits.
func removalRank(in contracts.Namespace, since time.Time) string {
	return removalPrefix(in) + storage.Rank(since)
}

func removalPrefix(in contracts.Namespace) string { return in.Tenant + "/" + in.Scope + "/" }

func (s Service) backEnd(b blob) (storage.Blobs, error) {
	switch {
	case !b.InBucket:
		return storage.StoreBlobs(s.Gate.Store), nil
	case s.Bucket == nil:
		return nil, fmt.Errorf("%w: a file is in a bucket, and none is configured", storage.ErrUnavailable)
	}
	return s.Bucket, nil
}

// explain adds a refusal to a back end's error, which otherwise would blame the database.
func explain(err error) error {
	switch {
	case errors.Is(err, storage.ErrFull):
		const message = "the server's storage for files is full"
		return errors.Join(&contracts.Error{Code: contracts.DiskFull, Message: message, RetryAfter: time.Minute}, err)
	case errors.Is(err, storage.ErrUnavailable):
		const message = "the server's storage for files is unavailable; its log has the cause"
		return errors.Join(contracts.Unavailable.Retryf(message), err)
	}
	return err
}

// stageRemoval makes a blob due, if there is a name. It takes the rank of the work that led to it.
func (s Service) stageRemoval(ctx context.Context, tx *storage.Tx, name, rank string) error {
	if name == "" {
		return nil
	}
	row, err := blobs.SalvageOne(ctx, s.Gate.Store, everywhere, name)
	if row.Damage != nil || !row.Exists() {
		row.Value.InBucket = s.Bucket != nil
	}
	row.Due, row.Rank = tx.Now, rank+"/"+name
	row.Put(tx)
	return err
}

func (s Service) removeBlob(ctx context.Context, job *lease.Lease[blob]) error {
	if s.Restores.CheckRestorePending(ctx) != nil {
		return job.Postpone(ctx, time.Second)
	}
	if job.Row.Value.InBucket && s.Restores.RunsAsCopy() {
		s.Gate.Log.WarnContext(ctx, "a file stays in the bucket, since this database is a copy: "+
			"if it is the real one, run qilbeed restore --acknowledge", "blob", job.Row.Key.ID)
		return job.Postpone(ctx, time.Minute)
	}
	backEnd, err := s.backEnd(job.Row.Value)
	if err != nil {
		return err
	}
	name := job.Row.Key.ID
	if err := job.Hold(ctx, func(ctx context.Context) error { return backEnd.Delete(ctx, name) }, nil); err != nil {
		return err
	}
	return finish(ctx, job, blob{Removed: true})
}

// finish ends a job, and takes it off the list of unfinished removals.
func finish[T any](ctx context.Context, job *lease.Lease[T], value T) error {
	rank := job.Row.Rank
	defer func() { job.Row.Rank = rank }() // after a failure, the runner stores the row again
	job.Row.Rank = ""
	return job.Finish(ctx, func(*storage.Tx) (T, error) { return value, nil })
}

// RemoveOrphans is for after a restore. It finds the blobs in the bucket whose
// records were lost, which no erasure could reach, and has them removed in a week.
func (s Service) RemoveOrphans(ctx context.Context) (found int, _ error) {
	if s.Bucket == nil {
		return 0, nil
	}
	for name, err := range s.Bucket.Names(ctx) {
		if err != nil {
			return found, err
		}
		if uuid.Validate(name) != nil {
			continue
		}
		isOrphan := false
		err := storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) error {
			row, err := blobs.SalvageOne(ctx, s.Gate.Store, everywhere, name)
			isOrphan = !row.Exists()
			if err == nil && isOrphan {
				row.Value.InBucket, row.Due = true, tx.Now.Add(orphanGrace)
				row.Put(tx)
			}
			return err
		})
		if err != nil {
			return found, err
		}
		if isOrphan {
			found++
		}
	}
	return found, nil
}
