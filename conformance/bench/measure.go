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
	// take, if set, replaces the metric's, for a party whose figure is not that of repeating one call.
	take sampler
	// server, if set, has its processor time printed.
	server *server
}

// sampler takes one figure from repeating an operation for a while.
type sampler func(context.Context, operation, time.Duration) (float64, error)

type metric struct {
	unit string
	take sampler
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
	if p.take != nil {
		m.take = p.take
	}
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
		if err := b.compareOne(ctx, turn, c); err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
	}
	return nil
}

func (b *bench) compareOne(ctx context.Context, turn time.Duration, c comparison) error {
	parties := [2]party{c.subject, c.baseline}
	for _, p := range parties {
		// This only warms up.
		if _, err := p.turn(ctx, c.metric, turn/2); err != nil {
			return err
		}
	}
	var meters [2]meter
	var figures [2][]float64
	var ratios []float64
	for round := range b.rounds {
		for i := range parties {
			side := (round + i) % 2
			figure, err := meters[side].turn(ctx, parties[side], c.metric, turn)
			if err != nil {
				return err
			}
			figures[side] = append(figures[side], figure)
		}
		ratios = append(ratios, figures[0][round]/figures[1][round])
	}
	b.judge(c.title, c.target, "times", ratios...)
	for side, p := range parties {
		detail(p.name, "%s", spread(figures[side], c.metric.unit))
		meters[side].print()
	}
	return nil
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
