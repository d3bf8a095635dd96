package development

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/repaircheck"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	tests storage.Table[test] = "development_test"

	casesAtOnce = 2
	// enoughFailures is all that a model can use, so testing stops there.
	enoughFailures = 8
	// maxRuns bounds the runs of a case that is starved or killed, which would otherwise use up an attempt.
	maxRuns = 3
)

// test is the job of running an attempt's candidate on the cases. It does not
// depend on the worker, so a success is on the platform's evidence, and outlives a crash.
type test struct {
	Development string `json:"development"`
	Attempt     int    `json:"attempt"`
	// Spent is whether its replay has taken a place of the tool's cap.
	Spent bool `json:"spent,omitzero"`
}

func (s *Service) test(ctx context.Context, job *lease.Lease[test]) error {
	t, in := job.Row.Value, contracts.Namespace{Tenant: job.Row.Key.Tenant, Scope: job.Row.Key.Scope}
	found, err := developments.Find(ctx, s.store, in, t.Development)
	if err != nil {
		return err
	}
	brief, err := briefs.Find(ctx, s.store, in, t.Development)
	if err != nil {
		return err
	}
	run := testRun{
		Development: found.Value, attempt: t.Attempt, runner: &caserun.Runner{Invoker: s.calls, Store: s.store, In: in},
		cases: brief.Value.Cases, graded: make([]contracts.CaseRun, len(brief.Value.Cases)),
	}
	awaited := func() error {
		current, err := developments.Find(ctx, s.store, in, t.Development)
		if err == nil && !development.Testing(current.Value, t.Attempt) {
			return errNotAwaited
		}
		return err
	}
	err = job.Hold(ctx, run.runCases, awaited)
	if err == nil && run.KeepAnswers && run.passed() {
		run.replayed, err = s.replay(ctx, job, run, awaited)
	}
	switch {
	case errors.Is(err, errNotAwaited):
		err = run.runner.StopOpen(ctx)
	case errors.Is(err, contracts.BudgetExhausted), errors.Is(err, development.ErrSamplesErased):
		err = s.Stop(ctx, in, run.ID, err.Error())
	case err == nil:
		err = s.conclude(ctx, run)
	}
	if err != nil {
		return err
	}
	return job.Finish(ctx, func(*storage.Tx) (test, error) { return job.Row.Value, nil })
}

// replay tries a candidate on recent calls, unless its tool cannot be replayed.
func (s *Service) replay(
	ctx context.Context, job *lease.Lease[test], r testRun, awaited func() error,
) (result repaircheck.Result, err error) {
	plan, err := s.checker.Plan(ctx, r.Development, r.attempt, r.cases)
	if err != nil || plan == nil {
		return result, err
	}
	// Whether answers changed tells a little of them, as a verdict does of hidden cases.
	if t := job.Row.Value; r.HideReplays && !t.Spent {
		t.Spent = true
		err := job.Advance(ctx, func(tx *storage.Tx) (test, error) { return t, s.checker.Spend(ctx, tx, *plan) })
		if err != nil {
			return result, err
		}
	}
	err = job.Hold(ctx, func(ctx context.Context) (err error) {
		result, err = s.checker.Run(ctx, r.Development, *plan)
		return err
	}, awaited)
	return result, err
}

var errNotAwaited = errors.New("the development no longer waits for this test")

// testRun is one server's run of a test. It fills in graded, and then replayed.
type testRun struct {
	contracts.Development
	attempt  int
	runner   *caserun.Runner
	cases    []contracts.Case
	graded   []contracts.CaseRun
	replayed repaircheck.Result
}

func (r testRun) passed() bool {
	return !slices.ContainsFunc(
		r.graded,
		func(run contracts.CaseRun) bool { return run.Grade != contracts.GradePassed },
	)
}

// runCases goes from the last case, since a request's own are there, and are the likeliest to fail.
func (r testRun) runCases(ctx context.Context) error {
	if !development.Testing(r.Development, r.attempt) {
		return errNotAwaited
	}
	request := invocation.Request{
		Caller:           invocation.Evaluator,
		Tool:             r.Tool,
		ExpectedArtifact: r.Attempts[r.attempt-1].Candidate,
		Purpose:          invocation.Development,
		Job:              r.ID,
	}
	var failures atomic.Int64
	together, running := errgroup.WithContext(ctx)
	together.SetLimit(casesAtOnce)
	for i := len(r.cases) - 1; i >= 0 && failures.Load() < enoughFailures && running.Err() == nil; i-- {
		together.Go(func() error {
			prefix := fmt.Sprintf("_test:%.20s:%d:%d:", digest.Bytes([]byte(r.ID)).Hex(), r.attempt, i+1)
			graded, _, err := r.runner.Grade(running, prefix+"run", request, r.cases[i])
			for run := 2; run <= maxRuns && err == nil && decision.Interfered(graded); run++ {
				graded, _, err = r.runner.Grade(running, fmt.Sprintf("%sagain%d-", prefix, run), request, r.cases[i])
			}
			r.graded[i] = graded
			if graded.Grade != contracts.GradePassed {
				failures.Add(1)
			}
			return err
		})
	}
	return cmp.Or(together.Wait(), ctx.Err())
}

func (s *Service) conclude(ctx context.Context, r testRun) error {
	detail, err := details.Find(ctx, s.store, r.Namespace, attemptID(r.ID, r.attempt))
	if err != nil {
		return err
	}
	var tally contracts.Tally
	for i, run := range r.graded {
		if run.Invocation != "" {
			detail.Value.Receipts = append(detail.Value.Receipts, run.Invocation)
		}
		report := contracts.CaseReport{
			Number:     i + 1,
			Case:       r.cases[i],
			CaseResult: contracts.CaseResult{Candidate: run},
		}
		switch run.Grade {
		case contracts.GradePassed:
			tally.Passed++
			continue
		case contracts.GradeFailed:
			tally.Failed++
		case contracts.GradeUnknown:
		case "": // it was not run
			continue
		}
		if run.Invocation != "" && run.Grade == contracts.GradeFailed {
			receipt, err := callstore.Calls{Store: s.store}.Receipt(ctx, r.Namespace, run.Invocation)
			if err != nil {
				return err
			}
			report.Actual = &receipt.Result
		}
		detail.Value.Failures = append(detail.Value.Failures, report)
	}
	tally.Unknown = len(r.cases) - tally.Passed - tally.Failed
	detail.Value.Replay = r.replayed.Findings
	tested := development.Tested{Attempt: r.attempt, Tally: tally, Replay: r.replayed.Failure}
	_, err = s.record(ctx, r.Namespace, r.ID, tested, func(tx *storage.Tx) { meter.Put(tx, detail) })
	return err
}
