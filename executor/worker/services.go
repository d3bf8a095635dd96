package worker

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

// childrenAtOnce is how many of one tool's requests are taken together. The rest wait their turn.
const childrenAtOnce = 8

// childrenService offers call.Child to a harness. Each request is a connection
// of its own, so that a tool's threads and processes need share nothing.
func (w *Worker) childrenService(call executor.Call) executor.Service {
	serve := func(ctx context.Context, listener net.Listener, pause executor.Pause) {
		context.AfterFunc(ctx, func() { listener.Close() })
		var servers sync.WaitGroup
		for range childrenAtOnce {
			servers.Go(func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					claimed, release := w.answers.Open(ctx, call.Artifact.Tenant)
					serveChild(claimed, conn, call, pause)
					release()
				}
			})
		}
		servers.Wait()
	}
	return executor.Service{Serve: serve, Pauses: true}
}

func serveChild(ctx context.Context, conn net.Conn, call executor.Call, pause executor.Pause) {
	const roomForName = 1 << 10
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var request contracts.ChildRequest
	rest, _ := readFrames(conn, call.WriteFile) // call.Child refuses an input that names a file which was not taken
	message, err := io.ReadAll(io.LimitReader(rest, int64(call.Profile.Limits.OutputBytes+roomForName)))
	if err != nil || strictjson.UnmarshalInPlace(message, &request) != nil {
		return
	}
	resume := pause()
	answer, err := call.Child(ctx, request.Tool, request.Input)
	resume()
	if reply, errEncode := strictjson.MarshalParts(answer); err == nil && errEncode == nil {
		_, _ = (*net.Buffers)(&reply).WriteTo(conn)
	}
}
