package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	leaseTerm = backgroundGrace + 5*time.Second
	// An open call is asked after less often as it ages, between these bounds.
	soonestCheck, latestCheck = time.Second, 15 * time.Second
)

// Run settles the calls that nobody is waiting for, and acknowledges stored
// results to their executors, until ctx ends.
func (g *Gateway) Run(ctx context.Context) {
	var runners sync.WaitGroup
	defer runners.Wait()
	runners.Go(func() {
		lease.Runner[invocation.Invocation]{
			Store:    g.store,
			Table:    callstore.Invocations,
			Term:     leaseTerm,
			Parallel: 32,
			Work:     g.checkOpenCall,
			Log:      g.log,
		}.Run(ctx)
	})
	lease.Runner[struct{}]{
		Store: g.store, Table: executorstore.Collections, Term: leaseTerm, Parallel: 8, Work: g.collect, Log: g.log,
	}.Run(ctx)
}

func (g *Gateway) checkOpenCall(ctx context.Context, job *lease.Lease[invocation.Invocation]) error {
	if g.executors.CheckRestorePending(ctx) != nil {
		return job.Postpone(ctx, soonestCheck)
	}
	if g.calls.CheckKey(job.Row) != nil {
		return job.Postpone(ctx, latestCheck)
	}
	// The lease only spares other servers the question: evidence is safe for anyone to record.
	v, err := g.reconcile(ctx, job.Row.Value, askOptions{grace: backgroundGrace})
	// A composite gets nowhere unless it is followed, and its own gateway may be gone.
	until := time.Now().Add(leaseTerm)
	for err == nil && len(v.Requests) > 0 && v.State == contracts.StateRunning &&
		g.following(job.Row.Key) == nil && time.Now().Before(until) {
		v, err = g.reconcile(ctx, v, askOptions{wait: longPoll, grace: promptGrace})
	}
	if err != nil || v.State.Final() {
		return err
	}
	// If that changed the call, the lease is lost, and the next check comes after its term.
	age := job.Row.Due.Add(-leaseTerm).Sub(v.ReservedAt)
	return job.Postpone(ctx, min(max(age/4, soonestCheck), latestCheck))
}
