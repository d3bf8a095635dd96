package decision

import (
	"maps"
	"math"
	"slices"
	"sort"
)

// This is a test by betting. stakes are the shares of its wealth that each of six strategies
// bets, case after case, on the candidate's gain exceeding a mean m. If it does not, every bet
// is fair or worse, so by Markov's inequality their average wealth reaches 1/alpha
// with probability at most alpha, at any sample size.
var stakes = [...]float64{0.1, 0.3, 0.5, 0.7, 0.9, 0.99}

// AttemptAlpha is what attempt k spends of a budget. Over all k, these add up to the budget.
func AttemptAlpha(budget float64, k int) float64 { return budget / (float64(k) * float64(k+1)) }

// gains counts the cases by the candidate's score less the baseline's, from -1 to 1.
type gains map[float64]int

// growth is the logarithm of each strategy's wealth. The wealth itself would
// overflow during a long run of wins, and no later loss would bring it down.
func (g gains) growth(m float64) (logs [len(stakes)]float64) {
	for _, gain := range slices.Sorted(maps.Keys(g)) {
		for i, stake := range stakes {
			logs[i] += float64(g[gain]) * math.Log1p(stake*(gain-m)/(1+m))
		}
	}
	return logs
}

// reachesThreshold reports whether the average wealth would reach 1/alpha on scale times as many such cases.
func reachesThreshold(logs [len(stakes)]float64, scale, alpha float64) bool {
	richest, sum := slices.Max(logs[:]), 0.0
	for _, log := range logs {
		sum += math.Exp(scale * (log - richest))
	}
	return scale*richest+math.Log(sum/float64(len(stakes))) >= -math.Log(alpha)
}

// rulesOut reports whether a mean gain of m or less is ruled out.
func (g gains) rulesOut(m, alpha float64) bool { return reachesThreshold(g.growth(m), 1, alpha) }

// lowerBound is the highest mean that is ruled out. Wealth falls as m rises.
func (g gains) lowerBound(alpha float64) float64 {
	low, high := -1.0, 1.0
	for range 40 {
		if middle := (low + high) / 2; g.rulesOut(middle, alpha) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// moreCases is how many more cases like these would rule m out, or nil if no sensible number would.
func (g gains) moreCases(m, alpha float64) *int {
	const most = 10_000_000
	cases, logs := 0, g.growth(m)
	for _, count := range g {
		cases += count
	}
	enough := func(more int) bool { return reachesThreshold(logs, float64(cases+more)/float64(cases), alpha) }
	if cases == 0 || !enough(most) {
		return nil
	}
	return new(sort.Search(most, enough))
}
