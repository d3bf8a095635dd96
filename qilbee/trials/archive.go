package trials

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

// Snapshot is a job as it was when it was archived.
type Snapshot struct {
	Enrollment learning.Enrollment      `json:"enrollment"`
	Report     contracts.LearningReport `json:"report"`
}

type sealed struct {
	Digest   digest.Digest `json:"digest"`
	Snapshot Snapshot      `json:"snapshot"`
}

var errUnaccounted = errors.New(
	"an attempt has no journal, its accounting is incomplete, or a safety signal is pending",
)

// archive goes through a page of the hot set. A job whose effects are not all known keeps its slot.
func (p *pass) archive(ctx context.Context) error {
	if !p.Automation.Archive {
		return nil
	}
	hot, err := p.hot(ctx, p.desk().ArchiveCursor)
	for _, job := range hot[:min(len(hot), pageSize)] {
		if p.desk().ArchiveCursor = job.Value.Slot; !job.Value.Stage.Terminal() {
			continue
		}
		switch err := p.evict(ctx, job); {
		case errors.Is(err, errUnaccounted) || errors.Is(err, storage.ErrCorrupt):
			p.block(ctx, "learning_archive_has_unresolved_dispatch_or_receipt", err)
		case err != nil:
			return err
		default:
			p.done.Archived++
		}
	}
	return err
}

// evict takes a job out of the hot set only after reading its snapshot back. A
// snapshot that an interrupted pass left is used as it is.
func (p *pass) evict(ctx context.Context, job storage.Row[learning.Job]) error {
	fresh, err := p.seal(ctx, job.Value)
	if err != nil {
		return err
	}
	err = p.commit(
		ctx, func(tx *storage.Tx) error { return snapshots.Keep(ctx, p.store, tx, p.Namespace, job.Key.ID, fresh) },
	)
	if err != nil {
		return err
	}
	stored, err := snapshots.Get(ctx, p.store, p.Namespace, job.Key.ID)
	if err := cmp.Or(err, storage.Verify(stored.Key, stored.Value.Snapshot, stored.Value.Digest)); err != nil {
		return err
	}
	return p.commit(ctx, func(tx *storage.Tx) error {
		p.desk().Hot = slices.DeleteFunc(
			slices.Clone(p.desk().Hot), func(slot int) bool { return slot == job.Value.Slot },
		)
		job.Value.Snapshot = stored.Value.Digest
		job.Put(tx)
		return nil
	})
}

// seal gathers a job's evidence, and verifies each journal behind it.
func (p *pass) seal(ctx context.Context, job learning.Job) (sealed, error) {
	enrollment, errPlan := p.enrollment(ctx, p.Namespace, job)
	report, errReport := p.report(ctx, p.Namespace, job)
	err := cmp.Or(errPlan, errReport)
	if err != nil || !learning.Accounted(report) {
		return sealed{}, cmp.Or(err, errUnaccounted)
	}
	for _, receipt := range report.Receipts {
		_, errJournal := p.journal(ctx, p.Namespace, job.Slot, receipt)
		err = cmp.Or(err, errJournal)
	}
	snapshot := Snapshot{enrollment, report}
	sum, errDigest := digest.Of(snapshot)
	return sealed{sum, snapshot}, cmp.Or(err, errDigest)
}

// ArchiveReplay returns a job's verified snapshot. Its Report may since have gained a revocation, and this never does.
func (r *Runtime) ArchiveReplay(ctx context.Context, in contracts.Namespace, jobID string) (Snapshot, error) {
	job, err := r.job(ctx, in, jobID)
	if err != nil || job.Value.Snapshot == "" {
		return Snapshot{}, cmp.Or(err, contracts.StillOpen.Errorf("job %q is not archived", jobID))
	}
	stored, err := snapshots.Get(ctx, r.store, in, job.Key.ID)
	return stored.Value.Snapshot, cmp.Or(err, storage.Verify(stored.Key, stored.Value.Snapshot, job.Value.Snapshot))
}
