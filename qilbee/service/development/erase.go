package development

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
)

const developmentsPerPage = 50

// Sweeps erase the copies in developments: all that a prompt is made of, but for the sources.
func (s *Service) Sweeps() []erasure.Sweep {
	return []erasure.Sweep{erasure.Over(s.store, developments, "", developmentsPerPage, s.erase)}
}

func (s *Service) erase(ctx context.Context, b *erasure.Batch, current row) error {
	d := current.Value
	brief, errBrief := briefs.Find(ctx, s.store, b.In, d.ID)
	if err := b.PassOver(errBrief); err != nil {
		return err
	}
	// Without its brief, a test never ends.
	if d.PayloadErased && errBrief == nil {
		// Its last test has the cases in memory, and makes calls of them until it sees the cancel.
		testing, err := tests.Get(ctx, s.store, b.In, attemptID(d.ID, len(d.Attempts)))
		if err == nil && !testing.Due.IsZero() && !b.JobsStopped {
			b.WaitFor("the tests of development " + d.ID)
			return nil
		}
		if err := b.PassOver(err); err != nil {
			return err
		}
	}
	cases, changed := b.EraseCases(d.Tool, brief.Value.Cases)
	// The objective of a repair is about its call.
	whole := b.Covers(d.Tool, d.Repairs.Input)
	objective := d.Objective != "" && d.Objective != contracts.ErasedText
	if left := whole && (brief.Value.Failure != nil || objective); !changed && !left {
		return nil
	}
	current.Value = development.Erase(d, b.Tx.Now)
	brief.Value.Cases = cases
	if whole {
		brief.Value.Failure = nil
	}
	if whole && objective {
		current.Value.Objective = contracts.ErasedText
	}
	current.Due = development.Due(current.Value)
	current.Put(b.Tx)
	if errBrief == nil {
		meter.Put(b.Tx, brief)
	}
	b.TookCases()
	if d.State == contracts.DevelopmentRequested {
		if err := b.PassOver(s.enqueue(ctx, b.Tx, d, false)); err != nil {
			return err
		}
	}
	return s.eraseFailures(ctx, b, d, cases)
}

func (s *Service) eraseFailures(
	ctx context.Context, b *erasure.Batch, d contracts.Development, cases []contracts.Case,
) error {
	erased := func(report contracts.CaseReport) bool { return b.Everything || b.IsErased(cases, report.Number) }
	for _, attempt := range d.Attempts {
		detail, err := details.Get(ctx, s.store, b.In, attemptID(d.ID, attempt.Number))
		if err := b.PassOver(err); err != nil {
			return err
		}
		if slices.ContainsFunc(detail.Value.Failures, erased) {
			detail.Value.Failures = slices.DeleteFunc(detail.Value.Failures, erased)
			meter.Put(b.Tx, detail)
		}
	}
	return nil
}
