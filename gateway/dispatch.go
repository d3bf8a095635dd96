package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// dispatchWait lets a quick call answer its own dispatch, and so cost two commits in all.
const dispatchWait = 200 * time.Millisecond

// board takes a seat for a call that is about to be reserved (I9). Drain waits
// until the seat is released.
func (g *Gateway) board(profile contracts.ProfileSpec) (fleet.Seat, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.draining {
		return fleet.Seat{}, contracts.Overloaded.Retryf("this gateway is shutting down")
	}
	seat, err := g.fleet.Seat(profile)
	if err != nil {
		return seat, err
	}
	g.flying.Add(1)
	release := seat.Release
	seat.Release = func() {
		release()
		g.flying.Done()
	}
	return seat, nil
}

// dispatch sends a reservation to its executor, and follows it for as long as it is known to run.
func (g *Gateway) dispatch(reserved row, seat fleet.Seat, message executor.Dispatch) {
	landed := make(chan struct{})
	g.mu.Lock()
	g.flights[reserved.Key] = landed
	g.mu.Unlock()

	go func() {
		defer seat.Release()
		v, err := g.send(reserved.Value, seat, message)
		for err == nil && v.State == contracts.StateRunning {
			v, err = g.reconcile(g.alive, v, inquiry{wait: longPoll, grace: promptGrace})
		}
		if err != nil && g.alive.Err() == nil {
			g.log.Warn("a call is left for reconciliation", "operation", message.Ticket.Operation, "error", err)
		}
		g.mu.Lock()
		delete(g.flights, reserved.Key)
		g.mu.Unlock()
		close(landed)
	}()
}

func (g *Gateway) send(v invocation.Invocation, seat fleet.Seat, message executor.Dispatch) (invocation.Invocation, error) {
	ctx, cancel := context.WithTimeout(g.alive, invocation.DispatchWindow)
	defer cancel()
	message.Wait = executor.WaitFor(dispatchWait)
	report, err := seat.Client.Dispatch(ctx, message)
	switch outcome := report.Evidence.Outcome; {
	case err != nil:
		g.fleet.Suspect(seat.Executor, err)
	case outcome == contracts.OutcomeForgotten || outcome == contracts.OutcomeNotStarted:
		// Most likely it has restarted, and has a new epoch.
		g.fleet.Suspect(seat.Executor, errors.New("it refused a dispatch"))
	}
	return g.record(g.alive, v, heard(report, err), nil)
}

// flight returns the channel of a call that this gateway is following, or nil.
func (g *Gateway) flight(key storage.Key) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.flights[key]
}

func heard(report contracts.Report, err error) invocation.Event {
	if err != nil {
		return invocation.Silent{}
	}
	return invocation.Reported{Report: report}
}
