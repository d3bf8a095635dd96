// Package services runs a job's services on the listeners that its sandbox has for them.
package services

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// Addresses are in the order of a sandbox's listeners.
func Addresses(job sandbox.Job) []netip.AddrPort {
	return slices.SortedFunc(maps.Keys(job.Services), netip.AddrPort.Compare)
}

// Serve runs the job's services until stop is called, which waits for them.
func Serve(ctx context.Context, job sandbox.Job, listeners []net.Listener, pause executor.Pause) (stop func()) {
	var running sync.WaitGroup
	// Not the job's context: a cancelled job must be stopped before it sees its services go.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	for i, address := range Addresses(job) {
		running.Go(func() { job.Services[address].Serve(ctx, listeners[i], pause) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
