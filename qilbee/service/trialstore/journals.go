package trialstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

// Delivery is a journal from an authenticated observer, with the attempt that it claims to be of.
type Delivery struct {
	Job      learning.Job
	Plan     learning.Plan
	Attempt  contracts.LearningAttempt
	Executor learning.Identity
	Journal  learning.Journal
	// Unasked marks one that the observer sent by itself. An attempt may have only a few of those.
	Unasked bool
}

// Receive verifies a journal, and stores it once, with its receipt and any safety signal.
// It needs no lease, since it changes no job.
func (s Store) Receive(ctx context.Context, d Delivery) (receipt contracts.LearningReceipt, err error) {
	err = storage.Transact(ctx, s.DB, func(tx *storage.Tx) (err error) {
		if receipt, err = d.Journal.Verify(d.Plan, d.Attempt, d.Executor, tx.Now); err != nil {
			return contracts.ReferenceMismatch.Errorf("the journal of %s is not valid: %v", d.Attempt.DispatchID, err)
		}
		receipt.Job = d.Job.ID
		row, err := receipts.Get(ctx, s.DB, s.In, receiptID(d.Job.Slot, receipt.Attempt, receipt.Journal))
		if err != nil || row.Exists() {
			receipt = row.Value
			return err
		}
		if d.Unasked {
			if err := s.checkRoom(ctx, d.Job.Slot, receipt); err != nil {
				return err
			}
		}
		journals.New(s.In, row.Key.ID, d.Journal).Put(tx)
		row.Value = receipt
		if receipt.SafetyPending {
			row.Rank = row.Key.ID
			err = s.CountSignal(ctx, tx, d.Job.Candidate, +1)
		}
		row.Put(tx)
		return err
	})
	return receipt, err
}

// checkRoom keeps a job within its reserved storage. It always has room for an attempt's first unsafe journal.
func (s Store) checkRoom(ctx context.Context, slot int, next contracts.LearningReceipt) error {
	const journalsPerAttempt = 2
	kept, err := s.Receipts(ctx, slot, next.Attempt)
	signalled := slices.ContainsFunc(kept, func(r contracts.LearningReceipt) bool { return r.UnsafeActions > 0 })
	if len(kept) >= journalsPerAttempt && (signalled || !next.SafetyPending) {
		return contracts.ReferenceMismatch.Errorf("the attempt already has %d different journals", len(kept))
	}
	return err
}

// Receipts lists those of one attempt.
func (s Store) Receipts(ctx context.Context, slot, attempt int) ([]contracts.LearningReceipt, error) {
	return scan(ctx, s, receipts, attemptID(slot, attempt))
}

// Journal loads one of an attempt's journals, and verifies it (S4).
func (s Store) Journal(ctx context.Context, slot, attempt int, sum digest.Digest) (learning.Journal, error) {
	row, err := journals.Get(ctx, s.DB, s.In, receiptID(slot, attempt, sum))
	if err == nil && !learning.Digests(row.Value, sum) {
		err = fmt.Errorf("%w: the journal %s", storage.ErrCorrupt, sum)
	}
	return row.Value, err
}

// Attempt finds one of a job's attempts by its dispatch ID.
func (s Store) Attempt(ctx context.Context, job learning.Job, id string) (none contracts.LearningAttempt, err error) {
	report, err := s.Report(ctx, job)
	at := slices.IndexFunc(report.Attempts, func(a contracts.LearningAttempt) bool { return a.DispatchID == id })
	if err != nil || at < 0 {
		return none, cmp.Or(err, contracts.NotFound.Errorf("job %q has no attempt %.200q", job.ID, id))
	}
	return report.Attempts[at], nil
}

// PendingSignals lists receipts whose safety signal is not resolved. It needs no cursor, as resolved ones leave.
func (s Store) PendingSignals(ctx context.Context, limit int) ([]storage.Row[contracts.LearningReceipt], error) {
	return receipts.Scan(ctx, s.DB, s.Ranked(limit))
}

// SignalCount is how many safety signals are pending for a revision.
func (s Store) SignalCount(ctx context.Context, revision digest.Digest) (storage.Row[int], error) {
	return signalCounts.Get(ctx, s.DB, s.In, revision.Hex())
}

// CountSignal stages a change to SignalCount.
func (s Store) CountSignal(ctx context.Context, tx *storage.Tx, revision digest.Digest, change int) error {
	count, err := s.SignalCount(ctx, revision)
	count.Value += change
	count.Put(tx)
	return err
}

// Archive is a snapshot with its digest.
type Archive struct {
	Digest   digest.Digest     `json:"digest"`
	Snapshot learning.Snapshot `json:"snapshot"`
}
