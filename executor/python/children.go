package python

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const (
	childrenPort = 3129
	// childrenAtOnce is how many of one tool's requests are taken together. The rest wait their turn.
	childrenAtOnce = 8
)

// openChildren serves harness/qilbee.py. Each of its calls is a connection of
// its own, so that a tool's threads and processes need share nothing.
func (p *Python) openChildren(j *job, call executor.Call) {
	j.Clock, j.request.ChildrenPort = new(sandbox.Clock), childrenPort
	j.Services[childrenPort] = func(ctx context.Context, listener net.Listener) {
		context.AfterFunc(ctx, func() { listener.Close() })
		var servers sync.WaitGroup
		for range childrenAtOnce {
			servers.Go(func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					claimed, release := p.answers.Open(ctx, call.Artifact.Tenant)
					serveChild(claimed, conn, call, j.Clock)
					release()
				}
			})
		}
		servers.Wait()
	}
}

func serveChild(ctx context.Context, conn net.Conn, call executor.Call, clock *sandbox.Clock) {
	const roomForName = 1 << 10
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var request contracts.ChildRequest
	message, err := io.ReadAll(io.LimitReader(conn, int64(call.Profile.Limits.OutputBytes+roomForName)))
	if err != nil || strictjson.Unmarshal(message, &request) != nil {
		return
	}
	resume := clock.Pause()
	answer, err := call.Child(ctx, request.Tool, request.Input)
	resume()
	if reply, errEncode := strictjson.Marshal(answer); err == nil && errEncode == nil {
		_, _ = conn.Write(reply)
	}
}
