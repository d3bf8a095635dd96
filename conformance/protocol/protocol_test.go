package protocol

import (
	"flag"
	"fmt"
	"testing"
)

var large = flag.Bool("large", false, "explore the larger bounds, which takes minutes and gigabytes")

// Removing any safeguard gives a counterexample within the small bounds.
var (
	twoRestarts    = bounds{gateways: 2, restarts: 2}
	withOtherCalls = bounds{gateways: 2, restarts: 1, otherCalls: true}

	smallBounds = []bounds{twoRestarts, withOtherCalls}
	largeBounds = []bounds{
		{gateways: 3, restarts: 2},
		{gateways: 2, restarts: 3},
		{gateways: 2, restarts: 2, otherCalls: true},
	}
)

func TestEveryInterleavingIsSafe(t *testing.T) {
	all := smallBounds
	if *large {
		all = largeBounds
	}
	for _, b := range all {
		name := fmt.Sprintf("gateways=%d,restarts=%d,otherCalls=%v", b.gateways, b.restarts, b.otherCalls)
		t.Run(name, func(t *testing.T) {
			found := newModel(b, realProtocol()).search(invariants...)
			if found.violated != "" {
				t.Fatal(found)
			}
			t.Log(found)
			if len(found.unreached) > 0 {
				t.Errorf("no state has %q", found.unreached)
			}
		})
	}
}
