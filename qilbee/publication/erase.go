package publication

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/storage"
)

// A suite may have 32 MiB, so few are read at once.
const suitesPerPage, recordsPerPage = 4, 100

// Sweeps erase the copies in suites, and then in what was said of running them.
func (s *Service) Sweeps() []erasure.Sweep {
	return []erasure.Sweep{
		erasure.Over(s.store, attached, "", suitesPerPage, eraseAttached),
		erasure.Over(s.store, suites, "", suitesPerPage, s.eraseSuite),
		erasure.Over(s.store, hiddenSuites, "", suitesPerPage, s.eraseSuite),
		erasure.Over(s.store, evaluations, "", recordsPerPage, s.eraseTrials),
		erasure.Over(s.store, reviewJobs, "", recordsPerPage, s.awaitReview),
		erasure.Over(s.store, reviews, "", recordsPerPage, s.eraseFindings),
	}
}

func eraseAttached(_ context.Context, b *erasure.Batch, row storage.Row[[]contracts.Case]) error {
	if cases, changed := b.EraseCases(path.Dir(row.Key.ID), row.Value); changed {
		row.Value = contracts.Suite{Cases: cases}.Remaining().Cases
		row.Put(b.Tx)
		b.TookCases()
	}
	return nil
}

func (s *Service) eraseSuite(ctx context.Context, b *erasure.Batch, row storage.Row[contracts.Suite]) error {
	tool := "" // a hidden suite has none
	if path.Base(row.Key.ID) != row.Key.ID {
		tool = path.Dir(row.Key.ID)
	}
	cases, changed := b.EraseCases(tool, row.Value.Cases)
	if !changed {
		return nil
	}
	if b.TookCases(); tool != "" {
		b.LostCase(tool)
	}
	return row.Redact(
		ctx, s.store, b.Tx, digest.Digest(digest.Prefix+path.Base(row.Key.ID)),
		contracts.Suite{Salt: row.Value.Salt, Cases: cases},
	)
}

// eraseTrials erases the notes on erased cases, since the refusal of an input may quote it.
func (s *Service) eraseTrials(ctx context.Context, b *erasure.Batch, row storage.Row[contracts.Evaluation]) error {
	e := row.Value
	// A pass has its cases in memory, and makes calls of them until it ends or loses its lease.
	running := !row.Due.IsZero() ||
		(e.Decision != nil && e.Decision.Verdict == contracts.VerdictCancelled && b.Tx.Now.Sub(e.Decision.DecidedAt) < leaseTerm)
	visible, errVisible := trials.Get(ctx, s.store, b.In, e.ID)
	hidden, errHidden := hiddenTrials.Get(ctx, s.store, b.In, e.ID)
	noted := slices.ContainsFunc(slices.Concat(visible.Value, hidden.Value.Cases, hidden.Value.Holdout), hasNote)
	if err := b.PassOver(errVisible, errHidden); err != nil || (!running && !noted) {
		return err
	}
	x, err := s.materials(ctx, e)
	if running && (x.Suite.HasErased() || x.HiddenSuite.HasErased() || x.Holdout.HasErased()) {
		b.WaitFor("evaluation " + e.ID)
	}
	if err := b.PassOver(err); err != nil || running {
		return err
	}
	// A damaged evaluation may have lost these, and Redact then leaves its trials unmarked.
	decided, concealed := cmp.Or(e.Decision, new(contracts.Decision)), cmp.Or(e.Hidden, new(contracts.Hidden))
	if remains, changed := eraseNotes(visible.Value, x.Suite); changed {
		b.TookCases()
		errVisible = visible.Redact(ctx, s.store, b.Tx, decided.Trials, remains)
	}
	cases, inCases := eraseNotes(hidden.Value.Cases, x.HiddenSuite)
	if holdout, inHoldout := eraseNotes(hidden.Value.Holdout, x.Holdout); inCases || inHoldout {
		b.TookCases()
		errHidden = hidden.Redact(
			ctx, s.store, b.Tx, concealed.Trials, contracts.HiddenTrials{Cases: cases, Holdout: holdout},
		)
	}
	return b.PassOver(errVisible, errHidden)
}

func hasNote(t contracts.Trial) bool {
	return mayQuote(t.Candidate) || (t.Baseline != nil && mayQuote(*t.Baseline))
}

func mayQuote(a contracts.Attempt) bool { return a.Note != "" && a.Note != contracts.ErasedText }

func withoutNote(a contracts.Attempt) contracts.Attempt {
	if mayQuote(a) {
		a.Note = contracts.ErasedText
	}
	return a
}

func eraseNotes(graded []contracts.Trial, suite contracts.Suite) (remains []contracts.Trial, changed bool) {
	remains = slices.Clone(graded)
	for i := range min(len(graded), len(suite.Cases)) {
		if trial := &remains[i]; suite.Cases[i].Erased && hasNote(*trial) {
			if trial.Candidate, changed = withoutNote(trial.Candidate), true; trial.Baseline != nil {
				trial.Baseline = new(withoutNote(*trial.Baseline))
			}
		}
	}
	return remains, changed
}

// awaitReview waits for a review that may have read its cases before they were erased.
func (s *Service) awaitReview(ctx context.Context, b *erasure.Batch, job storage.Row[reviewJob]) error {
	open := job.Value.Open
	if open.ID == "" || open.StartedAt.After(b.Since) {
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
	if !slices.ContainsFunc(misses, func(c contracts.ReviewCase) bool { return mayQuote(c.Attempt) }) {
		return nil
	}
	suite, err := s.reviewSuite(ctx, b.In, row.Value)
	if err := b.PassOver(err); err != nil {
		return err
	}
	changed := false
	for i, miss := range misses {
		if b.IsErased(suite.Cases, miss.Number) && mayQuote(miss.Attempt) {
			misses[i].Attempt, changed = withoutNote(miss.Attempt), true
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
	spec, err := s.spec(ctx, in, review.Policy)
	if err != nil {
		return contracts.Suite{}, err
	}
	return s.hiddenSuite(ctx, in, spec.Review.Suite)
}
