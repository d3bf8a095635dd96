package workshop

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	tests storage.Table[test] = "development_test"

	testsPerServer, casesAtOnce = 8, 2
	// enoughFailures is all that a model can use, so testing stops there.
	enoughFailures = 8
	// maxRuns bounds the runs of a case that is starved or killed, which would otherwise use up an attempt.
	maxRuns       = 3
	checkInterval = 500 * time.Millisecond
)

// test is the job of running an attempt's candidate on the cases. It does not
// depend on the worker, so a success is on the platform's evidence, and outlives a crash.
type test struct {
	Development string `json:"development"`
	Attempt     int    `json:"attempt"`
}

func (s *Service) test(ctx context.Context, job *lease.Lease[test]) error {
	t, in := job.Row.Value, contracts.Namespace{Tenant: job.Row.Key.Tenant, Scope: job.Row.Key.Scope}
	found, errFound := developments.Find(ctx, s.store, in, t.Development)
	brief, errBrief := briefs.Find(ctx, s.store, in, t.Development)
	if err := cmp.Or(errFound, errBrief); err != nil {
		return err
	}
	runner := &caserun.Runner{Invoker: s.calls, Calls: callstore.Calls{Store: s.store}, In: in}
	running, stop := context.WithCancel(ctx)
	defer stop()
	graded, finished := make([]contracts.Attempt, len(brief.Value.Cases)), make(chan error, 1)
	go func() { finished <- runCases(running, runner, found.Value, t.Attempt, brief.Value.Cases, graded) }()

	for d := found.Value; development.Testing(d, t.Attempt); {
		select {
		case err := <-finished:
			if err == nil {
				err = s.conclude(ctx, d, t.Attempt, brief.Value.Cases, graded)
			}
			if err != nil {
				return err
			}
			return finish(ctx, job)
		case <-time.After(checkInterval):
			current, err := developments.Find(ctx, s.store, in, t.Development)
			if d = current.Value; err != nil {
				return err
			}
			if err := job.Renew(ctx); err != nil {
				return err
			}
		}
	}
	stop()
	<-finished //nolint:errcheck // it was stopped, so its error says nothing
	if err := runner.StopOpen(ctx); err != nil {
		return err
	}
	return finish(ctx, job)
}

func finish(ctx context.Context, job *lease.Lease[test]) error {
	return job.Finish(ctx, func(*storage.Tx) (test, error) { return job.Row.Value, nil })
}

// runCases goes from the last case, since a request's own are there, and are the likeliest to fail.
func runCases(
	ctx context.Context, runner *caserun.Runner, d contracts.Development, attempt int, cases []contracts.Case,
	graded []contracts.Attempt,
) error {
	if !development.Testing(d, attempt) {
		return nil
	}
	request := invocation.Request{
		Caller:           invocation.Evaluator,
		Tool:             d.Tool,
		ExpectedArtifact: d.Attempts[attempt-1].Candidate,
		Purpose:          invocation.Development,
		Job:              d.ID,
	}
	var failures atomic.Int64
	together, running := errgroup.WithContext(ctx)
	together.SetLimit(casesAtOnce)
	for i := len(cases) - 1; i >= 0 && failures.Load() < enoughFailures && running.Err() == nil; i-- {
		together.Go(func() (err error) {
			prefix := fmt.Sprintf("_test:%.20s:%d:%d:", digest.Bytes([]byte(d.ID)).Hex(), attempt, i+1)
			graded[i], _, err = runner.Grade(running, prefix+"run", request, cases[i])
			for run := 2; run <= maxRuns && err == nil && decision.Disturbed(graded[i]); run++ {
				graded[i], _, err = runner.Grade(running, fmt.Sprintf("%sagain%d-", prefix, run), request, cases[i])
			}
			if graded[i].Grade != contracts.GradePassed {
				failures.Add(1)
			}
			return err
		})
	}
	return cmp.Or(together.Wait(), ctx.Err())
}

func (s *Service) conclude(
	ctx context.Context, d contracts.Development, attempt int, cases []contracts.Case, graded []contracts.Attempt,
) error {
	detail, err := details.Find(ctx, s.store, d.Namespace, attemptID(d.ID, attempt))
	tally := contracts.Tally{Unknown: len(cases)}
	for i, run := range graded {
		if run.Invocation != "" {
			detail.Value.Receipts = append(detail.Value.Receipts, run.Invocation)
		}
		report := contracts.CaseReport{Number: i + 1, Case: cases[i], Trial: contracts.Trial{Candidate: run}}
		switch run.Grade {
		case contracts.GradePassed:
			tally.Passed++
			continue
		case contracts.GradeFailed:
			tally.Failed++
		case contracts.GradeUnknown:
		case "":
			continue
		}
		if run.Invocation != "" && run.Grade == contracts.GradeFailed {
			receipt, errReceipt := callstore.Calls{Store: s.store}.Receipt(ctx, d.Namespace, run.Invocation)
			report.Actual, err = &receipt.Result, cmp.Or(err, errReceipt)
		}
		detail.Value.Failures = append(detail.Value.Failures, report)
	}
	if tally.Unknown -= tally.Passed + tally.Failed; err == nil {
		_, err = s.record(ctx, d.Namespace, d.ID, development.Tested{Attempt: attempt, Tally: tally}, detail.Put)
	}
	return err
}
