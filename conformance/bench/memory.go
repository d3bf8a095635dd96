package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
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
	return b.withServer(ctx, func(s *server) error {
		keys, clients, err := s.tenants(ctx, jsonTool)
		if err != nil {
			return err
		}
		if err := pause(ctx, idleRest); err != nil {
			return err
		}
		idle, err := s.residentMiB()
		if err != nil {
			return err
		}
		b.judge("memory, idle", []float64{idle}, "MiB", under(100))

		rates := make([]float64, 1+b.rounds)
		for round := range rates {
			if rates[round], err = s.party("Qilbee", jsonTool.calls(clients...)).turn(
				ctx, throughput(busyCallers()), b.turn,
			); err != nil {
				return err
			}
		}
		detail("peak", spread(rates[1:], "/s"))
		return b.withstand(ctx, s, &flood{tool: jsonTool, keys: keys}, median(rates[1:]))
	})
}

func (b *bench) withstand(ctx context.Context, s *server, load *flood, peak float64) error {
	var resident, goodput [5]float64
	var answered int64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	group.Go(func() error { return load.offer(ctx, overloadFactor*overloadMargin*peak, b.overload) })
	group.Go(func() error {
		for sample := range 5 * fifthSamples {
			if err := pause(
				ctx, time.Until(start.Add(b.overload*time.Duration(sample+1)/(5*fifthSamples))),
			); err != nil {
				return err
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
	b.judge(
		"memory, load offered against peak", []float64{perSecond(load.sent.Load()) / peak}, "times",
		atLeast(overloadFactor),
	)
	detail(
		"sent",
		fmt.Sprintf(
			"%s /s for %v, over %d connections", number(perSecond(load.sent.Load())), b.overload, load.connections,
		),
	)
	detail("refused or unsettled", number(perSecond(load.refused.Load()))+" /s")
	b.judge(
		"memory, last fifth of the overload against the second", []float64{resident[4] / resident[1]}, "times",
		atMost(1.1),
	)
	detail("mean MiB in each fifth", fmt.Sprintf("%.1f", resident))
	b.judge("memory, goodput against peak", []float64{perSecond(answered) / peak}, "times", atLeast(0.8))
	detail(
		"goodput in each fifth",
		fmt.Sprintf("%.0f /s, at worst %s of peak", goodput, number(slices.Min(goodput[:])/peak)),
	)
	return nil
}

func (s *server) residentMiB() (float64, error) {
	var kibibytes float64
	if _, err := fmt.Sscan(procField(fmt.Sprint(s.Cmd.Process.Pid, "/status"), "VmRSS"), &kibibytes); err != nil {
		return 0, fmt.Errorf("read the server's memory: %w", err)
	}
	return kibibytes / 1024, nil
}
