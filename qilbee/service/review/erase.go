package review

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/storage"
)

// Sweeps wait for the reviews that may hold erased cases, and then erase the notes on those cases.
func (s *Service) Sweeps() []erasure.Sweep {
	const perPage = 100
	return []erasure.Sweep{
		erasure.Over(s.store, jobs, "", perPage, s.awaitReview),
		erasure.Over(s.store, reviews, "", perPage, s.eraseFindings),
	}
}

// awaitReview waits for a review that may have read its cases before they were erased.
func (s *Service) awaitReview(ctx context.Context, b *erasure.Batch, row storage.Row[job]) error {
	open := row.Value.Open
	if open.ID == "" || b.JobsStopped || open.StartedAt.After(b.Since) {
		return nil
	}
	suite, err := s.reviewSuite(ctx, b.In, open)
	if suite.HasErased() {
		b.WaitFor("the review of " + open.Tool)
	}
	return err
}

func (s *Service) eraseFindings(ctx context.Context, b *erasure.Batch, row storage.Row[contracts.Review]) error {
	misses := cmp.Or(row.Value.Findings, new(contracts.ReviewFindings)).Misses
	if !slices.ContainsFunc(misses, func(c contracts.ReviewCase) bool { return decision.MayQuote(c.CaseRun) }) {
		return nil
	}
	suite, err := s.reviewSuite(ctx, b.In, row.Value)
	if err := b.PassOver(err); err != nil {
		return err
	}
	changed := false
	for i, miss := range misses {
		if b.IsErased(suite.Cases, miss.Number) && decision.MayQuote(miss.CaseRun) {
			misses[i].Note, changed = contracts.ErasedText, true
		}
	}
	if changed {
		row.Put(b.Tx)
		b.TookCases()
	}
	return nil
}

func (s *Service) reviewSuite(
	ctx context.Context, in contracts.Namespace, review contracts.Review,
) (contracts.Suite, error) {
	spec, err := s.records.Spec(ctx, in, review.Policy)
	if err != nil {
		return contracts.Suite{}, err
	}
	return suite.Records{Store: s.store, In: in}.Hidden(ctx, spec.Review.Suite)
}
