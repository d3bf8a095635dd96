package development

import (
	"cmp"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// maxClaims bounds the history of a development whose workers keep dying.
const maxClaims = 200

// Claim gives a waiting development to a worker, under a new fence.
type Claim struct {
	Worker string
	Term   time.Duration
}

func (e Claim) apply(d *contracts.Development, now time.Time) error {
	if d.State != contracts.DevelopmentRequested {
		return contracts.LeaseLost.Errorf("development %s is %s", d.ID, d.State)
	}
	d.Lease = contracts.Lease{
		Worker: e.Worker,
		Fence:  d.Lease.Fence + 1,
		TermMS: e.Term.Milliseconds(),
		Until:  now.Add(e.Term),
	}
	d.Deadline = cmp.Or(d.Deadline, now.Add(time.Duration(d.Budget.TimeMS)*time.Millisecond))
	note(d, now, e.Worker, "claimed")
	return nil
}

// Renew starts a lease's term again. It leaves the revision as it is, so that it never crosses a report.
type Renew struct {
	Worker string
	Fence  int
}

func (e Renew) apply(d *contracts.Development, now time.Time) error {
	if err := checkHolder(*d, e.Worker, e.Fence); err != nil {
		return err
	}
	d.Lease.Until = now.Add(time.Duration(d.Lease.TermMS) * time.Millisecond)
	return nil
}

func checkHolder(d contracts.Development, worker string, fence int) error {
	if !held(d) || d.Lease.Worker != worker || d.Lease.Fence != fence {
		return contracts.LeaseLost.Errorf("this worker does not hold development %s, which is %s", d.ID, d.State)
	}
	return nil
}

// Tick is time passing, which can end a lease or the budget.
type Tick struct{}

func (Tick) apply(d *contracts.Development, now time.Time) error {
	due := Due(*d)
	if due.IsZero() || now.Before(due) {
		return nil
	}
	calling, expired := latest(d).State == contracts.AttemptGenerating, !now.Before(d.Deadline)
	if held(*d) && !now.Before(d.Lease.Until) {
		note(d, now, d.Lease.Worker, "lease lapsed")
	}
	d.Lease.Until, d.Progress = time.Time{}, ""
	if calling {
		closeAttempt(d, now, contracts.AttemptFailed, &contracts.Failure{
			Code:    contracts.AttemptWorkerLost,
			Message: "its worker did not report on the model call in time",
		})
	}
	switch {
	case calling && d.CancelRequested:
		d.State = contracts.DevelopmentUnknown
		d.Reason = "its worker fell silent during a model call, and has not confirmed the cancel"
	case expired:
		end(
			d, now, contracts.DevelopmentFailed,
			fmt.Sprintf("no candidate passed within the budget of %v", time.Duration(d.Budget.TimeMS)*time.Millisecond),
		)
	case d.Lease.Fence >= maxClaims:
		end(d, now, contracts.DevelopmentFailed, fmt.Sprintf("its workers let %d leases lapse", maxClaims))
	}
	return nil
}

// Tested is the platform's own finding about an attempt's candidate.
type Tested struct {
	Attempt int
	Tally   contracts.Tally
	// Replay is why a candidate that passed its cases fails all the same.
	Replay *contracts.Failure
}

func (e Tested) apply(d *contracts.Development, now time.Time) error {
	if !Testing(*d, e.Attempt) {
		return nil
	}
	latest(d).Tests = &e.Tally
	if e.Replay != nil {
		closeAttempt(d, now, contracts.AttemptFailed, e.Replay)
		return nil
	}
	if e.Tally.Passed == d.Cases {
		closeAttempt(d, now, contracts.AttemptPassed, nil)
		return nil
	}
	message := fmt.Sprintf("%d of %d cases failed", e.Tally.Failed, d.Cases)
	if e.Tally.Unknown > 0 {
		message += fmt.Sprintf(", and %d have no outcome", e.Tally.Unknown)
	}
	closeAttempt(
		d, now, contracts.AttemptFailed, &contracts.Failure{Code: contracts.AttemptCasesFailed, Message: message},
	)
	return nil
}

// Cancel asks that the work stop. Only its worker can say that it has, and a success that comes first stands.
type Cancel struct{ By string }

func (e Cancel) apply(d *contracts.Development, now time.Time) error {
	if !d.CancelRequested {
		d.CancelRequested = true
		note(d, now, e.By, "cancel requested")
	}
	return nil
}

// Stop is the platform ending work that can no longer succeed, or is no longer of use.
type Stop struct{ Reason string }

func (e Stop) apply(d *contracts.Development, now time.Time) error {
	end(d, now, contracts.DevelopmentCancelled, e.Reason)
	return nil
}

// Resolve is a person giving up on what is unknown, which never makes a success.
type Resolve struct{ By, Reason string }

func (e Resolve) apply(d *contracts.Development, now time.Time) error {
	if err := contracts.CheckReason(e.Reason); err != nil || d.State.Final() {
		return err
	}
	if d.State != contracts.DevelopmentUnknown {
		return contracts.StillOpen.Errorf("development %s is %s: wait for it, or cancel it", d.ID, d.State)
	}
	note(d, now, e.By, "resolved")
	state := contracts.DevelopmentFailed
	if d.CancelRequested {
		state = contracts.DevelopmentCancelled
	}
	end(d, now, state, e.Reason)
	return nil
}
