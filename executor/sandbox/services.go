package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"
)

func (j Job) ports() []int { return slices.Sorted(maps.Keys(j.Services)) }

// serve runs the job's services until stop is called, which waits for them.
func (c *cell) serve(ctx context.Context, job Job) (stop func()) {
	var services sync.WaitGroup
	// Not the job's context: a cancelled job must be stopped before it sees its services go.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	for i, port := range job.ports() {
		services.Go(func() { job.Services[port](ctx, c.listeners[i]) })
	}
	return func() {
		cancel()
		services.Wait()
	}
}
