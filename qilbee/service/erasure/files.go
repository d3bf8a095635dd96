package erasure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/storage"
)

// clockSlack is more than two servers' readings of the store's clock can differ by.
const clockSlack = 100 * time.Millisecond

func (s *Service) holds(b *Batch) files.Holds { return files.Holds{Store: s.store, In: b.In} }

// releaseTree lets go of the files of a root's tree. Retention leaves an upload that came after the call.
func (s *Service) releaseTree(ctx context.Context, b *Batch, root invocation.Invocation) error {
	uploadsUntil := b.Tx.Now
	if b.expiring {
		uploadsUntil = root.SettledAt
	}
	_, err := s.holds(b).Release(ctx, b.Tx, files.CallHolder(root.Reservation), uploadsUntil)
	return err
}

// releaseCases sweeps the holds of the target's cases. For a whole tenant it takes every hold but its tools'.
func (s *Service) releaseCases(ctx context.Context, b *Batch) error {
	if b.Everything {
		return s.releaseAll(ctx, b)
	}
	for _, input := range slices.Sorted(slices.Values(b.Inputs)) {
		if input <= digest.Digest(b.after) {
			continue
		}
		for _, hidden := range []bool{false, true} {
			had, err := s.holds(b).Release(ctx, b.Tx, files.CaseHolder(input, hidden), b.Tx.Now)
			if err != nil {
				return err
			}
			if had {
				b.weight++
			}
		}
		b.after = string(input)
		if b.full() {
			return nil
		}
	}
	b.swept = true
	return nil
}

func (s *Service) releaseAll(ctx context.Context, b *Batch) error {
	keeps := func(id string) (bool, error) {
		call, err := callstore.Invocations.SalvageOne(ctx, s.store, b.In, id)
		return call.Exists() && call.Damage == nil && !call.Value.Erased, err
	}
	next, ofCases, err := s.holds(b).ReleaseAll(ctx, b.Tx, b.after, keeps)
	b.after, b.swept = next, next == ""
	// A case may have come since the suites were swept. New uploads are no reason for another round.
	if ofCases {
		b.weight++
	}
	return err
}

// awaitRemovals waits until the bytes are gone of every file that had been let go when it began.
func (s *Service) awaitRemovals(ctx context.Context, b *Batch) error {
	b.after = cmp.Or(b.after, storage.Rank(b.Tx.Now.Add(clockSlack)))
	removing, err := s.holds(b).Removing(ctx, b.after)
	if removing {
		b.WaitFor("the removal of files")
	}
	b.swept = !removing
	return b.PassOver(err)
}
