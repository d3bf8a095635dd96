package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/lease"
)

const (
	leaseTerm = backgroundGrace + 5*time.Second
	// An open call is asked after less often as it ages, between these bounds.
	soonestCheck, latestCheck = time.Second, 15 * time.Second
	collectInterval           = 5 * time.Second
)

// Run settles the calls that nobody is waiting for, and acknowledges stored
// results to their executors, until ctx ends.
func (g *Gateway) Run(ctx context.Context) {
	var runners sync.WaitGroup
	runners.Go(func() {
		lease.Runner[invocation.Invocation]{Store: g.store, Table: invocations, Term: leaseTerm, Parallel: 32, Work: g.checkOn, Log: g.log}.Run(ctx)
	})
	runners.Go(func() {
		lease.Runner[struct{}]{Store: g.store, Table: fleet.Collections, Term: leaseTerm, Parallel: 8, Work: g.collect, Log: g.log}.Run(ctx)
	})
	runners.Wait()
}

func (g *Gateway) checkOn(ctx context.Context, job *lease.Lease[invocation.Invocation]) error {
	// The lease only spares other servers the question: evidence is safe for anyone to record.
	v, err := g.reconcile(ctx, job.Row.Value, inquiry{grace: backgroundGrace})
	// A composite gets nowhere unless it is followed, and its own gateway may be gone.
	for until := time.Now().Add(leaseTerm); err == nil && len(v.Requests) > 0 && v.State == contracts.StateRunning && g.following(job.Row.Key) == nil && time.Now().Before(until); {
		v, err = g.reconcile(ctx, v, inquiry{wait: longPoll, grace: promptGrace})
	}
	if err != nil || v.State.Final() {
		return err
	}
	// If that changed the call, the lease is lost, and the next check comes after its term.
	age := job.Row.Due.Add(-leaseTerm).Sub(v.ReservedAt)
	return job.Postpone(ctx, min(max(age/4, soonestCheck), latestCheck))
}

// collect goes through the results that an executor still keeps. It keeps
// acknowledgement off the path of a call, and is how evidence reaches a call
// that was abandoned (E5, I7).
func (g *Gateway) collect(ctx context.Context, job *lease.Lease[struct{}]) error {
	for after := ""; ; {
		// An executor that is away is the fleet's to report.
		last, err := g.collectPage(ctx, job.Row.Key.ID, after)
		if err != nil || last == "" {
			return job.Postpone(ctx, collectInterval)
		}
		if err := job.Renew(ctx); err != nil {
			return err
		}
		after = last
	}
}

func (g *Gateway) collectPage(ctx context.Context, name, after string) (last string, err error) {
	ctx, cancel := context.WithTimeout(ctx, backgroundGrace)
	defer cancel()
	var client executor.Executor
	var tickets []contracts.Ticket
	if client, err = g.fleet.Reach(ctx, name); err == nil {
		tickets, err = client.Unacknowledged(ctx, after)
	}
	if err != nil || len(tickets) == 0 {
		return "", err
	}
	var stored []string
	for _, ticket := range tickets {
		if g.secure(ctx, ticket) {
			stored = append(stored, ticket.Operation)
		}
	}
	if len(stored) > 0 {
		err = client.Acknowledge(ctx, stored)
	}
	return tickets[len(tickets)-1].Operation, err
}

// secure reports whether the store has the executor's last word on a ticket,
// after fetching it if need be.
func (g *Gateway) secure(ctx context.Context, ticket contracts.Ticket) bool {
	in, id := invocation.Locate(ticket)
	found, err := invocations.Get(ctx, g.store, in, id)
	v := found.Value
	if err != nil || v.Ticket() != ticket {
		return false
	}
	if v.HasResult() {
		return true
	}
	report, err := g.ask(ctx, v, executor.Query{Ticket: ticket}, backgroundGrace)
	if err != nil || report.Verify(v.PublicKey, ticket) != nil {
		return false
	}
	_, err = g.record(ctx, v, invocation.Reported{Report: report}, nil)
	return err == nil
}
