// Package replay has the rules by which a replay chooses its inputs, and tells a changed answer from noise (R7).
// It is pure: the caller makes the runs.
package replay

import (
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	// tolerance is relative, and only for floats.
	tolerance = 1e-9

	// Convincing is how often the candidate must differ while the release, run as often, never does. If the two
	// behave alike, each odd answer is as likely to be either's, so chance does that under once in 4,000 times.
	Convincing = 12
	// maxPairs ends the search for a difference that the candidate shows only now and then.
	maxPairs = 24

	// A run is too slow if it takes slowMS of processor time, and slowFactor times as much as the release.
	// On a busier machine, or a larger input, it would time out.
	slowMS, slowFactor = 1000, 100
)

// Run is what a revision did with an input.
type Run struct {
	// Call is empty if the input was refused.
	Call string
	// Unknown is whether the platform could not find out.
	Unknown bool
	Output  json.RawMessage
	// Failure is empty if it answered.
	Failure contracts.FailureCode
	CPUMS   int64
}

// SlowerThan reports whether the run took so much longer than another that its callers would notice.
func (r Run) SlowerThan(other Run) bool { return r.CPUMS >= max(slowMS, slowFactor*other.CPUMS) }

// Rerun makes new runs of one input.
type Rerun interface {
	Release() (Run, error)
	Candidate() (Run, error)
	// Needed is how many more differences would settle the matter. It is 0 once the time has run out.
	Needed() int
}

// Class is what one input showed.
type Class int

// The classes.
const (
	Skipped Class = iota
	Covered
	Same
	Changed
	Noisy
	// Failing means that the release does not answer the input.
	Failing
	Unknown
	// Unconfirmed means that the candidate differed in every run, but that the time ran out.
	Unconfirmed
	// Intermittent means that the release kept to one answer, and that the candidate did not.
	Intermittent
)

// Finding is what one input showed, with the runs that show it best.
type Finding struct {
	Class    Class
	Old, New Run
	// Varied is whether the release was seen to give two answers.
	Varied bool
	// Differences counts the candidate's reruns that differed.
	Differences int
}

// Examine judges an input from the first run of each revision, which may be an old one. Only if those differ
// does it run more, in turns, with the release first and last, so that a clock's tick shows in the release.
func Examine(first Finding, failuresOnly bool, rerun Rerun) (Finding, error) {
	// A release whose answers vary still shows that the input can be answered.
	e := examination{first, rerun, failuresOnly || first.New.Failure != ""}
	class, err := e.classify()
	e.Class = class
	return e.Finding, err
}

type examination struct {
	Finding
	rerun        Rerun
	failuresOnly bool
}

func (e *examination) classify() (_ Class, err error) {
	if class, settled := e.compare(); settled {
		return class, nil
	}
	earlier := e.Old
	if e.Old, err = e.rerun.Release(); err != nil {
		return Unknown, err
	}
	e.Varied = !e.Old.Unknown && !e.agree(earlier, e.Old)
	if class, settled := e.compare(); settled {
		return class, nil
	}
	return e.confirm()
}

// compare settles all but a difference.
func (e *examination) compare() (_ Class, settled bool) {
	switch {
	case e.Old.Unknown || e.New.Unknown:
		return Unknown, true
	case e.Old.Failure != "":
		return Failing, true
	}
	return Same, e.agree(e.Old, e.New)
}

func (e *examination) confirm() (Class, error) {
	for pairs := 0; ; pairs++ {
		switch again, err := e.rerun.Release(); {
		case err != nil || again.Unknown:
			return Unknown, err
		case !e.agree(e.Old, again):
			e.Varied = true
			return Noisy, nil
		}
		switch needed := e.rerun.Needed(); {
		case needed > 0 && e.Differences >= needed:
			return Changed, nil
		case needed == 0 && e.Differences == pairs:
			return Unconfirmed, nil
		case needed == 0 || pairs == maxPairs:
			return Intermittent, nil
		}
		switch again, err := e.rerun.Candidate(); {
		case err != nil || again.Unknown:
			return Unknown, err
		case !e.agree(e.Old, again):
			e.New = again
			e.Differences++
		case e.Varied && pairs == 0: // both first runs were out of date
			return Same, nil
		}
	}
}

// agree reports whether b does as well as the earlier run a.
func (e *examination) agree(a, b Run) bool {
	if a.Failure != "" || b.Failure != "" {
		return false
	}
	return e.failuresOnly || (SameOutput(a.Output, b.Output) && !b.SlowerThan(a))
}

// SameOutput reports whether a replay takes two outputs for one answer.
func SameOutput(a, b []byte) bool { return strictjson.Close(a, b, tolerance) }

// Settle decides the inputs that could not be decided alone. If the release never varied, the candidate is to blame.
func Settle(findings []Finding) {
	varied, differences := false, 0
	for _, f := range findings {
		varied, differences = varied || f.Varied, differences+f.Differences
	}
	for i, f := range findings {
		switch {
		case f.Class != Unconfirmed && f.Class != Intermittent:
		case !varied && (f.Class == Unconfirmed || differences >= Convincing):
			findings[i].Class = Changed
		default:
			findings[i].Class = Noisy
		}
	}
}

// Count counts findings that are settled.
func Count(findings []Finding) contracts.ReplayCounts {
	of := map[Class]int{}
	for _, f := range findings {
		of[f.Class]++
	}
	return contracts.ReplayCounts{
		Same: of[Same], Changed: of[Changed], Noisy: of[Noisy], Covered: of[Covered], Failing: of[Failing],
		Skipped: of[Skipped], Unknown: of[Unknown],
	}
}
