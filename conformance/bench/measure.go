package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// operation does one thing and checks its answer. It is safe for concurrent use.
type operation func(context.Context) error

// party is one side of a comparison.
type party struct {
	name string
	do   operation
	// catchUp, if set, waits for the work that a turn left behind, which must not slow the other side.
	catchUp operation
}

// metric takes one figure from repeating an operation for a while.
type metric struct {
	unit string
	take func(context.Context, operation, time.Duration) (float64, error)
}

// p50 is the median time that one caller waits.
var p50 = metric{"ms", func(ctx context.Context, do operation, length time.Duration) (float64, error) {
	var waits []float64
	for end := time.Now().Add(length); len(waits) == 0 || time.Now().Before(end); {
		start := time.Now()
		if err := do(ctx); err != nil {
			return 0, err
		}
		waits = append(waits, time.Since(start).Seconds()*1000)
	}
	return median(waits), nil
}}

// throughput is the rate of callers who each wait for an answer before they ask again.
func throughput(callers int) metric {
	return metric{"/s", func(ctx context.Context, do operation, length time.Duration) (float64, error) {
		var done atomic.Int64
		group, ctx := errgroup.WithContext(ctx)
		start := time.Now()
		for range callers {
			group.Go(func() error {
				for more := true; more; more = time.Since(start) < length {
					if err := do(ctx); err != nil {
						return err
					}
					done.Add(1)
				}
				return nil
			})
		}
		err := group.Wait()
		return float64(done.Load()) / time.Since(start).Seconds(), err
	}}
}

func (p party) turn(ctx context.Context, m metric, length time.Duration) (float64, error) {
	figure, err := m.take(ctx, p.do, length)
	if err == nil && p.catchUp != nil {
		err = p.catchUp(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", p.name, err)
	}
	return figure, nil
}

// comparison is a target for the ratio of a subject's figure to a baseline's.
type comparison struct {
	title             string
	metric            metric
	subject, baseline party
	target            target
}

// compare gives the parties of each comparison alternate turns, so that a drift in the machine's speed touches both.
func (b *bench) compare(ctx context.Context, turn time.Duration, comparisons ...comparison) error {
	for _, c := range comparisons {
		parties, figures, ratios := [2]party{c.subject, c.baseline}, [2][]float64{}, []float64{}
		for round := range 1 + b.rounds {
			for i := range parties {
				side := (round + i) % 2
				figure, err := parties[side].turn(ctx, c.metric, turn)
				if err != nil {
					return fmt.Errorf("%s: %w", c.title, err)
				}
				figures[side] = append(figures[side], figure)
			}
			ratios = append(ratios, figures[0][round]/figures[1][round])
		}
		// The first round only warms up.
		b.judge(c.title, c.target, "times", ratios[1:]...)
		for side, p := range parties {
			detail(p.name, "%s", spread(figures[side][1:], c.metric.unit))
		}
	}
	return nil
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
