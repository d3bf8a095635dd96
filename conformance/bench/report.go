package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// target is a bound on a figure. With the zero target, a figure is only reported.
type target struct {
	text string
	met  func(float64) bool
}

func atLeast(bound float64) target {
	return target{fmt.Sprint("at least ", bound), func(figure float64) bool { return figure >= bound }}
}

func atMost(bound float64) target {
	return target{fmt.Sprint("at most ", bound), func(figure float64) bool { return figure <= bound }}
}

func under(bound float64) target {
	return target{fmt.Sprint("under ", bound), func(figure float64) bool { return figure < bound }}
}

// report prints results as they come, and remembers the misses.
type report struct{ missed []string }

// judge holds the median of some figures to a target.
func (r *report) judge(title string, t target, unit string, figures ...float64) {
	if t.met == nil {
		fmt.Printf("%-6s %s: %s; no target\n", "", title, spread(figures, unit))
		return
	}
	outcome := "met"
	if !t.met(median(figures)) {
		outcome, r.missed = "MISSED", append(r.missed, title)
	}
	fmt.Printf("%-6s %s: %s; target %s\n", outcome, title, spread(figures, unit), t.text)
}

func (r *report) verdict() error {
	if len(r.missed) == 0 {
		return nil
	}
	return fmt.Errorf("targets missed:\n  %s", strings.Join(r.missed, "\n  "))
}

func detail(name, format string, args ...any) {
	fmt.Printf("         %-24s %s\n", name, fmt.Sprintf(format, args...))
}

func spread(figures []float64, unit string) string {
	text := number(median(figures)) + " " + unit
	if len(figures) > 1 {
		text += fmt.Sprintf(" (%s to %s)", number(slices.Min(figures)), number(slices.Max(figures)))
	}
	return text
}

// number has three significant digits, or more in place of an exponent.
func number(figure float64) string {
	if figure >= 100 {
		return strconv.FormatFloat(figure, 'f', 0, 64)
	}
	return strconv.FormatFloat(figure, 'g', 3, 64)
}
