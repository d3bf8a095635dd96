package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime/pprof"

	"github.com/qilbee-tools/platform/contracts"
)

const echoCallers = 64

var (
	echoTool = tool{name: "echo", factor: 1, push: contracts.PushRequest{Source: "echo"}}
	quiet    = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
)

// echo compares the gateway, as a library, with DBOS. Both call the same server.
func (b *bench) echo(ctx context.Context) error {
	server, err := b.startEchoServer(ctx)
	if err != nil {
		return err
	}
	qilbee, err := b.startGateway(ctx, server)
	if err != nil {
		return err
	}
	dbos, err := b.startDBOS(ctx, server.URL+plainPath)
	if err != nil {
		return err
	}
	busy := comparison{"echo, throughput at 64 callers", throughput(echoCallers), qilbee, dbos, atLeast(3.5)}
	if err := b.compare(ctx, b.turn, busy); err != nil {
		return err
	}
	err = b.compare(ctx, b.turn/2, comparison{"echo, p50 at one caller", p50, qilbee, dbos, atMost(0.6)})
	if err != nil || b.cpuProfile == "" {
		return err
	}
	return b.profile(ctx, qilbee)
}

// profile takes a turn of its own, so that the profile holds no baseline and slows no measure.
func (b *bench) profile(ctx context.Context, p party) error {
	file, err := os.Create(b.cpuProfile)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		_, err = p.turn(ctx, throughput(echoCallers), b.turn)
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
