package trialrun

import (
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

var errUnaccounted = errors.New(
	"an attempt has no journal, its accounting is incomplete, or a safety signal is pending",
)

// archive goes through a page of the hot set. A job whose effects are not all known keeps its slot.
func (s *scheduler) archive(ctx context.Context) error {
	if !s.Automation.Archive {
		return nil
	}
	hot, err := s.hotJobs(ctx, s.state().ArchiveCursor)
	for _, job := range hot[:min(len(hot), PageSize)] {
		s.state().ArchiveCursor = job.Value.Slot
		if !job.Value.Stage.Terminal() {
			continue
		}
		switch err := s.evict(ctx, job); {
		case errors.Is(err, errUnaccounted) || errors.Is(err, storage.ErrCorrupt):
			s.block(ctx, "learning_archive_has_unresolved_dispatch_or_receipt", err)
		case err != nil:
			return err
		default:
			s.done.Archived++
		}
	}
	return err
}

// evict takes a job out of the hot set only after reading its snapshot back. A
// snapshot that an interrupted pass left is used as it is.
func (s *scheduler) evict(ctx context.Context, job trialstore.JobRow) error {
	fresh, err := s.snapshot(ctx, job.Value)
	if err != nil {
		return err
	}
	err = s.commit(ctx, func(tx *storage.Tx) error {
		return trialstore.Snapshots.Keep(ctx, s.gate.Store, tx, s.Namespace, job.Key.ID, fresh)
	})
	if err != nil {
		return err
	}
	stored, err := trialstore.Snapshots.Get(ctx, s.gate.Store, s.Namespace, job.Key.ID)
	if err != nil {
		return err
	}
	if err := storage.Verify(stored.Key, stored.Value.Snapshot, stored.Value.Digest); err != nil {
		return err
	}
	return s.commit(ctx, func(tx *storage.Tx) error {
		s.state().Hot = slices.DeleteFunc(slices.Clone(s.state().Hot), func(n int) bool { return n == job.Value.Slot })
		job.Value.Snapshot = stored.Value.Digest
		job.Put(tx)
		return nil
	})
}

// snapshot gathers a job's evidence, and verifies each journal behind it.
func (s *scheduler) snapshot(ctx context.Context, job learning.Job) (a trialstore.Archive, err error) {
	if a.Snapshot.Enrollment, err = s.store.Enrollment(ctx, job); err != nil {
		return a, err
	}
	if a.Snapshot.Report, err = s.store.Report(ctx, job); err != nil {
		return a, err
	}
	if !learning.Accounted(a.Snapshot.Report) {
		return a, errUnaccounted
	}
	for _, receipt := range a.Snapshot.Report.Receipts {
		if _, err := s.store.Journal(ctx, job.Slot, receipt.Attempt, receipt.Journal); err != nil {
			return a, err
		}
	}
	a.Digest, err = digest.Of(a.Snapshot)
	return a, err
}
