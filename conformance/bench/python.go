package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/qilbee-tools/platform/contracts"
)

var jsonTool = tool{name: "double", factor: 2, push: contracts.PushRequest{Source: `import json


def double(n: int) -> dict[str, int]:
    return {"n": json.loads(str(n)) * 2}
`}}

// busyCallers is enough to keep every core at work while some calls wait for the disk.
func busyCallers() int { return 4 * runtime.NumCPU() }

// python compares a whole call of a small tool with starting Python in a sandbox.
func (b *bench) python(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	_, clients, err := s.tenants(ctx, jsonTool)
	if err != nil {
		return err
	}
	cold := coldStart(ctx, jsonTool, "")
	one, all := s.party("Qilbee", jsonTool.calls(clients[0])), s.party("Qilbee", jsonTool.calls(clients...))
	busy := fmt.Sprintf("python, throughput at %d callers", busyCallers())
	return b.compare(ctx, b.turn,
		comparison{"python, p50 at one caller", p50, one, cold, atMost(0.25)},
		comparison{busy, throughput(busyCallers()), all, cold, atLeast(3)},
	)
}
