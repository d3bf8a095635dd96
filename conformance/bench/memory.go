package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	overloadFactor = 10
	// overloadMargin keeps a few late requests from deciding whether the load was offered.
	overloadMargin = 1.03
	idleRest       = 3 * time.Second
	fifthSamples   = 20
)

// memory watches the server's process, and not its executor's, at rest and then overloaded.
func (b *bench) memory(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	keys, clients, err := s.tenants(ctx, jsonTool)
	if err != nil {
		return err
	}
	if !wait.Sleep(ctx, idleRest) {
		return ctx.Err()
	}
	idle, err := s.residentMiB()
	if err != nil {
		return err
	}
	b.judge("memory, idle", under(100), "MiB", idle)

	qilbee, rates := s.party("Qilbee", jsonTool.calls(clients...)), make([]float64, 1+b.rounds)
	for round := range rates {
		if rates[round], err = qilbee.turn(ctx, throughput(busyCallers()), b.turn); err != nil {
			return err
		}
	}
	detail("peak", "%s", spread(rates[1:], "/s"))
	return b.measureOverload(ctx, s, &flood{tool: jsonTool, keys: keys}, median(rates[1:]))
}

func (b *bench) measureOverload(ctx context.Context, s *server, load *flood, peak float64) error {
	var resident, goodput [5]float64
	var answered int64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() error { return load.offer(ctx, overloadFactor*overloadMargin*peak, b.overload) })
	group.Go(func() error {
		for sample := range 5 * fifthSamples {
			due := start.Add(b.overload * time.Duration(sample+1) / (5 * fifthSamples))
			if !wait.Sleep(ctx, time.Until(due)) {
				return ctx.Err()
			}
			now, err := s.residentMiB()
			if err != nil {
				return err
			}
			before := answered
			answered = load.answered.Load()
			resident[sample/fifthSamples] += now / fifthSamples
			goodput[sample/fifthSamples] += float64(answered-before) / (b.overload.Seconds() / 5)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	perSecond := func(count int64) float64 { return float64(count) / b.overload.Seconds() }
	sent := perSecond(load.sent.Load())
	b.judge("memory, load offered against peak", atLeast(overloadFactor), "times", sent/peak)
	detail("sent", "%s /s for %v, over %d connections", number(sent), b.overload, load.connections)
	detail("refused or unsettled", "%s /s", number(perSecond(load.refused.Load())))
	b.judge("memory, last fifth of the overload against the second", atMost(1.1), "times", resident[4]/resident[1])
	detail("mean MiB in each fifth", "%.1f", resident)
	b.judge("memory, goodput against peak", atLeast(0.8), "times", perSecond(answered)/peak)
	detail("goodput in each fifth", "%.0f /s, at worst %s of peak", goodput, number(slices.Min(goodput[:])/peak))
	return nil
}

func (s *server) residentMiB() (float64, error) {
	var kibibytes float64
	if _, err := fmt.Sscan(procField(fmt.Sprint(s.Cmd.Process.Pid, "/status"), "VmRSS"), &kibibytes); err != nil {
		return 0, fmt.Errorf("read the server's memory: %w", err)
	}
	return kibibytes / 1024, nil
}
