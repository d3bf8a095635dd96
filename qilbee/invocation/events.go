package invocation

import (
	"reflect"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	reasonUnconfirmed = "the call is reserved, and its executor has not confirmed receiving it"
	reasonSilent      = "the executor gave no complete answer"
	reasonLost        = "the executor stopped, or lost its sandbox, while it held the call"
	reasonForgotten   = "the executor's journal cannot say whether the call ran"
)

// Event is something learned about, or asked of, an invocation.
type Event interface {
	apply(v Invocation, now time.Time) (Step, error)
}

// Step is the effect of an event.
type Step struct {
	Next Invocation
	// Changed is whether Next must be stored.
	Changed bool
	// Result, if set, must be stored in the same commit. It is set at most once
	// in an invocation's life.
	Result *contracts.Result
	// Verified is whether the event was a report, and was found to be evidence.
	Verified bool
}

// Apply returns the invocation after an event. Events may come in any order and
// any number of times.
func Apply(v Invocation, event Event, now time.Time) (Step, error) {
	step, err := event.apply(v, now)
	step.Changed = err == nil && !reflect.DeepEqual(step.Next, v)
	return step, err
}

// Silent is an exchange with the executor that brought no whole reply.
type Silent struct {
	// Retired is whether the executor was not asked, and never will be.
	Retired bool
}

func (e Silent) apply(v Invocation, _ time.Time) (Step, error) {
	if e.Retired {
		return Step{Next: v.unknownBecause("the executor was retired, so only resolving the call will close it")}, nil
	}
	return Step{Next: v.unknownBecause(reasonSilent)}, nil
}

// Collecting is a final report that cannot be recorded until the files that it names are stored (S5).
type Collecting struct {
	// Obstacle, if set, is why they cannot be for now.
	Obstacle string
}

func (e Collecting) apply(v Invocation, _ time.Time) (Step, error) {
	if e.Obstacle != "" {
		return Step{
			Next: v.unknownBecause("the call has ended, but its files cannot be stored yet: " + e.Obstacle),
		}, nil
	}
	if v.awaitsReport() {
		v.State, v.Reason = contracts.StateRunning, ""
	}
	return Step{Next: v}, nil
}

// Reported is a reply from the executor, not yet trusted.
type Reported struct{ Report contracts.Report }

func (e Reported) apply(v Invocation, now time.Time) (Step, error) {
	if v.HasResult() {
		return Step{Next: v}, nil
	}
	if err := e.Report.Accept(v.PublicKey, v.Ticket()); err != nil {
		return Step{Next: v.unknownBecause("the executor's reply is not evidence: " + err.Error())}, nil
	}
	if v.Recovered {
		now = v.endedAbout(e.Report.Evidence, now)
	}
	v = v.withEvidence(&e.Report.Evidence, now).withSentRequests(e.Report)
	if v.HasResult() && !v.Erased {
		if played := e.Report.Result.Playback; played != nil && v.Request.Purpose == Child {
			v.Answered = played.Answered
		}
		if failure := e.Report.Result.Error; failure != nil && v.Ended {
			v.Code = failure.Code
		}
		return Step{Next: v, Result: &e.Report.Result, Verified: true}, nil
	}
	return Step{Next: v, Verified: true}, nil
}

// withSentRequests keeps what a lost call is known to have sent, even if someone has resolved it meanwhile.
func (v Invocation) withSentRequests(report contracts.Report) Invocation {
	hosts := report.Result.Hosts
	if report.Evidence.Outcome != contracts.OutcomeLost || hosts == nil || len(hosts.Requests) == 0 || v.Erased {
		return v
	}
	if v.Evidence == nil || v.Evidence.Result == report.Evidence.Result {
		v.Evidence, v.Lost = &report.Evidence, &report.Result
	}
	return v
}

// withEvidence takes in evidence that has been verified. It is the only way to not_started: the executor
// signs that outcome once its journal, by the rules of package journal, can never admit the call (I5).
func (v Invocation) withEvidence(evidence *contracts.SignedEvidence, now time.Time) Invocation {
	switch evidence.Outcome {
	case contracts.OutcomeSucceeded, contracts.OutcomeFailed, contracts.OutcomeCancelled, contracts.OutcomeNotStarted:
		if v.State != contracts.StateAbandoned {
			v.Lost = nil // it goes with the evidence that this replaces
		}
		switch {
		case v.State == contracts.StateAbandoned:
			v.Late = evidence
		case v.HasChildren():
			v.State, v.Reason, v.Evidence, v.Ended = contracts.StateRunning, "", evidence, true
		default:
			v.State, v.Reason, v.Evidence, v.SettledAt = contracts.State(evidence.Outcome), "", evidence, now
		}
	case contracts.OutcomeLost:
		v = v.lost(evidence, reasonLost, now)
	case contracts.OutcomeForgotten:
		v = v.lost(evidence, reasonForgotten, now)
	case contracts.OutcomeRunning:
		if v.awaitsReport() {
			v.State, v.Reason = contracts.StateRunning, ""
		}
	case contracts.OutcomeAbsent:
		// After "running", this is an older reply that arrived second.
		if v.State != contracts.StateRunning {
			v = v.unknownBecause(reasonUnconfirmed)
		}
	default:
		v = v.unknownBecause("the executor reported an outcome that this server does not know")
	}
	return v
}

// Cancel asks that the call stop. Only the executor can say that it did (I7).
type Cancel struct{}

func (Cancel) apply(v Invocation, _ time.Time) (Step, error) {
	if !v.State.Final() {
		v.CancelRequested = true
	}
	return Step{Next: v}, nil
}

// Resolve is a person giving up on learning the outcome. It leaves a final call as it is.
type Resolve struct {
	By, Reason string
	// Children are all of the call's, as in ChildrenRead.
	Children []Invocation
}

func (e Resolve) apply(v Invocation, now time.Time) (Step, error) {
	if err := contracts.CheckReason(e.Reason); err != nil || v.State.Final() {
		return Step{Next: v}, err
	}
	switch open := slices.IndexFunc(e.Children, isOpen); {
	case v.State == contracts.StateRunning || len(e.Children) != len(v.ChildIDs()):
		return Step{Next: v}, contracts.StillOpen.Errorf(
			"call %s is known to be running: wait for it, or cancel it", v.ID,
		)
	case open >= 0:
		return Step{Next: v}, contracts.StillOpen.Errorf(
			"call %s settles after its children: first cancel or resolve %s", v.ID, e.Children[open].ID,
		)
	case v.Ended:
		return ChildrenRead{e.Children}.apply(v, now)
	}
	v.State, v.Reason, v.ResolvedBy, v.SettledAt = contracts.StateAbandoned, e.Reason, e.By, now
	return Step{Next: v.withTreeUsage(e.Children)}, nil
}

// Erase gives up a final call's input and result. Its ID, state, digests and usage stay (S3).
type Erase struct{}

func (Erase) apply(v Invocation, _ time.Time) (Step, error) {
	if !v.State.Final() {
		return Step{Next: v}, contracts.StillOpen.Errorf("call %s is not final, so it cannot be erased", v.ID)
	}
	v.Erased, v.Lost, v.Requests = true, nil, slices.Clone(v.Requests)
	for i, request := range v.Requests {
		if request.Refusal != nil { // which may quote the input that was refused
			v.Requests[i].Refusal = &contracts.Failure{Code: request.Refusal.Code, Message: contracts.ErasedText}
		}
	}
	return Step{Next: v}, nil
}

// awaitsReport reports whether the call is open, and its executor may still hold it.
func (v Invocation) awaitsReport() bool { return !v.State.Final() && v.Evidence == nil }

func (v Invocation) unknownBecause(reason string) Invocation {
	if v.awaitsReport() {
		v.State, v.Reason = contracts.StateUnknown, reason
	}
	return v
}

// lost records that the executor has no outcome to give.
func (v Invocation) lost(evidence *contracts.SignedEvidence, reason string, now time.Time) Invocation {
	if !v.awaitsReport() {
		return v
	}
	v.State, v.Reason, v.Evidence = contracts.StateUnknown, reason, evidence
	if v.HasChildren() {
		return v
	}
	return v.closedIfHarmless(now)
}

// closedIfHarmless abandons a lost call that had no network. It changed nothing
// outside its sandbox, so nobody need be asked.
func (v Invocation) closedIfHarmless(now time.Time) Invocation {
	if !v.Network {
		v.State = contracts.StateAbandoned
		v.Reason += "; it had no network, so it had no outside effect"
		v.SettledAt = now
	}
	return v
}
