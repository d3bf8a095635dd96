package decision

import (
	"math"
	"testing"
)

// point is one value that a case's gain can take.
type point struct{ gain, chance float64 }

// acceptance is the exact chance that n cases rule out a mean of m: the sum of
// the multinomial chances of every way to share them among three points.
func acceptance(points [3]point, n int, m, alpha float64) (chance float64) {
	logFactorial := func(k int) float64 { value, _ := math.Lgamma(float64(k + 1)); return value }
	for a := 0; a <= n; a++ {
		for b := 0; a+b <= n; b++ {
			sample, logChance := gains{}, logFactorial(n)
			for i, count := range [3]int{a, b, n - a - b} {
				if count > 0 {
					sample[points[i].gain] += count
					logChance += float64(count)*math.Log(points[i].chance) - logFactorial(count)
				}
			}
			// Whatever is this unlikely is counted as an acceptance, unexamined.
			if logChance < -40 || sample.rulesOut(m, alpha) {
				chance += math.Exp(logChance)
			}
		}
	}
	return chance
}

// TestFalseAcceptanceNeverExceedsAlpha enumerates distributions whose mean is
// exactly the threshold, which is the worst case: among them a small gain that
// hides a rare total loss, which a normal approximation gets wrong.
func TestFalseAcceptanceNeverExceedsAlpha(t *testing.T) {
	t.Parallel()
	worst, grid := 0.0, 0
	for _, m := range []float64{0, 0.1} {
		for _, pair := range [][2]float64{{1, -1}, {1, -0.1}, {0.5, -0.5}, {0.15, -1}} {
			for _, changed := range []float64{0.05, 0.3, 1} {
				up := changed * (m - pair[1]) / (pair[0] - pair[1])
				points := [3]point{{pair[0], up}, {pair[1], changed - up}, {m, 1 - changed}}
				for _, n := range []int{1, 2, 3, 4, 5, 6, 7, 8, 10, 14, 20, 30, 45, 100, 200} {
					for _, alpha := range []float64{0.25, 0.025, 0.001} {
						got := acceptance(points, n, m, alpha)
						if worst, grid = max(worst, got/alpha), grid+1; got > alpha {
							t.Errorf("%v with %d cases: %g, over alpha %g", points, n, got, alpha)
						}
					}
				}
			}
		}
	}
	t.Logf("over %d settings, false acceptance is at most %.2f of alpha", grid, worst)
}

func TestPower(t *testing.T) {
	power := func(n int) float64 {
		return acceptance([3]point{{1, 0.2}, {0, 0.8}, {-1, 0}}, n, 0, AttemptAlpha(0.05, 1))
	}
	enough := 1
	for power(enough) < 0.8 {
		enough++
	}
	if t.Logf("80%% power takes %d cases; with 45 it is %.1f%%", enough, 100*power(45)); enough > 45 ||
		power(45) < 0.8 {
		t.Fail()
	}
}

func TestLongRunsDoNotOverflow(t *testing.T) {
	if sample := (gains{1: 1100, -1: 8900}); sample.rulesOut(0, 0.025) || sample.lowerBound(0.025) > -0.78 {
		t.Errorf("1,100 wins and 8,900 losses have the bound %v", sample.lowerBound(0.025))
	}
	if bound := (gains{1: 10_000}).lowerBound(0.025); bound < 0.99 || bound >= 1 {
		t.Errorf("10,000 wins have the bound %v", bound)
	}
}

func TestTheBudgetIsNeverOverspent(t *testing.T) {
	spent := 0.0
	for k := 1; k <= 1_000_000; k++ {
		spent += AttemptAlpha(0.05, k)
	}
	if spent > 0.05 || spent < 0.0499 {
		t.Errorf("a million attempts spend %v", spent)
	}
}

func TestMoreCases(t *testing.T) {
	// Seven wins with no loss are enough at this alpha, and six are not.
	if more := (gains{1: 4, 0: 16}).moreCases(0, 0.025); more == nil || *more <= 10 || *more > 15 {
		t.Errorf("4 wins in 20 need %v more", more)
	}
	for _, hopeless := range []gains{{}, {0: 50}, {1: 10, -1: 10}} {
		if more := hopeless.moreCases(0, 0.025); more != nil {
			t.Errorf("%v needs %d more", hopeless, *more)
		}
	}
}
