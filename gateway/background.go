package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage/lease"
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
		lease.Runner[invocation.Invocation]{
			Store:    g.store,
			Table:    invocations,
			Term:     leaseTerm,
			Parallel: 32,
			Work:     g.checkOn,
			Log:      g.log,
		}.Run(ctx)
	})
	runners.Go(func() {
		lease.Runner[struct{}]{
			Store:    g.store,
			Table:    fleet.Collections,
			Term:     leaseTerm,
			Parallel: 8,
			Work:     g.collect,
			Log:      g.log,
		}.Run(ctx)
	})
	runners.Wait()
}

func (g *Gateway) checkOn(ctx context.Context, job *lease.Lease[invocation.Invocation]) error {
	if g.fleet.Standstill(ctx) != nil {
		return job.Postpone(ctx, soonestCheck)
	}
	if checkCall(g.store, job.Row) != nil {
		return job.Postpone(ctx, latestCheck)
	}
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
	if g.fleet.Standstill(ctx) != nil {
		return job.Postpone(ctx, soonestCheck)
	}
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
		err = g.fleet.Halted()
	}
	if err == nil {
		tickets, err = client.Unacknowledged(ctx, after)
	}
	if err != nil || len(tickets) == 0 {
		return "", err
	}
	var stored []string
	for _, ticket := range tickets {
		switch err := g.secure(ctx, ticket); {
		case err == nil:
			stored = append(stored, ticket.Operation)
		case errors.Is(err, errNoSuchTicket):
			return "", cmp.Or(g.fleet.Survey(ctx, name), err)
		}
	}
	if len(stored) > 0 {
		err = g.fleet.Acknowledge(ctx, name, stored)
	}
	return tickets[len(tickets)-1].Operation, err
}

var errNoSuchTicket = errors.New("no call has this ticket")

// secure sees to it that the store has the executor's last word on a ticket.
func (g *Gateway) secure(ctx context.Context, ticket contracts.Ticket) error {
	found, err := locate(ctx, g.store, ticket)
	switch v := found.Value; {
	case err != nil:
		return err
	case !v.Knows(ticket):
		return errNoSuchTicket
	case v.HasResult() || v.Ticket() != ticket:
		return nil
	}
	asking, end := g.reports.Open(ctx, found.Value.Tenant)
	defer end()
	report, err := g.ask(asking, found.Value, executor.Query{Ticket: ticket}, backgroundGrace)
	if err == nil {
		err = report.Verify(found.Value.PublicKey, ticket)
	}
	if err == nil {
		_, err = g.record(ctx, found.Value, invocation.Reported{Report: report}, nil)
	}
	return err
}
