package console

import (
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// A window is a stretch of time, cut into bars.
type window struct {
	Key, Name string
	bars      int
	each      time.Duration
	// The axis has a label at each multiple of tick.
	tick       time.Duration
	tickFormat string
}

var (
	day  = window{"day", "24 hours", 24, time.Hour, 6 * time.Hour, "15:04"}
	week = window{"week", "7 days", 42, 4 * time.Hour, 24 * time.Hour, "Mon"}
)

// percent is a length in a drawing, which then fits any screen without scaling its text.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func share[N int | int64 | float64](part, whole N) percent {
	if whole == 0 {
		return 0
	}
	return percent(100 * float64(part) / float64(whole))
}

type callCounts struct{ Succeeded, Failed, Other int64 }

func (c *callCounts) add(hour contracts.ActivityHour) {
	c.Succeeded, c.Failed, c.Other = c.Succeeded+hour.Succeeded, c.Failed+hour.Failed, c.Other+hour.Other
}

func (c callCounts) Total() int64 { return c.Succeeded + c.Failed + c.Other }

// Ran counts the calls that are known to have succeeded or failed.
func (c callCounts) Ran() int64 { return c.Succeeded + c.Failed }

func (c callCounts) Success() string { return rate(float64(c.Succeeded) / float64(c.Ran())) }

type activityChart struct {
	callCounts
	Window window
	Peak   int64
	Bars   []activityBar
	Ticks  []tick
}

type activityBar struct {
	callCounts
	Start    time.Time
	X, Width percent
	Layers   []layer
}

// A layer is one coloured part of a bar, along the bar's length.
type layer struct {
	Class        string
	Offset, Size percent
}

type tick struct {
	X     percent
	Label string
}

func (v *visit) activity(tool string, w window) part[activityChart] {
	activity, err := v.api.Activity(v.ctx, tool)
	return read(drawActivity(activity, w, time.Now()), err)
}

func drawActivity(activity contracts.Activity, w window, now time.Time) activityChart {
	chart := activityChart{Window: w, Bars: make([]activityBar, w.bars)}
	start := now.UTC().Truncate(w.each).Add(-time.Duration(w.bars-1) * w.each)
	for _, hour := range activity.Hours {
		if hour.Start.Before(start) {
			continue
		}
		// The store's clock may be ahead of this server's.
		bar := &chart.Bars[min(int(hour.Start.Sub(start)/w.each), w.bars-1)]
		bar.add(hour)
		chart.add(hour)
		chart.Peak = max(chart.Peak, bar.Total())
	}
	for i := range chart.Bars {
		bar := &chart.Bars[i]
		bar.Start, bar.X, bar.Width = start.Add(time.Duration(i)*w.each), share(i, w.bars), share(1, w.bars)*0.8
		bar.Layers = stack(bar.callCounts, chart.Peak)
		if bar.Start.Truncate(w.tick).Equal(bar.Start) && bar.X < 93 { // a later label would be cut off
			chart.Ticks = append(chart.Ticks, tick{bar.X, bar.Start.Format(w.tickFormat)})
		}
	}
	return chart
}

// stack puts failures at the bottom, where they can be compared, and keeps even one of them visible.
func stack(c callCounts, peak int64) (layers []layer) {
	const thinnest, headroom = 2, 0.94
	top := percent(100)
	for i, n := range []int64{c.Failed, c.Other, c.Succeeded} {
		if n > 0 {
			size := max(share(n, peak)*headroom, thinnest)
			top -= size
			layers = append(layers, layer{[]string{"bad", "warn", "calm"}[i], top, size})
		}
	}
	return layers
}
