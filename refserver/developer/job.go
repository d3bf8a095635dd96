package developer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
)

// finalReportTimeout is how long a worker that is stopping gets to report on its model call.
const finalReportTimeout = 2 * time.Second

var errCancelled = errors.New("the development is being cancelled")

// job is one lease on one development.
type job struct {
	Worker
	fence int
	// current is the development as it was last read.
	current contracts.Development
}

func (w Worker) work(ctx context.Context, claim contracts.Claim) (err error) {
	w.Client = w.Client.InScope(claim.Development.Scope)
	j := &job{Worker: w, fence: claim.Fence, current: *claim.Development}
	modelCtx, stop := context.WithCancelCause(ctx)
	renewing, release := context.WithCancel(ctx)
	var renewals sync.WaitGroup
	defer renewals.Wait()
	defer release()
	renewals.Go(func() { w.keepLease(renewing, claim, stop) })

	for err == nil && j.current.Lease.Fence == j.fence && !j.current.Lease.Until.IsZero() {
		switch attempts := j.current.Attempts; {
		case j.current.CancelRequested:
			err = j.report(ctx, contracts.WorkerReport{Kind: contracts.ReportCancelled})
		case len(attempts) > 0 && attempts[len(attempts)-1].State == contracts.AttemptTesting:
			err = j.refresh(ctx, claimWait)
		default:
			err = j.attempt(ctx, modelCtx)
		}
	}
	return err
}

// keepLease renews until ctx ends, and stops the model call once it is no longer wanted.
func (w Worker) keepLease(ctx context.Context, claim contracts.Claim, stop context.CancelCauseFunc) {
	defer stop(contracts.LeaseLost)
	for wait.Sleep(ctx, min(w.Lease/4, time.Second)) {
		switch d, err := w.Client.RenewLease(ctx, claim.Development.ID, claim.Fence); {
		case contracts.IsAny(err, contracts.LeaseLost, contracts.Unauthenticated):
			return
		case d.CancelRequested:
			stop(errCancelled)
		}
	}
}

func (j *job) refresh(ctx context.Context, maxWait time.Duration) error {
	d, err := j.Client.Development(ctx, j.current.ID, j.current.Revision, maxWait)
	if err == nil {
		j.current = d
	}
	return err
}

// report keeps trying for as long as the lease lasts, since a reply that was paid for is not to be dropped.
func (j *job) report(ctx context.Context, report contracts.WorkerReport) error {
	for id := client.NewID(); ; {
		report.Fence, report.Revision = j.fence, j.current.Revision
		d, err := j.Client.ReportWork(ctx, j.current.ID, id, report)
		switch {
		case err == nil:
			j.current = d
			return nil
		case errors.Is(err, contracts.RevisionMismatch):
			if err := j.refresh(ctx, 0); err != nil {
				return err
			}
			id = client.NewID()
		case !isTransient(err) || !wait.Sleep(ctx, retryPause):
			return err
		}
	}
}

func isTransient(err error) bool {
	return contracts.IsAny(err,
		contracts.OutcomeUnknown, contracts.Unavailable, contracts.NoExecutor, contracts.Overloaded)
}
