package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const collectInterval = 5 * time.Second

// collect goes through the results that an executor still keeps. It keeps
// acknowledgement off the path of a call, and is how evidence reaches a call
// that was abandoned (E5, I7).
func (g *Gateway) collect(ctx context.Context, job *lease.Lease[struct{}]) error {
	if g.executors.CheckRestorePending(ctx) != nil {
		return job.Postpone(ctx, soonestCheck)
	}
	for after := ""; ; {
		// An executor that is away is for placement to report.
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
	if client, err = g.executors.Client(ctx, name); err == nil {
		err = g.executors.Halted()
	}
	if err == nil {
		tickets, err = client.Unacknowledged(ctx, after)
	}
	if err != nil || len(tickets) == 0 {
		return "", err
	}
	var stored []string
	for i, call := range g.locateAll(ctx, tickets) {
		ticket := tickets[i]
		switch err := g.storeFinalReport(ctx, ticket, call); {
		case err == nil:
			stored = append(stored, ticket.Operation)
		case errors.Is(err, errNoSuchTicket):
			return "", errors.Join(err, g.executors.CompareJournal(ctx, name))
		}
	}
	if len(stored) > 0 {
		err = g.executors.Acknowledge(ctx, name, stored)
	}
	return tickets[len(tickets)-1].Operation, err
}

var errNoSuchTicket = errors.New("no call has this ticket")

// located is the outcome of calls.Locate.
type located struct {
	row
	err error
}

// locateAll reads the calls side by side, so that a store can batch the reads.
func (g *Gateway) locateAll(ctx context.Context, tickets []contracts.Ticket) []located {
	const readers = 32
	calls := make([]located, len(tickets))
	var reading sync.WaitGroup
	for first := range min(readers, len(tickets)) {
		reading.Go(func() {
			for i := first; i < len(tickets); i += readers {
				calls[i].row, calls[i].err = g.calls.Locate(ctx, tickets[i])
			}
		})
	}
	reading.Wait()
	return calls
}

// storeFinalReport makes sure that the store has the executor's final report on a ticket.
func (g *Gateway) storeFinalReport(ctx context.Context, ticket contracts.Ticket, found located) error {
	switch v := found.Value; {
	case found.err != nil:
		return found.err
	case !v.Knows(ticket):
		return errNoSuchTicket
	case v.HasResult() || v.Ticket() != ticket:
		return nil
	}
	asking, end := g.reports.Open(ctx, found.Value.Tenant)
	defer end()
	report, err := g.ask(asking, found.Value, executor.Query{Ticket: ticket}, backgroundGrace)
	if err == nil {
		err = report.Accept(found.Value.PublicKey, ticket)
	}
	if err != nil {
		return err
	}
	event := g.eventOf(ctx, found.Value, report, nil, 0)
	if _, stillCollecting := event.(invocation.Collecting); stillCollecting {
		return errCollecting
	}
	_, err = g.record(ctx, found.Value, event, nil)
	return err
}

// Collect has an executor drop the next page of results that the store has. It
// returns "" after the last, and fails if the executor keeps one of an erased call.
func (g *Gateway) Collect(ctx context.Context, executor, after string) (last string, err error) {
	if last, err = g.collectPage(ctx, executor, after); err != nil || last == "" {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, backgroundGrace)
	defer cancel()
	client, err := g.executors.Client(ctx, executor)
	if err != nil {
		return "", err
	}
	kept, err := client.Unacknowledged(ctx, after)
	for i, call := range g.locateAll(ctx, kept) {
		switch {
		case errors.Is(call.err, storage.ErrUnavailable):
			return "", call.err
		case call.Value.Erased && kept[i].Operation <= last:
			return "", errors.New("the executor still has the result of an erased call")
		}
	}
	return last, err
}
