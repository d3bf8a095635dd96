package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	overloadFactor = 10
	// overloadMargin keeps a few late requests from deciding whether the load was offered.
	overloadMargin = 1.05
	idleRest       = 3 * time.Second
	fifthSamples   = 20
)

// overloaded is a server that is offered ten times what it last managed.
type overloaded struct {
	*server
	keys  []client.Config
	calls operation
	peak  float64
	// offered has each flood's rate against the peak.
	offered []float64
}

func (b *bench) startOverloaded(ctx context.Context) (*overloaded, error) {
	s, err := b.startServer(ctx)
	if err != nil {
		return nil, err
	}
	keys, clients, err := s.tenants(ctx, trivialTool, busyTenants())
	return &overloaded{server: s, keys: keys, calls: trivialTool.calls(clients...)}, err
}

func (o *overloaded) takePeak(ctx context.Context, _ operation, length time.Duration) (_ float64, err error) {
	o.peak, err = throughput(busyCallers()).take(ctx, o.calls, length)
	return o.peak, err
}

// takeGoodput counts the time until the last answer, so that a queue earns nothing.
func (o *overloaded) takeGoodput(ctx context.Context, _ operation, length time.Duration) (float64, error) {
	load, start := &flood{tool: trivialTool, keys: o.keys}, time.Now()
	err := load.offer(ctx, overloadFactor*overloadMargin*o.peak, length)
	o.offered = append(o.offered, float64(load.sent.Load())/length.Seconds()/o.peak)
	return float64(load.answered.Load()) / time.Since(start).Seconds(), err
}

// goodput compares the rate of calls that succeed under overload with the peak.
func (b *bench) goodput(ctx context.Context) error {
	o, err := b.startOverloaded(ctx)
	if err != nil {
		return err
	}
	if _, err := o.takePeak(ctx, nil, b.turn); err != nil {
		return err
	}
	flooded := party{name: "overloaded", take: o.takeGoodput, catchUp: o.db.catchUp}
	peak := party{name: "peak", take: o.takePeak, catchUp: o.db.catchUp}
	err = b.compare(
		ctx,
		2*b.turn,
		comparison{"goodput, against the peak", metric{unit: "/s"}, flooded, peak, atLeast(0.8)},
	)
	if err != nil {
		return err
	}
	b.judge("goodput, load offered against the peak", atLeast(overloadFactor), "times", o.offered[1:]...)
	return nil
}

// memory watches the server's process, and not its executor's, at rest and then overloaded.
func (b *bench) memory(ctx context.Context) error {
	o, err := b.startOverloaded(ctx)
	if err != nil {
		return err
	}
	if !wait.Sleep(ctx, idleRest) {
		return ctx.Err()
	}
	idle, _, err := memoryOf(o.Cmd.Process.Pid)
	if err != nil {
		return err
	}
	b.judge("memory, idle", under(100), "MiB", idle/mebibyte)
	if _, err := o.takePeak(ctx, nil, b.turn); err != nil {
		return err
	}

	var resident [5]float64
	var goodput float64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() (err error) {
		goodput, err = o.takeGoodput(ctx, nil, b.overload)
		return err
	})
	group.Go(func() error {
		for sample := range 5 * fifthSamples {
			due := start.Add(b.overload * time.Duration(sample+1) / (5 * fifthSamples))
			if !wait.Sleep(ctx, time.Until(due)) {
				return ctx.Err()
			}
			now, _, err := memoryOf(o.Cmd.Process.Pid)
			if err != nil {
				return err
			}
			resident[sample/fifthSamples] += now / mebibyte / fifthSamples
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	b.judge("memory, load offered against the peak", atLeast(overloadFactor), "times", o.offered...)
	b.judge("memory, last fifth of the overload against the second", atMost(1.1), "times", resident[4]/resident[1])
	detail("mean MiB in each fifth", "%.1f", resident)
	detail("goodput", "%s /s for %v, after a peak of %s", number(goodput), b.overload, number(o.peak))
	return nil
}
