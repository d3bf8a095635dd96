package console

import (
	"cmp"
	"math"

	"github.com/qilbee-tools/platform/contracts"
)

// A scoreboard counts the cases on which a candidate did better than its baseline, worse, or the same.
type scoreboard struct{ Wins, Losses, Ties, Unknown int }

func (s scoreboard) Total() int { return s.Wins + s.Losses + s.Ties + s.Unknown }

func (s scoreboard) Layers() (layers []layer) {
	var offset percent
	for i, n := range []int{s.Wins, s.Ties, s.Unknown, s.Losses} {
		if size := share(n, s.Total()); n > 0 {
			layers = append(layers, layer{[]string{"good", "calm", "warn", "bad"}[i], offset, size})
			offset += size
		}
	}
	return layers
}

// scoreVisible needs only the cases that the candidate did not pass: the tallies
// give the rest. With no baseline, "no tool" fails every case (R2).
func scoreVisible(e contracts.Evaluation, notPassed []contracts.CaseReport) *scoreboard {
	var s scoreboard
	// Once those cases are taken out, this is how the baseline did where the candidate passed.
	rest := *cmp.Or(e.Decision.Baseline, &contracts.Tally{Failed: e.Cases})
	for _, report := range notPassed {
		known := 0
		if report.Candidate.Grade == contracts.GradeFailed {
			known = 1
		}
		switch cmp.Or(report.Baseline, &contracts.CaseRun{Grade: contracts.GradeFailed}).Grade {
		case contracts.GradePassed:
			rest.Passed, s.Losses = rest.Passed-1, s.Losses+known
		case contracts.GradeFailed:
			rest.Failed, s.Ties = rest.Failed-1, s.Ties+known
		default:
		}
	}
	if e.Cases == 0 || e.Decision.Results == "" {
		return nil
	}
	s.Wins, s.Ties = rest.Failed, s.Ties+rest.Passed
	s.Unknown = e.Cases - s.Total()
	return &s
}

// A boundChart is a number line of the gain over the baseline.
type boundChart struct {
	contracts.Statistics
	// These are places on the line.
	Bound, Mean, Threshold percent
	// Beyond is the length of the part in which a bound is accepted.
	Beyond percent
	Clears bool
}

func drawBound(s contracts.Statistics) boundChart {
	low, high := min(s.LowerBound, s.MinEffect), max(s.MeanGain, s.MinEffect)
	// The margin leaves room for a label at either end.
	margin := math.Max(high-low, 0.01) * 0.35
	place := func(x float64) percent { return share(x-low+margin, high-low+2*margin) }
	return boundChart{
		Statistics: s,
		Bound:      place(s.LowerBound),
		Mean:       place(s.MeanGain),
		Threshold:  place(s.MinEffect),
		Beyond:     100 - place(s.MinEffect),
		Clears:     s.LowerBound > s.MinEffect,
	}
}
