package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// rotateTenants gives each tenant the trivial tool.
func (b *bench) rotateTenants(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	_, clients, err := s.tenants(ctx, trivialTool, b.rotation)
	if err != nil {
		return err
	}
	var calls []operation
	for _, c := range clients {
		calls = append(calls, trivialTool.calls(c))
	}
	return b.rotate(ctx, "tenants", calls)
}

var (
	idnaTool = sample{requirement: "idna", source: `import idna

def double(n: int) -> dict[str, int]:
    return {"n": 2 * int(idna.encode(str(n)))}
`}.tool()
	// extras are small, and have no dependencies. Each subset of them makes another lock.
	extras = []string{"six", "certifi", "mdurl", "sniffio", "iniconfig", "typing-extensions"}
)

// rotateLocks gives one tenant tools that do the same work, each with a lock of its own.
func (b *bench) rotateLocks(ctx context.Context) error {
	if most := 1 << len(extras); b.rotation > most {
		return fmt.Errorf("-rotation can be at most %d", most)
	}
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	var calls []operation
	var ships errgroup.Group
	ships.SetLimit(4)
	for subset := range b.rotation {
		t := idnaTool
		t.name, t.push.Function = fmt.Sprint("lock_", subset), idnaTool.name
		for i, extra := range extras {
			if subset>>i&1 == 1 {
				t.push.Packages = append([]string{extra}, t.push.Packages...)
			}
		}
		ships.Go(func() error { return t.ship(ctx, s.client) })
		calls = append(calls, t.calls(s.client))
	}
	if err := ships.Wait(); err != nil {
		return err
	}
	return b.rotate(ctx, "locks", calls)
}

// rotate compares making the calls in a fixed order, the worst for a cache, with repeating the first.
func (b *bench) rotate(ctx context.Context, name string, calls []operation) error {
	if err := inOrder(ctx, calls...); err != nil {
		return err
	}
	var made atomic.Int64
	next := func(ctx context.Context) error { return calls[made.Add(1)%int64(len(calls))](ctx) }
	title := fmt.Sprintf("%s, p50 of %d in rotation", name, len(calls))
	all, one := party{name: "in rotation", do: next}, party{name: "one", do: calls[0]}
	return b.compare(ctx, b.turn/2, comparison{title, p50, all, one, atMost(1.5)})
}
